// Takes the cloud's requests for a diagnosis, and runs each of them once.
import { parseRequest } from '../../../shared/diagnosis/operations.ts';
import { messageOf, UsageError } from '../../../shared/errors.ts';
import { formatDuration } from '../../../shared/text/units.ts';
import { MAX_OPEN_REQUESTS, TAKE_TOPIC, type Taken, takenSchema } from '../../../shared/wire/diagnosis.ts';
import { secretRemover } from '../../doctor/secrets.ts';
import { collectGarbage } from '../../platform/memory.ts';
import { requestRestart } from '../../platform/restart.ts';
import type { RemoteHost } from '../host.ts';
import { runOperation } from './operations.ts';
import { Reporter } from './reporter.ts';

interface Running {
  operation: string;
  stop: AbortController;
  reporter: Reporter;
}

const SCAN_LIMIT_MS = 1_800_000;
const OTHER_LIMIT_MS = 300_000;
const REMEMBERED_IDS = 64;
const NOT_ALLOWED = "This gateway's file does not have remote.diagnose: true.";

export class Requests {
  /** The cloud gives a request to one run of the daemon only, so these need not outlast it. */
  readonly #seen: number[] = [];
  readonly #running = new Set<Running>();
  #isTaking = false;
  #wasNudged = false;
  #inForce: string;

  constructor(private readonly host: RemoteHost) {
    this.#inForce = this.#busesAndPermissions();
    host.stopping.addEventListener('abort', () => {
      for (const { stop } of this.#running) stop.abort();
    });
  }

  /** There is a new request, or one has been cancelled. */
  async onNudge(): Promise<void> {
    for (const { reporter } of this.#running) reporter.reportNow();
    this.#wasNudged = true;
    if (this.#isTaking) return;
    this.#isTaking = true;
    try {
      while (this.#wasNudged) {
        this.#wasNudged = false;
        const { body } = await this.host.calls.call(TAKE_TOPIC, undefined, { signal: this.host.stopping });
        for (const request of takenSchema.parse(body).requests) this.#begin(request);
      }
    } finally {
      this.#isTaking = false;
    }
  }

  /** A scan must let go of a port that a bus now has, and nothing may outlast its permission. */
  onReload(): void {
    const before = this.#inForce;
    this.#inForce = this.#busesAndPermissions();
    if (before === this.#inForce) return;
    for (const { stop } of this.#running) stop.abort(new Error("the gateway's configuration changed"));
  }

  #busesAndPermissions(): string {
    const { buses, remote } = this.host.config();
    return JSON.stringify([buses, remote]);
  }

  #begin(request: Taken): void {
    if (this.#seen.includes(request.id) || this.host.stopping.aborted) return;
    if (this.#seen.push(request.id) > REMEMBERED_IDS) this.#seen.shift();
    // Even a refusal waits in memory until it is answered. The cloud gives up on one that is never reported.
    if (this.#running.size >= 4 * MAX_OPEN_REQUESTS) return;
    const stop = new AbortController();
    const reporter = new Reporter(this.host, request.id, stop, secretRemover(this.host.config()));
    const running = { operation: request.operation, stop, reporter };
    const refusal = this.#refusalOf(request);
    this.#running.add(running);
    void this.#run(request, running, refusal).finally(() => {
      this.#running.delete(running);
      collectGarbage();
    });
  }

  #refusalOf({ operation }: Taken): string | null {
    const others = [...this.#running].filter(({ reporter }) => !reporter.hasEnded);
    if (!this.host.config().remote.diagnose) return NOT_ALLOWED;
    if (others.length >= MAX_OPEN_REQUESTS) return `The gateway is running ${others.length} requests already.`;
    const isSecondScan = operation === 'scan' && others.some((other) => other.operation === 'scan');
    return isSecondScan ? 'The gateway is running a scan already. Wait for it, or cancel it.' : null;
  }

  async #run(request: Taken, { operation, stop, reporter }: Running, refusal: string | null): Promise<void> {
    const { host } = this;
    const limitMs = operation === 'scan' ? SCAN_LIMIT_MS : OTHER_LIMIT_MS;
    const limit = host.timers.create(() => stop.abort(new Error(`it may run for ${formatDuration(limitMs)} at most`)));
    limit.set(host.timers.nowMs() + limitMs);
    let status: number;
    try {
      if (refusal) throw new Error(refusal);
      const parsed = parseRequest(operation, request.arguments);
      host.log.info(`The cloud asked for: ${[operation, ...request.arguments].join(' ')}`);
      status = await runOperation(host, parsed, reporter, stop.signal);
    } catch (error) {
      if (error !== stop.signal.reason) reporter.note(messageOf(error));
      status = error instanceof UsageError ? 2 : 1;
    }
    limit.dispose();
    // Only once the cloud has heard of it, and still wants it.
    if ((await reporter.end(status)) && operation === 'restart' && status === 0) requestRestart();
  }
}
