// Fits a diagnosis into the gaps between polls. The bus is given back after each single request, so a command is never
// behind more than one, and a request that may meet silence starts only where its timeout ends before the next poll.
import type { Quirks } from '../../../shared/modbus/quirks.ts';
import { overridden } from '../../../shared/modbus/quirks.ts';
import { type Diagnosis, failure, type Reply, type Request, unitAnswered } from '../../../shared/modbus/request.ts';
import { type Transport, wireTimeMs } from '../../../shared/modbus/transport.ts';
import { Quality } from '../../../shared/records/quality.ts';
import type { SiteConfig } from '../../../shared/site/site.ts';
import { NEVER, sleep, type Timers } from '../../clock/timers.ts';
import { QUIET_MS } from '../../modbus/framing.ts';
import type { Access, Line, Tracer } from '../../modbus/line.ts';
import type { Site } from '../../poll/site.ts';

/** All that readers and scans use of a line. */
type Used =
  'ask' | 'request' | 'lend' | 'forget' | 'tracers' | 'transport' | 'diagnosis' | 'tolerated' | 'noiseBytes' | 'openError';
type InGap = <T>(needMs: number, job: (line: Line) => Promise<T>) => Promise<T>;

/** What a unit that is known to answer is expected to take. */
const USUAL_DELAY_MS = 100;
const GAPS_LOOKED_AT = 3;

function gapsOf(site: Site, bus: string, timers: Timers, signal: AbortSignal): InGap {
  let tooLongMs = NEVER;
  return async (needMs, job) => {
    for (let gaps = 0; ; gaps++) {
      const outcome = await site.borrow(bus, async (line) => {
        signal.throwIfAborted();
        const fits = site.nextPollMs(bus) - timers.nowMs() >= needMs;
        // Where no gap is long enough, the start of one delays the next poll least.
        if (!fits && gaps < (needMs >= tooLongMs ? 1 : GAPS_LOOKED_AT)) return null;
        if (!fits) tooLongMs = Math.min(tooLongMs, needMs);
        return { result: await job(line) };
      });
      if (outcome) return outcome.result;
      await sleep(timers, site.nextPollMs(bus) - timers.nowMs() + 1, signal);
      await afterPolls(site, bus, timers);
    }
  };
}

/** Waits for the polls that are due, and lets any write that their rules make get in line first. */
async function afterPolls(site: Site, bus: string, timers: Timers): Promise<Line> {
  const line = await site.borrow(bus, async (line) => line);
  await sleep(timers, 0);
  return line;
}

/** Stands in for a line. Its tracers, quirks and counts are those of its own requests, and not of the polls between them. */
class SharedLine implements Pick<Line, Used> {
  readonly tracers = new Set<Tracer>();
  transport: Transport;
  diagnosis: Diagnosis | null = null;
  noiseBytes = 0;
  /** Why a request could not be made at all. */
  error: unknown;
  #quirks: Quirks = {};
  #toForget: Parameters<Line['forget']>[] = [];
  #answered: Request | null = null;

  constructor(
    private readonly line: Line,
    private readonly inGap: InGap,
    private readonly isAnswering: (unit: number) => boolean,
  ) {
    this.transport = line.transport;
  }

  get tolerated(): Line['tolerated'] {
    return this.line.tolerated;
  }

  get openError(): string | null {
    return this.line.openError;
  }

  forget(...args: Parameters<Line['forget']>): void {
    this.#toForget.push(args);
  }

  lend<T>(quirks: Quirks, job: (line: Line) => Promise<T>): Promise<T> {
    this.#quirks = quirks;
    this.transport = overridden(this.transport, quirks);
    return job(this as Pick<Line, Used> as Line);
  }

  request(request: Request, access: Access, done: (reply: Reply) => void): void {
    void this.ask(request, access).then(done);
  }

  async ask(request: Request, access: Access): Promise<Reply> {
    try {
      const reply = await this.inGap(this.#needMs(request, access), (line) => this.#askNow(line, request, access));
      this.#answered = unitAnswered(reply) ? request : null;
      return reply;
    } catch (error) {
      this.error = error;
      return failure(Quality.disconnected, 'it was not sent', false);
    }
  }

  #needMs(request: Request, { timeoutMs, pauseMs, settings, uncounted }: Access): number {
    const own = this.transport.settings;
    const willAnswer = request === this.#answered || (!uncounted && this.isAnswering(request.unit));
    const waitMs = willAnswer ? Math.min(timeoutMs, USUAL_DELAY_MS) : timeoutMs + QUIET_MS;
    const reopenMs = settings || Object.keys(this.#quirks).length > 0 ? 2 * QUIET_MS : 0;
    return Math.max(pauseMs, QUIET_MS) + reopenMs + wireTimeMs(request, own && { ...own, ...settings }) + waitMs;
  }

  async #askNow(line: Line, request: Request, access: Access): Promise<Reply> {
    const noiseBefore = line.noiseBytes;
    for (const args of this.#toForget.splice(0)) line.forget(...args);
    for (const tracer of this.tracers) line.tracers.add(tracer);
    const reply = await line.lend(this.#quirks, () => line.ask(request, access));
    for (const tracer of this.tracers) line.tracers.delete(tracer);
    this.noiseBytes += line.noiseBytes - noiseBefore;
    this.diagnosis = line.diagnosis ?? this.diagnosis;
    return reply;
  }
}

/** Returns a function that makes a site lend its buses in this way. */
export function betweenPolls(timers: Timers, config: () => SiteConfig, signal: AbortSignal): (site: Site) => Site {
  const gapsByBus = new Map<string, InGap>();
  return (site) => ({
    ...site,
    async borrow(bus, job) {
      const inGap = gapsByBus.get(bus) ?? gapsOf(site, bus, timers, signal);
      gapsByBus.set(bus, inGap);
      const isAnswering = (unit: number): boolean => {
        const device = config().devices.find((device) => device.bus === bus && device.unit === unit);
        return site.status().devices.some(({ id, state }) => id === device?.id && state === 'ok');
      };
      const shared = new SharedLine(await afterPolls(site, bus, timers), inGap, isAnswering);
      const result = await job(shared as Pick<Line, Used> as Line);
      // What the job made of requests that were never sent would be wrong.
      if (shared.error) throw shared.error;
      return result;
    },
  });
}
