// The protocol on one connection: hello, then records and heartbeats. The caller does the I/O and keeps the time.
import { Malformed } from '../../shared/codec/bits.ts';
import { messageOf } from '../../shared/errors.ts';
import { LIVE_TOPIC, liveReplySchema, type SignOfLife } from '../../shared/wire/cadence.ts';
import { CAPABILITIES } from '../../shared/wire/capabilities.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import { HEARTBEAT_EVERY_MS } from '../../shared/wire/health.ts';
import type { Ledger, Message, MessageOf, QuietFields } from '../../shared/wire/messages.ts';
import type { CommandRequest } from '../../shared/wire/settings.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Allowance } from './allowance.ts';
import type { Calls } from './calls.ts';
import { Greeting, type Page } from './greeting.ts';
import { Heartbeats, type Reported } from './heartbeats.ts';
import type { Pauses } from './idle-limit.ts';
import { Liveness, type LivenessParts } from './liveness.ts';
import { cadenceOf, Pace, type PaceParts } from './pace.ts';
import { Sender, type SenderParts } from './sender.ts';

/** What the uplink needs from the rest of the gateway. */
export interface UplinkContext
  extends Reported,
    Pick<SenderParts, 'outbox' | 'log' | 'monoMs' | 'backlogBytesPerSecond' | 'onLoss'> {
  calls: Calls;
  allowance: Allowance;
  /** Before any settings are taken on a connection. */
  onWelcome(welcome: MessageOf<'welcome'>): void;
  onCommand(request: CommandRequest): void;
  /** An operator wants live data for this long. */
  onLive?(forMs: number): void;
}

export type SessionParts = UplinkContext &
  PaceParts &
  LivenessParts &
  Pick<SenderParts, 'tally' | 'rejections' | 'publish' | 'nextId'> & {
    connection: number;
    /** The broker ends a connection that is idle for much longer. */
    maxIdleMs: number;
    /** Aborts when the connection has ended. */
    ended: AbortSignal;
  };

export interface SendingStatus {
  /** 0 when readings go as soon as they are accepted. The data budget may have made it longer than `send_every`. */
  every_ms: number;
  /** Null while readings go at once, as when an operator has asked for live data. */
  next_in_ms: number | null;
  /** Pending records that are no backlog: they wait for the next sending, or for the next ack that is asked for. */
  waiting: number;
}

const HELLO_AGAIN_MS = 8000;
const ALIVE_AGAIN_MS = 15_000;

export class Session {
  readonly startedAtMs: number;
  wasWelcomed = false;
  /** Null until the cloud has given its ledger for the running epoch. */
  sender: Sender | null = null;
  /** Why the cloud turned the hello down, if it did. */
  refusal: string | null = null;
  #greeting: Greeting;
  #isHelloOpen = false;
  /** Ledgers that came before the running epoch's. */
  #earlyLedgers = new Map<Epoch, Ledger>();
  #helloId = 0;
  #helloAtMs = 0;
  readonly #pace: Pace;
  readonly #liveness: Liveness;
  readonly #heartbeats: Heartbeats;
  #beatsAfterBatch = false;
  /** When the cloud was last shown that this run is alive: by a heartbeat, an `alive` or a batch. */
  #heardOfAtMs = 0;
  /** The last `alive`, until it is answered. */
  #alive: { id: number; atMs: number; isOneWay: boolean; ackedWhenSent: number } | null = null;
  #isAskingAboutLive = false;
  #isEnding = false;

