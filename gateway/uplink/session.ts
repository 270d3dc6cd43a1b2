// The protocol on one connection: hello, then records and heartbeats. The caller does the I/O and keeps the time.
import type { Timeline } from '../../shared/clock/timeline.ts';
import { Malformed } from '../../shared/codec/bits.ts';
import { messageOf } from '../../shared/errors.ts';
import type { RuleReport } from '../../shared/rules/report.ts';
import {
  type Cadence,
  HEALTH_REFRESH_MS,
  LIVE_TOPIC,
  liveReplySchema,
  SIGN_OF_LIFE_AFTER_MS,
  type SignOfLife,
  tagOf,
} from '../../shared/wire/cadence.ts';
import { CAPABILITIES } from '../../shared/wire/capabilities.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import { HEARTBEAT_EVERY_MS, type Health } from '../../shared/wire/health.ts';
import {
  type Ledger,
  MAX_EPOCHS_PER_MESSAGE,
  type Message,
  type MessageOf,
  type QuietFields,
} from '../../shared/wire/messages.ts';
import type { CommandRequest, SectionAnswers } from '../../shared/wire/settings.ts';
import type { Clock } from '../clock/clock.ts';
import { timelineOf } from '../clock/true-time.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { SettingsReceiver } from '../settings/receiver.ts';
import type { Allowance } from './allowance.ts';
import type { Calls } from './calls.ts';
import { Greeting, type Page } from './greeting.ts';
import { hasHealthChanged } from './health-change.ts';
import { Liveness, type LivenessParts } from './liveness.ts';
import { cadenceOf, Pace, type PaceParts } from './pace.ts';
import { Sender, type SenderParts } from './sender.ts';

/** What the uplink needs from the rest of the gateway. */
export interface UplinkContext extends Pick<SenderParts, 'outbox' | 'log' | 'monoMs' | 'backlogBytesPerSecond' | 'onLoss'> {
  clock: Clock;
  calls: Calls;
  allowance?: Allowance;
  settings: Pick<SettingsReceiver, 'current' | 'receive'>;
  health(): Health;
  /** Changes whenever the cloud should hear from us before the next heartbeat is due. */
  stateKey(): string;
  ruleReport(full: boolean): RuleReport | undefined;
  /** Before any settings are taken on a connection. */
  onWelcome(welcome: MessageOf<'welcome'>): void;
  onCommand(request: CommandRequest): void;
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
/** While a heartbeat is unanswered or a backlog drains. */
const BUSY_HEARTBEAT_EVERY_MS = 5000;
const MIN_HEARTBEAT_GAP_MS = 2000;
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
  #heartbeatId = 0;
  #heartbeatAtMs = 0;
  #reportedStateKey = '';
  #hasReportedBacklog = false;
  #isRuleReportWhole = false;
  /** How many of the greeting's disowned epochs the last heartbeat named, and the last answered one. */
  #disownedSent = 0;
  #disownedAnswered = 0;
  #timelineSent: Timeline | undefined;
  #answeredRevision: number | undefined;
  /** The answers about settings that the last heartbeat carried, and those that the cloud is known to have. */
  #sectionsSent: SectionAnswers | undefined;
  #sectionsHeard: SectionAnswers | undefined;
  readonly #pace: Pace;
  readonly #liveness: Liveness;
  /** Whether the cloud has the capability `quiet`. */
  #isQuiet = false;
  #healthSent: Health | null = null;
  #cadenceSent: Cadence | undefined;
  #heartbeatTag = 0;
  #isHeartbeatWanted = false;
  #beatsAfterBatch = false;
  /** Taken from the rules for the heartbeat that is about to go. */
  #changedRules: RuleReport | undefined;
  /** The last heartbeat or sign of life; and the last of those or of the running epoch's batches. */
  #signedAtMs = 0;
  #heardOfAtMs = 0;
  /** The last `alive`, until it is answered. */
  #alive: { id: number; atMs: number; isOneWay: boolean; ackedWhenSent: number } | null = null;
  #isAskingAboutLive = false;
  #isEnding = false;

  constructor(private readonly parts: SessionParts) {
    this.startedAtMs = parts.monoMs();
    this.#pace = new Pace(parts);
    this.#liveness = new Liveness(parts);
    this.#sectionsHeard = parts.settings.current.answers;
    this.#greeting = new Greeting(parts.outbox);
    this.#sayHello(this.#greeting.firstPage());
  }

  get isAcknowledged(): boolean {
    return this.sender !== null && !this.sender.rate.isStalled;
  }

  get isDead(): boolean {
    return this.#liveness.isDead;
  }

