import { isDeepStrictEqual } from 'node:util';
import { overridden, type Quirks, replyUnitOf, requestAdapter } from '../../shared/modbus/quirks.ts';
import { type Diagnosis, failure, isRead, NO_DATA, type Reply, type Request, unitAnswered } from '../../shared/modbus/request.ts';
import {
  frameGapMs,
  isSerial,
  type LineSettings,
  type Link,
  type OpenLink,
  type Transport,
  wireTimeMs,
} from '../../shared/modbus/transport.ts';
import { Quality } from '../../shared/records/quality.ts';
import { formatDuration } from '../../shared/text/units.ts';
import { NEVER, type Timer, type Timers } from '../clock/timers.ts';
import { Codec } from './codec.ts';
import { Connector } from './connector.ts';
import { CopyWatch } from './copy-watch.ts';
import { createFraming } from './create-framing.ts';
import { Diagnoser, newLinkDiagnosis } from './diagnosis.ts';
import { type Answer, DOUBTFUL, type Framing, QUIET_MS, type Timing } from './framing.ts';
import { LinkHealth } from './link-health.ts';
import { Tolerated } from './tolerated.ts';

export interface Access {
  /** How long the unit may take, on top of the time that the frames need on the wire. */
  timeoutMs: number;
  /** Silence on the bus before the request. */
  pauseMs: number;
  /** Other serial settings than the bus's own, for a scan. */
  settings?: LineSettings;
  /** A scan expects silence, so its requests stay out of the bus's error rates. */
  uncounted?: boolean;
  /** The request is not sent after this time. */
  deadlineMs?: number;
  /** How soon the request would be made again anyway. */
  everyMs?: number;
}

export type Tracer = (direction: 'sent' | 'received', bytes: Buffer) => void;

const MIN_OPEN_TIMEOUT_MS = 3000;
/** A timer this late means that the whole process stood still, and perhaps the other end with it. */
const STALL_MS = 25;
const STALL_GRACE_MS = 100;
const MAX_FRAMES_PER_REQUEST = 12;

type Phase = 'idle' | 'opening' | 'pausing' | 'awaiting';

/** One port or socket, with one request in flight. It opens when needed, and every request ends in exactly one reply. */
export class Line {
  readonly counts = { requests: 0, timeouts: 0, deafTimeouts: 0, badReplies: 0 };
  readonly tracers = new Set<Tracer>();
  readonly tolerated = new Tolerated();
  /** Why the latest request that could be explained failed. */
  diagnosis: Diagnosis | null = null;
  /** The link could not be opened, or the other end closed it. */
  onRefused: (() => void) | null = null;
  /** When the current step of a request will have ended at the latest. */
  busyUntilMs = NEVER;

  readonly #codec = new Codec();
  readonly #diagnoser = new Diagnoser();
  readonly #connector: Connector;
  #framing!: Framing;
  #adapt: ReturnType<typeof requestAdapter> = null;
  /** The transport that the framing was made for, and the noise that earlier ones counted. */
  #framedFor: Transport;
  #earlierNoiseBytes = 0;
  private copies: CopyWatch | null;
  readonly #timing: Timing = { sentMs: 0, openedMs: 0, wireMs: 0, gapMs: 0, timeoutMs: 0, idleMs: 0 };
  readonly #pauseTimer: Timer;
  readonly #deadlineTimer: Timer;
  #health = new LinkHealth(this.#timing);
  #settings: LineSettings | null;
  #askedSettings: LineSettings | undefined;
  #closed = false;
  #isLent = false;
  #hangsUpAfterReply = false;
  #lastHeardMs = -NEVER;
  /** When it last waited for a reply. */
  #busyAtMs = -NEVER;
  #quietUntilMs = 0;

  #phase: Phase = 'idle';
  #request!: Request;
  #access!: Access;
  #done!: (reply: Reply) => void;
  /** The request itself, or a precaution ahead of it. */
  #onWire!: Request;
  #frame: Buffer = NO_DATA;
  #sentBytes: Buffer = NO_DATA;
  #sent = false;
  #framesLeft = 0;
  #stallForgiven = false;
  #metDeafness = false;