  constructor(private readonly parts: SessionParts) {
    this.startedAtMs = parts.monoMs();
    this.#pace = new Pace(parts);
    this.#liveness = new Liveness(parts);
    this.#heartbeats = new Heartbeats(parts, {
      pace: this.#pace,
      isAcknowledged: () => this.isAcknowledged,
      isBehind: () => this.isBehind,
      isDraining: () => this.#isDraining(),
      disowned: () => this.#greeting.disowned,
    });
    this.#greeting = new Greeting(parts.outbox);
    this.#sayHello(this.#greeting.firstPage());
  }

  get isAcknowledged(): boolean {
    return this.sender !== null && !this.sender.rate.isStalled;
  }

  /** Whether more awaits an ack than the newest commit and what waits by design. */
  get isBehind(): boolean {
    const { catalogue, newestCommitSeq } = this.parts.outbox;
    return catalogue.pending() > this.#usualCount(newestCommitSeq);
  }

  get isDead(): boolean {
    return this.#liveness.isDead;
  }

  get pauses(): Pauses {
    return this.#liveness.pauses;
  }

  /** Whether the data budget keeps readings queued. */
  get isOutOfRoom(): boolean {
    return this.#pace.isOutOfRoom;
  }

  sendingStatus(): SendingStatus {
    return { every_ms: cadenceOf(this.parts).sendEveryMs, next_in_ms: this.#pace.nextSendingInMs, waiting: this.#usualCount() };
  }

  /** Sends one frame of records if any may go. Call it again while it returns true. */
  pump(): boolean {
    try {
      this.#pace.update();
      if (this.sender?.sendNext()) {
        if (this.#beatsAfterBatch) this.#beat();
        return true;
      }
      if (this.sender) this.#listMore(false);
      return false;
    } catch (error) {
      this.parts.log.error(`Cannot read the outbox just now: ${messageOf(error)}`);
      return false;
    }
  }

  /** About once a second. */
  tick(): void {
    const { monoMs, tally } = this.parts;
    const nowMs = monoMs();
    this.sender?.expire();
    const isFlowing = this.isAcknowledged && !this.#pace.isRationed;
    const undelivered = isFlowing ? Math.max(0, (this.sender?.undelivered() ?? 0) - this.#usualCount()) : null;
    tally.observeQueue(undelivered, this.parts.outbox.current.lastSeq);
    if (this.#isHelloOpen && nowMs - this.#helloAtMs >= HELLO_AGAIN_MS) this.#sayHello(this.#greeting.samePage(), this.#helloId);
    if (!this.sender) return;
    this.#listMore(true);
    this.parts.calls.tick();
    if (this.sender.isWaitingForAck) this.#liveness.awaitAnswer();
    if (!this.#heartbeats.isDue(nowMs)) {
      this.#keepAlive(nowMs);
      return;
    }
    // The readings that show a change of state go in the same packet.
    if (this.#heartbeats.hasStateChanged) this.#pace.release();
    const lastBeatAtMs = this.#heartbeats.sentAtMs;
    this.pump();
    if (this.#heartbeats.sentAtMs === lastBeatAtMs) this.#beat();
  }

  /** Before a stop: sends what waits, and asks for its ack. Returns whether any readings had been waiting by design. */
  finish(): boolean {
    const hadWaiting = this.#usualCount() > 0;
    this.#isEnding = true;
    this.#pace.sendAtOnceFor(Number.POSITIVE_INFINITY);
    const hasOneWay = this.sender !== null && this.sender.oneWayFromSeq !== null;
    if (!this.pump() && hasOneWay) this.#publishAlive(true);
    return hadWaiting;
  }

  receive(payload: Buffer): void {
    let message: Message;
    try {
      message = decodeFrame(payload);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      this.parts.log.warn(`Ignored a message from the cloud: ${error.message}`);
      return;
    }
    this.#liveness.heard();
    this.#dispatch(message);
  }

  #dispatch(message: Message): void {
    const { onCommand, settings } = this.parts;
    const isForThisRun = message.epoch === this.parts.outbox.current.id;
    if (message.type === 'ack') {
      this.#acknowledged(message, isForThisRun);
    } else if (message.type === 'nack') {
      if (isForThisRun && message.id === this.#helloId) this.refusal = message.reason;
      this.sender?.reject(message);
    } else if (message.type === 'welcome') {
      if (isForThisRun && message.id === this.#helloId && this.#isHelloOpen) this.#welcomed(message);
    } else if (message.type === 'pong') {
      if (isForThisRun) this.#ponged(message);
    } else if (message.type === 'greet') {
      const isForPage = this.sender !== null && this.#isHelloOpen && message.id === this.#helloId;
      const isForSign = message.id === this.#heartbeats.openId || message.id === this.#alive?.id;
      if (message.id === 0 || isForPage || isForSign || this.sender?.expects(message.id)) this.#greetAgain();
    } else if (message.type === 'settings' || message.type === 'sections') {
      // Even if this changes nothing.
      if (message.type === 'sections') this.#heartbeats.doubtSections();
      if (this.wasWelcomed) settings.receive(message);
    } else if (message.type === 'command') {
      if ((message.connection ?? this.parts.connection) === this.parts.connection) onCommand(message.request);
    } else if (message.type === 'nudge' || (message.type === 'reply' && isForThisRun)) {
      this.parts.calls.receive(message);
    }
  }

  /** Records of the running epoch from `fromSeq` on, or held, or sent one way, that have no ack. They wait by design. */
  #usualCount(fromSeq = Number.POSITIVE_INFINITY): number {
    const { acked, lastSeq } = this.parts.outbox.current;
    const first = Math.min(fromSeq, this.#pace.waitingFromSeq, this.sender?.oneWayFromSeq ?? fromSeq);
    return Math.max(0, lastSeq - Math.max(acked, first - 1));
  }

  #quietFields(mayBeOneWay: boolean): QuietFields | null {
    if (!this.#heartbeats.isQuiet) return null;
    this.#heardOfAtMs = this.parts.monoMs();
    const life = this.#heartbeats.isSignOfLifeDue ? this.#heartbeats.signOfLife() : undefined;
    this.#beatsAfterBatch = life === null;
    const isOneWay = mayBeOneWay && !this.#liveness.wantsAnswer && !this.#isEnding;
    if (isOneWay) this.#liveness.sentOneWay();
    return isOneWay || life ? { isOneWay, life: life ?? undefined } : null;
  }

  /** The one keep-alive: for the NAT, the broker and the cloud alike. */
  #keepAlive(nowMs: number): void {
    const { idleLimit, allowance, maxIdleMs } = this.parts;
    const isUnanswered = this.#alive?.isOneWay === false && nowMs - this.#alive.atMs >= ALIVE_AGAIN_MS;
    if (this.#liveness.findStall() || isUnanswered) {
      this.#sayAlive(true);
      return;
    }
    const wantedMs = this.#heartbeats.cadence?.aliveEveryMs ?? HEARTBEAT_EVERY_MS;
    const everyMs = Math.min(maxIdleMs, Math.max(allowance.keepAliveMs(), idleLimit.within(wantedMs)));
    if (nowMs - this.#heardOfAtMs < everyMs) return;
    // The cloud tells a device's state by its last poll, so a change that had to wait takes the readings along.
    if (this.#heartbeats.hasStateChanged) this.#pace.release();
    else this.#pace.releaseIfNearlyDue();
    this.pump();
    if (this.#heardOfAtMs < nowMs) this.#sayAlive(this.#liveness.wantsAnswer || this.sender?.oneWayFromSeq !== null);
  }

  #sayAlive(wantsAck: boolean): void {
    const life = this.#heartbeats.signOfLife();
    if (!life) this.#beat();
    // A pong acknowledges no records.
    if (life || this.sender?.oneWayFromSeq) this.#publishAlive(wantsAck, life ?? undefined);
    else this.#alive = null;
  }

  #publishAlive(wantsAck: boolean, life?: SignOfLife): void {
    const { nextId, outbox, monoMs } = this.parts;
    this.#heardOfAtMs = monoMs();
    this.#alive = { id: nextId(), atMs: monoMs(), isOneWay: !wantsAck, ackedWhenSent: outbox.current.acked };
    if (wantsAck) this.#liveness.awaitAnswer();
    else this.#liveness.sentOneWay();
    this.#publish(encodeFrame({ type: 'alive', epoch: outbox.current.id, id: this.#alive.id, isOneWay: !wantsAck, life }));
  }

  #acknowledged(ack: MessageOf<'ack'>, isForThisRun: boolean): void {
    const alive = isForThisRun && ack.id === this.#alive?.id ? this.#alive : null;
    if (alive) this.#alive = null;
    if (isForThisRun && ack.wantsHeartbeat) this.#heartbeats.want();
    const isInStep = alive
      ? this.sender?.takeThrough(ack, this.parts.outbox.current, alive.ackedWhenSent)
      : this.sender?.acknowledge(ack);
    if (isInStep === false) this.#greetAgain();
  }

  /** Progress is worth a few more heartbeats, but not for hours, and not on a link that has nothing to spare. */
  #isDraining(): boolean {
    const seconds = this.parts.tally.health(null).drain_seconds ?? 0;
    return seconds > 0 && (this.sender?.rate.measuredBytesPerSecond ?? 0) > 16_000;
  }

  #greetAgain(): void {
    this.sender = this.#alive = null;
    this.#heartbeats.startOver();
    this.#earlyLedgers.clear();
    this.#greeting = new Greeting(this.parts.outbox);
    this.#sayHello(this.#greeting.firstPage());
  }

  #listMore(mayRunAhead: boolean): void {
    const page = this.#isHelloOpen ? null : this.#greeting.nextPage(this.sender?.rate.batchBytes ?? 0, mayRunAhead);
    if (page) this.#sayHello(page);
  }

  /** A repeat keeps its id, or a slow cloud's answers would always come too late. */
  #sayHello(page: Page, id = this.parts.nextId()): void {
    this.#isHelloOpen = true;
    this.#helloId = id;
    this.#helloAtMs = this.parts.monoMs();
    const sections = this.parts.settings.current.answers ?? undefined;
    this.#ask({ type: 'hello', ...this.#presence(id), ...page, capabilities: CAPABILITIES, sections });
  }

  #welcomed(welcome: MessageOf<'welcome'>): void {
    const { clock, settings, outbox, onWelcome } = this.parts;
    this.refusal = null;
    this.#isHelloOpen = false;
    if (this.sender) {
      if (welcome.knowsAfter) this.sender.learn(this.#greeting.receive(welcome));
      else this.#greetAgain();
      return;
    }
    this.wasWelcomed = true;
    clock.checkAgainstCloud(welcome);
    onWelcome(welcome);
    if (!welcome.knowsAfter) this.#greeting = new Greeting(outbox);
    for (const [epoch, ledger] of this.#greeting.receive(welcome)) this.#earlyLedgers.set(epoch, ledger);
    if (!this.#greeting.isListed(outbox.current)) {
      this.#listMore(false);
      return;
    }
    this.#heartbeats.isQuiet = welcome.capabilities?.includes('quiet') ?? false;
    this.#pace.release();
    this.sender = new Sender(
      {
        ...this.parts,
        pace: this.#pace,
        publish: (frame) => this.#publish(frame),
        quietFields: (mayBeOneWay) => this.#quietFields(mayBeOneWay),
        maxPayloadBytes: () => settings.current.value.uplink.maxPayloadBytes,
      },
      this.#greeting,
    );
    this.sender.learn(this.#earlyLedgers);
    this.#earlyLedgers.clear();
    this.#beat();
    if (welcome.capabilities?.includes('calls')) this.#takeCalls();
  }

  #takeCalls(): void {
    const { calls, nextId, outbox } = this.parts;
    calls.onNudge(LIVE_TOPIC, () => void this.#goLive());
    calls.attach({
      nextId,
      send: (call) => this.#publish(encodeFrame({ ...call, epoch: outbox.current.id })),
      hasBacklog: () => this.isBehind,
      bytesPerSecond: () => this.sender?.rate.measuredBytesPerSecond ?? null,
    });
  }

  async #goLive(): Promise<void> {
    const { calls, log, ended } = this.parts;
    if (this.#isAskingAboutLive) return;
    this.#isAskingAboutLive = true;
    try {
      const { body } = await calls.call(LIVE_TOPIC, undefined, { signal: ended });
      if (this.#isEnding) return;
      const { forMs } = liveReplySchema.parse(body);
      this.#pace.sendAtOnceFor(forMs);
      this.parts.onLive?.(forMs);
    } catch (error) {
      if (!ended.aborted) log.warn(`Cannot send live data: ${messageOf(error)}`);
    } finally {
      this.#isAskingAboutLive = false;
    }
  }

  #beat(): void {
    const id = this.parts.nextId();
    const contents = this.#heartbeats.next(id);
    this.#beatsAfterBatch = false;
    this.#heardOfAtMs = this.parts.monoMs();
    if (contents.disowned.length > 0) this.parts.onLoss?.();
    this.#ask({ type: 'heartbeat', ...this.#presence(id), ...contents });
  }

  #ponged(pong: MessageOf<'pong'>): void {
    const { id, cloned } = pong;
    const { clock, tally, log } = this.parts;
    clock.checkAgainstCloud(pong);
    if (cloned && !tally.isCloned)
      log.error('Another gateway is running under this id. Give one of them an id and a token of its own.');
    if (cloned) tally.cloneReported();
    this.#heartbeats.answered(id);
  }

  #presence(id: number): Pick<MessageOf<'hello'>, 'epoch' | 'id' | 'connection' | 'monoMs' | 'settingsVersion' | 'clocks'> {
    const { outbox, connection, clock, settings } = this.parts;
    return { epoch: outbox.current.id, id, connection, ...clock.report(), settingsVersion: settings.current.version };
  }

  #ask(message: Message): void {
    this.#liveness.awaitAnswer();
    this.#publish(encodeFrame(message));
  }

  #publish(frame: Buffer): void {
    this.#liveness.sent();
    this.parts.publish(frame);
  }
}