  /** The longest pause that the connection has not been seen to outlive. */
  get pauseMs(): number {
    return this.#liveness.pauseMs;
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
    tally.observeQueue(isFlowing ? Math.max(0, (this.sender?.undelivered() ?? 0) - this.#usualCount()) : null);
    if (this.#isHelloOpen && nowMs - this.#helloAtMs >= HELLO_AGAIN_MS) this.#sayHello(this.#greeting.samePage(), this.#helloId);
    if (!this.sender) return;
    this.#listMore(true);
    this.parts.calls.tick();
    if (this.sender.isWaitingForAck) this.#liveness.awaitAnswer();
    if (!this.#isBeatDue(nowMs)) {
      this.#keepAlive(nowMs);
      return;
    }
    // The readings that show a change of state go in the same packet.
    if (this.parts.stateKey() !== this.#reportedStateKey) this.#pace.release();
    const lastBeatAtMs = this.#heartbeatAtMs;
    this.pump();
    if (this.#heartbeatAtMs === lastBeatAtMs) this.#beat();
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
      const isForSign = message.id === this.#heartbeatId || message.id === this.#alive?.id;
      if (message.id === 0 || isForPage || isForSign || this.sender?.expects(message.id)) this.#greetAgain();
    } else if (message.type === 'settings' || message.type === 'sections') {
      // What the cloud believes of them may be out of date, even if this changes nothing.
      if (message.type === 'sections') this.#sectionsHeard = this.#sectionsSent = undefined;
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

  /** Whether more awaits an ack than the newest commit and what waits by design. */
  #isBehind(): boolean {
    const { catalogue, newestCommitSeq } = this.parts.outbox;
    return catalogue.pending() > this.#usualCount(newestCommitSeq);
  }

  /** The cloud knows the cadence, so readings that keep to it are not reported as a queue. */
  #health(): Health {
    const { current, newestPressingSeq } = this.parts.outbox;
    const health = this.parts.health();
    const isUsual = (this.#isQuiet || this.#pace.isHolding) && !this.#isBehind() && newestPressingSeq <= current.acked;
    const accepted_seq = Math.min(health.outbox.accepted_seq, this.#pace.releasedSeq);
    return { ...health, outbox: { ...health.outbox, accepted_seq, ...(isUsual && { pending: 0, oldest_pending_age_ms: null }) } };
  }

  #isBeatDue(nowMs: number): boolean {
    const { stateKey, allowance } = this.parts;
    const sinceMs = nowMs - this.#heartbeatAtMs;
    if (sinceMs < MIN_HEARTBEAT_GAP_MS) return false;
    const isUnanswered = this.#heartbeatId !== 0 && this.isAcknowledged;
    if (sinceMs >= BUSY_HEARTBEAT_EVERY_MS && (isUnanswered || this.#isDraining())) return true;
    // The cloud must know of a longer wait before it is kept.
    const { sendEveryMs, aliveEveryMs } = cadenceOf(this.parts);
    if (this.#isQuiet && (sendEveryMs !== this.#cadenceSent?.sendEveryMs || aliveEveryMs !== this.#cadenceSent.aliveEveryMs))
      return true;
    if (sinceMs < allowance.keepAliveMs()) return false;
    const isBusy = this.#heartbeatId !== 0 || (!this.#pace.isRationed && this.#isBehind());
    if (sinceMs >= HEARTBEAT_EVERY_MS && (!this.#isQuiet || isBusy)) return true;
    const hasCaughtUp = this.#hasReportedBacklog && !this.#isBehind();
    const hasDisowned = this.#greeting.disowned.size > this.#disownedSent;
    return hasCaughtUp || hasDisowned || this.#isHeartbeatWanted || stateKey() !== this.#reportedStateKey;
  }

  /** Null when the last heartbeat no longer holds, and a new one has to go instead. */
  #signOfLife(): SignOfLife | null {
    const { clock, settings, monoMs, ruleReport, stateKey } = this.parts;
    const health = this.#health();
    const isOld = monoMs() - this.#heartbeatAtMs >= HEALTH_REFRESH_MS;
    // Only a pong tells the time.
    const needsTime = health.clock.state === 'unsynced' || health.clock.doubt !== undefined;
    const isUnheard = this.#heartbeatId !== 0 || this.#isHeartbeatWanted || settings.current.answers !== this.#sectionsHeard;
    const hasChanged = stateKey() !== this.#reportedStateKey || !this.#healthSent || hasHealthChanged(this.#healthSent, health);
    if (isOld || needsTime || isUnheard || hasChanged) return null;
    const rules = ruleReport(false);
    if (rules?.length) {
      this.#changedRules = rules;
      return null;
    }
    this.#signedAtMs = monoMs();
    return { monoMs: Math.floor(this.#signedAtMs), heartbeatTag: this.#heartbeatTag };
  }

  #quietFields(mayBeOneWay: boolean): QuietFields | null {
    if (!this.#isQuiet) return null;
    this.#heardOfAtMs = this.parts.monoMs();
    const life = this.#heardOfAtMs - this.#signedAtMs >= SIGN_OF_LIFE_AFTER_MS ? this.#signOfLife() : undefined;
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
    const wantedMs = this.#cadenceSent?.aliveEveryMs ?? HEARTBEAT_EVERY_MS;
    const everyMs = Math.min(maxIdleMs, Math.max(allowance.keepAliveMs(), idleLimit.within(wantedMs)));
    if (nowMs - this.#heardOfAtMs < everyMs) return;
    this.#pace.releaseIfNearlyDue();
    this.pump();
    if (this.#heardOfAtMs < nowMs) this.#sayAlive(this.#liveness.wantsAnswer || this.sender?.oneWayFromSeq !== null);
  }

  #sayAlive(wantsAck: boolean): void {
    const life = this.#isQuiet ? this.#signOfLife() : null;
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
    if (isForThisRun && ack.wantsHeartbeat) this.#isHeartbeatWanted = true;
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
    this.#heartbeatId = 0;
    this.#disownedSent = this.#disownedAnswered = 0;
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
    this.#isQuiet = welcome.capabilities?.includes('quiet') ?? false;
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
    this.#isRuleReportWhole = false;
    this.#beat();
    if (welcome.capabilities?.includes('calls')) this.#takeCalls();
  }

  #takeCalls(): void {
    const { calls, nextId, outbox } = this.parts;
    calls.onNudge(LIVE_TOPIC, () => void this.#goLive());
    calls.attach({
      nextId,
      send: (call) => this.#publish(encodeFrame({ ...call, epoch: outbox.current.id })),
      hasBacklog: () => this.#isBehind(),
      bytesPerSecond: () => this.sender?.rate.measuredBytesPerSecond ?? null,
    });
  }

  async #goLive(): Promise<void> {
    const { calls, log, ended } = this.parts;
    if (this.#isAskingAboutLive) return;
    this.#isAskingAboutLive = true;
    try {
      const { body } = await calls.call(LIVE_TOPIC, undefined, { signal: ended });
      if (!this.#isEnding) this.#pace.sendAtOnceFor(liveReplySchema.parse(body).forMs);
    } catch (error) {
      if (!ended.aborted) log.warn(`Cannot send live data: ${messageOf(error)}`);
    } finally {
      this.#isAskingAboutLive = false;
    }
  }

  #beat(): void {
    const { nextId, monoMs, stateKey, ruleReport, clock, settings } = this.parts;
    // Changes are reported once, so after a heartbeat that went unanswered the cloud needs everything again.
    const rules =
      this.#changedRules ?? ruleReport(!this.#isRuleReportWhole || this.#heartbeatId !== 0 || this.#isHeartbeatWanted);
    this.#changedRules = undefined;
    this.#isHeartbeatWanted = this.#beatsAfterBatch = false;
    const isFirst = !this.#isRuleReportWhole;
    this.#isRuleReportWhole = true;
    this.#heartbeatId = nextId();
    this.#heartbeatTag = tagOf(this.#heartbeatId);
    this.#heartbeatAtMs = this.#signedAtMs = this.#heardOfAtMs = monoMs();
    this.#healthSent = this.#health();
    this.#cadenceSent = this.#isQuiet ? cadenceOf(this.parts) : undefined;
    this.#reportedStateKey = stateKey();
    this.#hasReportedBacklog = this.#isBehind() && (this.#hasReportedBacklog || isFirst);
    this.#timelineSent = clock.trueTime?.revision === this.#answeredRevision ? undefined : timelineOf(clock.trueTime);
    this.#sectionsSent = settings.current.answers === this.#sectionsHeard ? undefined : settings.current.answers;
    const disowned = [...this.#greeting.disowned].slice(this.#disownedAnswered, this.#disownedAnswered + MAX_EPOCHS_PER_MESSAGE);
    this.#disownedSent = this.#disownedAnswered + disowned.length;
    if (disowned.length > 0) this.parts.onLoss?.();
    this.#ask({
      type: 'heartbeat',
      ...this.#presence(this.#heartbeatId),
      health: this.#healthSent,
      cadence: this.#cadenceSent,
      disowned,
      trueOffsetMs: null,
      timeline: this.#timelineSent,
      rules,
      sections: this.#sectionsSent,
    });
  }

  #ponged(pong: MessageOf<'pong'>): void {
    const { id, cloned } = pong;
    const { clock, tally, log } = this.parts;
    clock.checkAgainstCloud(pong);
    if (cloned && !tally.isCloned)
      log.error('Another gateway is running under this id. Give one of them an id and a token of its own.');
    if (cloned) tally.cloneReported();
    if (id !== this.#heartbeatId) return;
    this.#heartbeatId = 0;
    this.#answeredRevision = this.#timelineSent?.revision ?? this.#answeredRevision;
    this.#disownedAnswered = this.#disownedSent;
    if (this.#sectionsSent !== undefined) this.#sectionsHeard = this.#sectionsSent;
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