  constructor(
    public transport: Transport,
    private readonly timers: Timers,
    openLink: OpenLink,
    /** The line that had this wire before a reload. Copies of what it heard may still come. */
    earlier?: Line,
  ) {
    this.copies = earlier?.copies ?? null;
    this.#framedFor = transport;
    this.#startFraming();
    this.#connector = new Connector(timers, openLink, {
      onOpen: () => this.#onOpen(),
      onOpenFailure: () => this.#onOpenFailure(),
      onSettled: () => void (this.#phase === 'opening' && this.#advance()),
      onBytes: (bytes, length) => this.#onBytes(bytes, length),
      onLost: (reason) => this.#onLost(reason),
    });
    this.#settings = transport.settings;
    this.#pauseTimer = timers.create(() => this.#advance());
    this.#deadlineTimer = timers.create(() => this.#onDeadline(), true);
  }

  get isOpen(): boolean {
    return this.#connector.link !== null;
  }

  get openError(): string | null {
    return this.#connector.openError;
  }

  get noiseBytes(): number {
    return this.#earlierNoiseBytes + this.#framing.noiseBytes;
  }

  /** The previous request must have ended. `done` may be called before this returns. */
  request(request: Request, access: Access, done: (reply: Reply) => void): void {
    if (this.transport !== this.#framedFor) this.#changeQuirks();
    this.#request = this.#adapt ? this.#adapt(request) : request;
    this.#diagnoser.found = null;
    this.#metDeafness = false;
    this.#access = access;
    this.#done = done;
    this.#sent = false;
    this.#framesLeft = MAX_FRAMES_PER_REQUEST;
    if (access.settings !== this.#askedSettings && isSerial(this.transport)) {
      this.#askedSettings = access.settings;
      this.#settings = { ...this.transport.settings, ...access.settings };
      this.#connector.skipWait();
      this.#dropLink();
    }
    this.#advance();
  }

  ask(request: Request, access: Access): Promise<Reply> {
    return new Promise((resolve) =>
      this.request(request, access, (reply) => resolve({ ...reply, data: Buffer.from(reply.data) })),
    );
  }

  /** The unit has been on another line, whose replies may still come. With `wasUnheard`, our own requests never reached it. */
  forget(unit: number, wasUnheard = false): void {
    for (const id of [unit, replyUnitOf(this.transport, unit)]) this.#framing.forget(id, wasUnheard);
  }

  /** Runs a technician's job, with `quirks` on top of the line's own. Its reads wait for a device that is deaf at first. */
  async lend<T>(quirks: Quirks, job: (line: Line) => Promise<T>): Promise<T> {
    const own = this.transport;
    if (Object.keys(quirks).length > 0) this.transport = overridden(own, quirks);
    [this.#isLent, this.diagnosis] = [true, null];
    try {
      return await job(this);
    } finally {
      [this.#isLent, this.transport] = [false, own];
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#dropLink();
    const closing = this.#connector.close();
    if (this.#phase !== 'idle') this.#advance();
    this.#pauseTimer.dispose();
    this.#deadlineTimer.dispose();
    await closing;
  }

  #startFraming(): void {
    this.#framing = createFraming(this.transport, this.#timing, this.tolerated, () => (this.copies ??= new CopyWatch()));
    this.#adapt = requestAdapter(this.transport);
  }

  /** What was learnt under other quirks does not hold, so the line starts as if newly opened. */
  #changeQuirks(): void {
    const isSame = isDeepStrictEqual(this.transport, this.#framedFor);
    this.#framedFor = this.transport;
    if (isSame) return;
    this.#dropLink();
    this.#earlierNoiseBytes = this.noiseBytes;
    this.#startFraming();
  }

  #advance(): void {
    const nowMs = this.timers.nowMs();
    if (this.#phase === 'idle') this.#timing.idleMs = nowMs - this.#busyAtMs;
    if (this.#closed) this.#fail(Quality.disconnected, 'the bus was closed');
    else if (nowMs > (this.#access.deadlineMs ?? NEVER)) this.#fail(Quality.timeout, 'its time ran out before it could be sent');
    else if (this.#connector.link) this.#sendWhenQuiet(this.#connector.link, nowMs);
    else if (!this.#connector.mayOpen(nowMs)) this.#fail(Quality.disconnected, this.openError ?? 'not connected');
    else {
      this.#wait('opening', nowMs + Math.max(MIN_OPEN_TIMEOUT_MS, this.#access.timeoutMs));
      this.#connector.open({ ...this.transport, settings: this.#settings } as Transport);
    }
  }

  #onOpen(): void {
    const { kind, quirks } = this.transport;
    this.#health = new LinkHealth(this.#timing);
    this.#timing.openedMs = this.timers.nowMs();
    // What the port or converter held from before is dropped during this pause.
    this.#quietUntilMs = this.#timing.openedMs + Math.max(kind === 'tcp' ? 0 : QUIET_MS, quirks?.connect_delay ?? 0);
  }

  #onOpenFailure(): void {
    // Another program may have the port.
    this.#framing.forget();
    this.onRefused?.();
  }

  #sendWhenQuiet(link: Link, nowMs: number): void {
    const gapMs = frameGapMs(this.#settings);
    const silenceMs = Math.max(gapMs, this.#access.pauseMs);
    const quietAtMs = Math.max(this.#lastHeardMs + silenceMs, this.#quietUntilMs);
    if (nowMs < quietAtMs) {
      if (this.#phase !== 'pausing') this.#wait('pausing', quietAtMs + this.#access.timeoutMs);
      this.#pauseTimer.set(quietAtMs);
      return;
    }
    if (this.#framesLeft-- === 0) {
      this.#fail(Quality.bad_reply, 'no reply could be told from an earlier one');
      return;
    }
    const timing = this.#timing;
    timing.sentMs = nowMs;
    this.#onWire = this.#framing.precaution(this.#request) ?? this.#request;
    this.#sent ||= this.#onWire === this.#request;
    this.#frame = this.#codec.encode(this.#onWire);
    timing.wireMs = wireTimeMs(this.#onWire, this.#settings);
    timing.gapMs = gapMs;
    timing.timeoutMs = this.#access.timeoutMs;
    const bytes = this.#framing.begin(this.#onWire, this.#frame);
    this.#sentBytes = bytes;
    this.#diagnoser.begin();
    timing.idleMs = 0;
    if (!this.#access.uncounted) this.counts.requests++;
    if (this.tracers.size > 0) this.#trace('sent', bytes);
    this.#wait('awaiting', nowMs + timing.wireMs + timing.timeoutMs);
    link.write(bytes);
  }

  #trace(...frame: Parameters<Tracer>): void {
    for (const tracer of this.tracers) tracer(...frame);
  }

  #wait(phase: Phase, untilMs: number): void {
    this.#phase = phase;
    this.#stallForgiven = false;
    this.#setDeadline(untilMs);
  }

  #setDeadline(atMs: number): void {
    this.busyUntilMs = atMs;
    this.#deadlineTimer.set(atMs);
  }

  #onBytes(bytes: Buffer, length: number): void {
    const nowMs = this.timers.nowMs();
    this.#lastHeardMs = nowMs;
    this.#health.timeoutsInARow = 0;
    if (this.tracers.size > 0) this.#trace('received', bytes.subarray(0, length));
    const answer = this.#framing.receive(bytes, length, nowMs);
    if (this.#phase !== 'awaiting') return;
    if (answer === null || answer === DOUBTFUL) this.#diagnoser.hear(bytes, length);
    this.#onProgress(answer, nowMs);
  }

  #onProgress(answer: Answer | null, nowMs: number): void {
    const { heldUntilMs, garbled } = this.#framing;
    this.#busyAtMs = nowMs;
    if (answer !== null) {
      if (answer === DOUBTFUL) this.#examine(nowMs);
      if (this.#metDeafness) this.tolerated.note('deaf');
      if (++this.#health.answers > 1) this.#hangsUpAfterReply = false;
      else this.counts.deafTimeouts += this.#health.earlyTimeouts;
      // The request must not follow its precaution into a connection that is about to close.
      if ((this.#hangsUpAfterReply && this.#onWire !== this.#request) || this.#framing.needsNewLink) this.#dropLink();
      this.#onAnswer(answer);
    } else if (heldUntilMs !== null) this.#setDeadline(heldUntilMs);
    else if (garbled) this.#setDeadline(Math.min(this.busyUntilMs, nowMs + this.#afterDamageMs()));
  }

  #onAnswer(answer: Answer): void {
    const reply = answer === DOUBTFUL ? null : this.#codec.decode(this.#onWire, answer);
    if (!reply && !isRead(this.#onWire.functionCode))
      this.#fail(Quality.bad_reply, 'its reply could not be told from an earlier one');
    else if (!reply || (this.#onWire !== this.#request && unitAnswered(reply))) this.#advance();
    else if (this.#onWire !== this.#request) this.#finish({ ...reply, sent: this.#sent });
    else if (this.#confirmsAnotherWrite(answer as Buffer, reply))
      this.#fail(Quality.bad_reply, 'the unit confirmed another write');
    else this.#finish(reply);
  }

  /** The damaged frame may have been another's, so the true reply still gets the time it needs on the wire. */
  #afterDamageMs(): number {
    return QUIET_MS + this.#timing.wireMs;
  }

  #confirmsAnotherWrite(answer: Buffer, { quality }: Reply): boolean {
    return quality === Quality.good && !isRead(this.#request.functionCode) && answer.compare(this.#frame, 1, 6, 1, 6) !== 0;
  }

  #onDeadline(): void {
    const nowMs = this.timers.nowMs();
    if (nowMs - this.busyUntilMs > STALL_MS && !this.#stallForgiven) {
      this.#stallForgiven = true;
      this.#setDeadline(nowMs + STALL_GRACE_MS);
    } else if (this.#phase === 'opening') {
      this.#connector.giveUp();
      this.#advance();
    } else if (this.#phase === 'pausing') this.#fail(Quality.bad_reply, 'the line never falls silent. Is there a second master?');
    else if (this.#framing.heldUntilMs === null) this.#onNoAnswer(nowMs);
    else this.#onProgress(this.#framing.release(nowMs), nowMs);
  }

  #examine(nowMs: number): void {
    this.#diagnoser.examine(this.transport, this.#onWire, this.#sentBytes, !this.#health.hasProvenIds, nowMs);
  }

  #onNoAnswer(nowMs: number): void {
    const outcome = this.#framing.abandon();
    if (this.#framing.needsNewLink) this.#dropLink();
    if (outcome === 'again') {
      this.#advance();
      return;
    }
    const { garbled } = this.#framing;
    const { transport } = this;
    this.#examine(nowMs);
    this.#lastHeardMs = this.#busyAtMs = nowMs;
    if (transport.kind !== 'tcp') this.#quietUntilMs = nowMs + QUIET_MS;
    const isSilence = !garbled && !this.#diagnoser.found;
    const nextInMs = this.#isLent ? NEVER : (this.#access.everyMs ?? 0);
    const repeatAtMs = isSilence && isRead(this.#request.functionCode) ? this.#health.repeatAtMs(transport, nextInMs) : null;
    if (repeatAtMs !== null) {
      [this.#quietUntilMs, this.#metDeafness] = [repeatAtMs, true];
      this.#framesLeft++;
      this.#advance();
      return;
    }
    this.#health.timeoutsInARow++;
    if (isSilence && !this.#access.uncounted) this.#health.countTimeout(transport);
    if (outcome === 'broken' || (this.#health.looksDead && !this.#access.uncounted && !isSerial(transport))) this.#dropLink();
    if (!isSilence) this.#fail(Quality.bad_reply, 'a damaged or incomplete reply');
    else this.#failOnLink(Quality.timeout, `no reply within ${formatDuration(this.#access.timeoutMs)}`);
  }

  #onLost(reason: string): void {
    const nowMs = this.timers.nowMs();
    const health = this.#health;
    const held = this.#framing.release(nowMs);
    if (held) health.answers++;
    else if (this.#phase === 'awaiting') this.#examine(nowMs);
    // Many devices close a connection that is idle, or after each reply. A read that met this is worth repeating.
    const repeatable = health.answers > 0 && (!this.#sent || isRead(this.#request.functionCode));
    this.#dropLink(this.#hangsUpAfterReply && health.answers === 1);
    this.#hangsUpAfterReply = health.answers === 1 && !isSerial(this.transport);
    this.onRefused?.();
    if (this.#phase === 'idle') return;
    if (held) this.#onAnswer(held);
    else if (repeatable) this.#advance();
    else if (this.#diagnoser.found) this.#fail(Quality.bad_reply, reason);
    else this.#failOnLink(Quality.disconnected, reason);
  }

  #dropLink(requestWasUnheard = false): void {
    if (!this.#connector.link) return;
    this.#framing.restart(requestWasUnheard);
    this.#connector.drop();
  }

  /** Where nothing has ever answered on a connection, that may be at fault and not the unit. */
  #failOnLink(quality: number, detail: string): void {
    const isNew = this.#health.answers === 0 && !isSerial(this.transport);
    this.#fail(quality, detail, isNew ? newLinkDiagnosis(detail, this.transport) : null);
  }

  #fail(quality: number, detail: string, diagnosis = quality === Quality.bad_reply ? this.#diagnoser.found : null): void {
    if (quality === Quality.timeout && !this.#access.uncounted) this.counts.timeouts++;
    if (quality === Quality.bad_reply && !this.#access.uncounted) this.counts.badReplies++;
    this.diagnosis = diagnosis ?? this.diagnosis;
    const reply = failure(quality, diagnosis?.message ?? detail, this.#sent);
    this.#finish(diagnosis ? { ...reply, diagnosis } : reply);
  }

  #finish(reply: Reply): void {
    this.#wait('idle', NEVER);
    this.#pauseTimer.set(NEVER);
    this.#done(reply);
  }
}
