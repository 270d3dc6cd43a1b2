// Keeps a connection to the cloud, and runs a session on it. Nothing else in the gateway ever waits for this.
import { statSync } from 'node:fs';
import { formatDuration } from '../../shared/text/units.ts';
import { encodeFrame } from '../../shared/wire/frame.ts';
import type { Health } from '../../shared/wire/health.ts';
import { sleep, type Timers } from '../clock/timers.ts';
import type { CloudConfig } from '../config/load.ts';
import { noteOneOffWork } from '../platform/memory.ts';
import { Backoff, type Failure, USUAL_MAX_RETRY_MS } from './backoff.ts';
import { explainFailure, isTokenRefused, MIN_KEEP_ALIVE_MS, type OpenUplink, Reconnect } from './connect.ts';
import { IdleLimit, type Pauses } from './idle-limit.ts';
import { cadenceOf, type PaceParts } from './pace.ts';
import { Rejections } from './rejections.ts';
import { type SendingStatus, Session, type UplinkContext } from './session.ts';
import { UplinkTally } from './tally.ts';

export type LinkStatus = Health['link'] & {
  /** `unacknowledged`: the broker is there, but nothing is being stored. */
  state: 'connected' | 'unacknowledged' | 'disconnected' | 'not_configured' | 'stopped';
  problem: string | null;
  parked: number;
  parked_reason: string | null;
  conflicts: number;
  cloned: boolean;
  /** While it is connected. */
  sending?: SendingStatus;
};

/** A connection that the cloud welcomed and that lasted this long was sound, and the next starts without a long wait. */
const SOUND_AFTER_MS = 2000;
/** So was one that a broker kept for this long with no word from the cloud. */
const SOUND_UNWELCOMED_AFTER_MS = 10_000;
const LAST_ACK_WAIT_MS = 1000;
/** For readings that had been held, over a radio that has to wake first. */
const LAST_SENDING_WAIT_MS = 5000;
/** The broker is told this at the start, and a data budget may stretch the pauses later. */
const BUDGETED_KEEP_ALIVE_MS = 1_200_000;

function changeTimeOf(path: string | null): number | null {
  try {
    return path ? statSync(path).ctimeMs : null;
  } catch {
    return null;
  }
}

