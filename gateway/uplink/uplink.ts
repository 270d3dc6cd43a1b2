// Keeps a connection to the cloud, and runs a session on it. Nothing else in the gateway ever waits for this.
import { encodeFrame } from '../../shared/wire/frame.ts';
import type { Health } from '../../shared/wire/health.ts';
import { sleep, type Timers } from '../clock/timers.ts';
import type { CloudConfig } from '../config/load.ts';
import { explainFailure, type OpenUplink } from './connect.ts';
import { Rejections } from './rejections.ts';
import { Session, type UplinkContext } from './session.ts';
import { UplinkTally } from './tally.ts';

export type LinkStatus = Health['link'] & {
  /** `unacknowledged`: the broker is there, but nothing is being stored. */
  state: 'connected' | 'unacknowledged' | 'disconnected' | 'not_configured' | 'stopped';
  problem: string | null;
  parked: number;
  parked_reason: string | null;
  conflicts: number;
  cloned: boolean;
};

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 20_000;
/** A connection that the cloud welcomed and that lasted this long was sound, and the next starts without a long wait. */
const SOUND_AFTER_MS = 2000;
/** So was one that a broker kept for this long with no word from the cloud. */
const SOUND_UNWELCOMED_AFTER_MS = 10_000;
const LAST_ACK_WAIT_MS = 1000;

export class Uplink {
  readonly #tally: UplinkTally;
  readonly #rejections = new Rejections();
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #connection: { session: Session; end(reason: Error): void } | null = null;
  #problem: string | null = null;
  #isPumping = false;
  #lastId: number;

  constructor(
    private readonly gateway: string,
    private readonly cloud: CloudConfig,
    private readonly context: UplinkContext,
    private readonly machine: { timers: Timers; random(): number; openUplink: OpenUplink },
  ) {
    // Random, so that an answer meant for an earlier run or for a clone is not taken for ours.
    this.#lastId = 1 + Math.floor(machine.random() * 2 ** 22);
    this.#tally = new UplinkTally(context.monoMs);
    this.#running = this.#keepConnected();
  }

  get isAcknowledged(): boolean {
    return this.#connection?.session.isAcknowledged ?? false;
  }

  /** Sends what may go, one frame for each turn of the event loop. */
  pump(): void {
    if (this.#isPumping || !this.#connection?.session.pump()) return;
    this.#isPumping = true;
    setImmediate(() => {
      this.#isPumping = false;
      this.pump();
    });
  }

  /** About once a second. */
  tick(): void {
    if (this.#connection?.session.isDead) this.#connection.end(new Error('the cloud stopped answering'));
    if (!this.#connection) this.#tally.observeQueue(null);
    this.#connection?.session.tick();
    this.pump();
  }

  status(): LinkStatus {
    const session = this.#connection?.session;
    const state = !session ? 'disconnected' : session.isAcknowledged ? 'connected' : 'unacknowledged';
    const silence = session?.refusal ?? 'the broker answers, but the cloud is not acknowledging. Is its database up?';
    const { reason } = this.#rejections;
    const refused = reason && `the cloud refuses some records (${reason}). They are kept, and offered again. Upgrade the cloud.`;
    const { parked, parkedReason, conflicts, isCloned } = this.#tally;
    return {
      state,
      problem: state === 'connected' ? refused : session ? silence : this.#problem,
      ...this.#tally.health(session?.sender?.rate.measuredBytesPerSecond ?? null),
      parked,
      parked_reason: parkedReason,
      conflicts,
      cloned: isCloned,
    };
  }

  /** Gives the last commit a moment to be acknowledged. Whatever is not stays in the outbox. */
  async stop(): Promise<void> {
    const deadlineMs = this.context.monoMs() + LAST_ACK_WAIT_MS;
    while (this.isAcknowledged && this.context.outbox.catalogue.pending() > 0 && this.context.monoMs() < deadlineMs)
      await sleep(this.machine.timers, 10);
    this.#stopping.abort();
    this.#connection?.end(new Error('stopping'));
    await this.#running;
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 0; !signal.aborted; failures++) {
      const { error, session } = await this.#runConnection();
      if (signal.aborted) return;
      const problem = explainFailure(error);
      if (problem !== this.#problem || session) this.context.log.warn(`No uplink to ${this.cloud.url}: ${problem}`);
      this.#problem = problem;
      const soundAfterMs = session?.wasWelcomed ? SOUND_AFTER_MS : SOUND_UNWELCOMED_AFTER_MS;
      if (session && this.context.monoMs() - session.startedAtMs > soundAfterMs) failures = 0;
      // Jitter keeps a fleet from coming back all in the same instant.
      const waitMs = Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 1.5 ** failures) * (0.5 + this.machine.random() / 2);
      await sleep(this.machine.timers, waitMs, signal);
    }
  }

  async #runConnection(): Promise<{ error: unknown; session: Session | null }> {
    const { gateway, cloud, context, machine } = this;
    const ending = new AbortController();
    const stop = (): void => ending.abort();
    this.#stopping.signal.addEventListener('abort', stop);
    const epoch = context.outbox.current.id;
    const connection = Math.floor(machine.random() * 2 ** 32);
    const will = encodeFrame({ type: 'bye', epoch, id: 0, connection });
    let session: Session | null = null;
    try {
      const { publish, onFrame, closed } = await machine.openUplink({ gateway, cloud, epoch, will, signal: ending.signal });
      const nextId = (): number => ++this.#lastId;
      session = new Session({ ...context, tally: this.#tally, rejections: this.#rejections, connection, publish, nextId });
      this.#connection = { session, end: (reason) => ending.abort(reason) };
      onFrame((payload) => {
        session?.receive(payload);
        this.pump();
      });
      context.log.info(`Connected to ${cloud.url}`);
      await closed;
      return { error: ending.signal.reason ?? new Error('the connection was lost'), session };
    } catch (error) {
      return { error, session };
    } finally {
      this.#connection = null;
      context.calls.attach(null);
      this.#stopping.signal.removeEventListener('abort', stop);
      ending.abort();
    }
  }
}