export class Uplink {
  readonly #tally: UplinkTally;
  readonly #rejections = new Rejections();
  readonly #stopping = new AbortController();
  readonly #backoff = new Backoff();
  readonly #idleLimit: IdleLimit;
  readonly #running: Promise<void>;
  /** Between two connections. */
  #wait: { ending: AbortController; isOver(): boolean } | null = null;
  #lostAfter: Pauses | null = null;
  #connection: { session: Session; end(reason: Error): void } | null = null;
  #problem: string | null = null;
  #isPumping = false;
  #deliveredAlarmSeq = 0;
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
    this.#idleLimit = new IdleLimit(context.monoMs);
    this.#running = this.#keepConnected();
  }

  get isAcknowledged(): boolean {
    return this.#connection?.session.isAcknowledged ?? false;
  }

  /** Whether the cloud has acknowledged all but the newest commit and the readings that wait by design. */
  get isCaughtUp(): boolean {
    return this.isAcknowledged && !this.#connection?.session.isBehind;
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
    if (this.#wait?.isOver()) this.#wait.ending.abort();
    if (!this.#connection) this.#tally.observeQueue(null);
    if (this.#tally.isCatchingUp) noteOneOffWork();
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
      ...(session && { sending: session.sendingStatus() }),
    };
  }

  /** Sends what waits, and gives it a moment to be acknowledged. Whatever is not stays in the outbox. */
  async stop(): Promise<void> {
    const { monoMs, outbox } = this.context;
    const session = this.#connection?.session;
    const deadlineMs = monoMs() + (session?.finish() ? LAST_SENDING_WAIT_MS : LAST_ACK_WAIT_MS);
    this.pump();
    const isWorthWaiting = (): boolean => this.isAcknowledged && (!session?.isOutOfRoom || !!session.sender?.isWaitingForAck);
    while (isWorthWaiting() && outbox.catalogue.pending() > 0 && monoMs() < deadlineMs) await sleep(this.machine.timers, 10);
    this.#stopping.abort();
    this.#wait?.ending.abort();
    this.#connection?.end(new Error('stopping'));
    await this.#running;
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const credentials = this.#credentialsStamp();
      const { error, session, hadSocket } = await this.#runConnection();
      if (signal.aborted) return;
      const { newestAlarmSeq } = this.context.outbox;
      if (session?.sender?.hasDelivered(newestAlarmSeq)) this.#deliveredAlarmSeq = newestAlarmSeq;
      if (error instanceof Reconnect) continue;
      const problem = explainFailure(error);
      if (problem !== this.#problem || session) this.context.log.warn(`No uplink to ${this.cloud.url}: ${problem}`);
      this.#problem = problem;
      const isRefused = isTokenRefused(error);
      const lastedMs = session ? this.context.monoMs() - session.startedAtMs : 0;
      const isSound = !isRefused && lastedMs > (session?.wasWelcomed ? SOUND_AFTER_MS : SOUND_UNWELCOMED_AFTER_MS);
      if (isSound) this.#backoff.wasSound(lastedMs, session?.sender?.rate.deliveredBytes ?? 0);
      this.#lostAfter = session?.wasWelcomed && !isRefused ? session.pauses : null;
      // A site that has chosen to save data also spares the attempts that get no further than DNS and a SYN.
      const isCostly = hadSocket || session !== null || cadenceOf(this.#pacing()).sendEveryMs > USUAL_MAX_RETRY_MS;
      await this.#waitAfter(isRefused ? 'refused' : isCostly ? 'costly' : 'cheap', credentials);
    }
  }

  async #waitAfter(failure: Failure, credentials: string): Promise<void> {
    const { monoMs, allowance, outbox } = this.context;
    // Jitter keeps a fleet from coming back all in the same instant.
    const jitter = 0.5 + this.machine.random() / 2;
    const backoffMs = this.#backoff.waitMsAfter(failure) * jitter;
    const isAlarmQueued = (): boolean => outbox.newestAlarmSeq > Math.max(outbox.current.acked, this.#deliveredAlarmSeq);
    const [startMs, alarmSeq] = [monoMs(), outbox.newestAlarmSeq];
    const isOver = (): boolean =>
      this.#credentialsStamp() !== credentials ||
      (isAlarmQueued() && monoMs() - startMs >= backoffMs) ||
      (failure !== 'refused' && outbox.newestAlarmSeq > alarmSeq && monoMs() - startMs >= USUAL_MAX_RETRY_MS * jitter);
    this.#wait = { ending: new AbortController(), isOver };
    const waitMs = Math.max(backoffMs, isAlarmQueued() ? 0 : allowance.reconnectAfterMs());
    await sleep(this.machine.timers, waitMs, this.#wait.ending.signal);
    this.#wait = null;
  }

  /** Changes when the token's or the CA's file does. */
  #credentialsStamp(): string {
    return [this.cloud.tokenFile, this.cloud.caFile].map(changeTimeOf).join();
  }

  #pacing(): Pick<PaceParts, 'allowance' | 'sendEveryMs'> {
    return { allowance: this.context.allowance, sendEveryMs: this.cloud.sendEveryMs };
  }

  /** A connection that can be replaced at the first attempt was not lost to an outage. */
  #learnFromLastConnection(): void {
    if (this.#lostAfter === null) return;
    const limitMs = this.#idleLimit.lost(this.#lostAfter);
    this.#lostAfter = null;
    if (limitMs)
      this.context.log.info(`The last connection ended while idle, so this one is used every ${formatDuration(limitMs)}`);
  }

  async #runConnection(): Promise<{ error: unknown; session: Session | null; hadSocket: boolean }> {
    const { gateway, cloud, context, machine } = this;
    const ending = new AbortController();
    const stop = (): void => ending.abort();
    this.#stopping.signal.addEventListener('abort', stop);
    const epoch = context.outbox.current.id;
    const connection = Math.floor(machine.random() * 2 ** 32);
    const will = encodeFrame({ type: 'bye', epoch, id: 0, connection });
    let session: Session | null = null;
    let hadSocket = false;
    const onSocket = (): void => {
      hadSocket = true;
    };
    const keepAliveMs = Math.max(
      cloud.budget ? BUDGETED_KEEP_ALIVE_MS : MIN_KEEP_ALIVE_MS,
      cadenceOf(this.#pacing()).aliveEveryMs,
    );
    try {
      const options = { gateway, cloud, epoch, will, keepAliveMs, onSocket, signal: ending.signal };
      const { publish, onFrame, closed, hasUnconfirmedBytes } = await machine.openUplink(options);
      this.#learnFromLastConnection();
      session = new Session({
        ...context,
        ...{ tally: this.#tally, rejections: this.#rejections, idleLimit: this.#idleLimit, sendEveryMs: cloud.sendEveryMs },
        ...{ connection, publish, hasUnconfirmedBytes, maxIdleMs: keepAliveMs, ended: ending.signal },
        random: () => machine.random(),
        nextId: () => ++this.#lastId,
      });
      this.#connection = { session, end: (reason) => ending.abort(reason) };
      onFrame((payload) => {
        session?.receive(payload);
        this.pump();
      });
      context.log.info(`Connected to ${cloud.url}`);
      await closed;
      return { error: ending.signal.reason ?? new Error('the connection was lost'), session, hadSocket };
    } catch (error) {
      return { error, session, hadSocket };
    } finally {
      this.#connection = null;
      context.calls.attach(null);
      this.#stopping.signal.removeEventListener('abort', stop);
      ending.abort();
    }
  }
}
