// The protocol on one connection: hello, then records and heartbeats. The caller does the I/O and keeps the time.
import type { Timeline } from '../../shared/clock/timeline.ts';
import { Malformed } from '../../shared/codec/bits.ts';
import { messageOf } from '../../shared/errors.ts';
import { CAPABILITIES } from '../../shared/wire/capabilities.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import { HEARTBEAT_EVERY_MS, type Health } from '../../shared/wire/health.ts';
import { type Ledger, MAX_EPOCHS_PER_MESSAGE, type Message, type MessageOf } from '../../shared/wire/messages.ts';
import type { CommandRequest, SectionAnswers } from '../../shared/wire/settings.ts';
import type { Clock } from '../clock/clock.ts';
import { timelineOf } from '../clock/true-time.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { SettingsReceiver } from '../settings/receiver.ts';
import type { Calls } from './calls.ts';
import { Greeting, type Page } from './greeting.ts';
import { Sender, type SenderParts } from './sender.ts';

/** What the uplink needs from the rest of the gateway. */
export interface UplinkContext extends Pick<SenderParts, 'outbox' | 'log' | 'monoMs' | 'backlogBytesPerSecond' | 'onLoss'> {
  clock: Clock;
  calls: Calls;
  settings: Pick<SettingsReceiver, 'current' | 'receive'>;
  health(): Health;
  /** Changes whenever the cloud should hear from us before the next heartbeat is due. */
  stateKey(): string;
  ruleReport(full: boolean): unknown;
  /** Before any settings are taken on a connection. */
  onWelcome(welcome: MessageOf<'welcome'>): void;
  onCommand(request: CommandRequest): void;
}

export type SessionParts = UplinkContext &
  Pick<SenderParts, 'tally' | 'rejections' | 'publish' | 'nextId'> & { connection: number };

const HELLO_AGAIN_MS = 8000;
/** While a heartbeat is unanswered or a backlog drains. */
const BUSY_HEARTBEAT_EVERY_MS = 5000;
const MIN_HEARTBEAT_GAP_MS = 2000;
/** A connection that has been asked for this long and said nothing is taken for dead. */
const MAX_SILENCE_MS = 45_000;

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
  #askingSinceMs: number | null = null;

  constructor(private readonly parts: SessionParts) {
    this.startedAtMs = parts.monoMs();
    this.#sectionsHeard = parts.settings.current.answers;
    this.#greeting = new Greeting(parts.outbox);
    this.#sayHello(this.#greeting.firstPage());
  }

  get isAcknowledged(): boolean {
    return this.sender !== null && !this.sender.rate.isStalled;
  }

  get isDead(): boolean {
    return this.#askingSinceMs !== null && this.parts.monoMs() - this.#askingSinceMs > MAX_SILENCE_MS;
  }

  /** Sends one frame of records if any may go. Call it again while it returns true. */
  pump(): boolean {
    try {
      if (this.sender?.sendNext()) return true;
      if (this.sender) this.#listMore(false);
      return false;
    } catch (error) {
      this.parts.log.error(`Cannot read the outbox just now: ${messageOf(error)}`);
      return false;
    }
  }

  /** About once a second. */
  tick(): void {
    const { monoMs, tally, stateKey } = this.parts;
    const nowMs = monoMs();
    this.sender?.expire();
    const undelivered = this.isAcknowledged ? (this.sender?.undelivered() ?? null) : null;
    tally.observeQueue(undelivered);
    if (this.#isHelloOpen && nowMs - this.#helloAtMs >= HELLO_AGAIN_MS) this.#sayHello(this.#greeting.samePage(), this.#helloId);
    if (!this.sender) return;
    this.#listMore(true);
    this.parts.calls.tick();
    if (this.sender.isWaitingForAck) this.#askingSinceMs ??= nowMs;
    const sinceMs = nowMs - this.#heartbeatAtMs;
    const isUnanswered = this.#heartbeatId !== 0 && this.isAcknowledged;
    const isDue = sinceMs >= HEARTBEAT_EVERY_MS || (sinceMs >= BUSY_HEARTBEAT_EVERY_MS && (isUnanswered || this.#isDraining()));
    const hasCaughtUp = this.#hasReportedBacklog && !this.#isBehind();
    const hasDisowned = this.#greeting.disowned.size > this.#disownedSent;
    if (isDue || (sinceMs >= MIN_HEARTBEAT_GAP_MS && (hasCaughtUp || hasDisowned || stateKey() !== this.#reportedStateKey)))
      this.#beat();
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
    this.#askingSinceMs = null;
    this.#dispatch(message);
  }

  #dispatch(message: Message): void {
    const { onCommand, settings } = this.parts;
    const isForThisRun = message.epoch === this.parts.outbox.current.id;
    if (message.type === 'ack') {
      if (this.sender?.acknowledge(message) === false) this.#greetAgain();
    } else if (message.type === 'nack') {
      if (isForThisRun && message.id === this.#helloId) this.refusal = message.reason;
      this.sender?.reject(message);
    } else if (message.type === 'welcome') {
      if (isForThisRun && message.id === this.#helloId && this.#isHelloOpen) this.#welcomed(message);
    } else if (message.type === 'pong') {
      if (isForThisRun) this.#ponged(message);
    } else if (message.type === 'greet') {
      const isForPage = this.sender !== null && this.#isHelloOpen && message.id === this.#helloId;
      if (message.id === 0 || isForPage || message.id === this.#heartbeatId || this.sender?.expects(message.id))
        this.#greetAgain();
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

  /** Whether more than the newest commit awaits an ack. */
  #isBehind(): boolean {
    const { catalogue, current, newestCommitSeq } = this.parts.outbox;
    return catalogue.pending() > current.lastSeq - newestCommitSeq + 1;
  }

  /** Progress is worth a few more heartbeats, but not for hours, and not on a link that has nothing to spare. */
  #isDraining(): boolean {
    const seconds = this.parts.tally.health(null).drain_seconds ?? 0;
    return seconds > 0 && (this.sender?.rate.measuredBytesPerSecond ?? 0) > 16_000;
  }

  #greetAgain(): void {
    this.sender = null;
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
    this.#ask({ type: 'hello', ...this.#signOfLife(id), ...page, capabilities: CAPABILITIES, sections });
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
    this.sender = new Sender(
      { ...this.parts, maxPayloadBytes: () => settings.current.value.uplink.maxPayloadBytes },
      this.#greeting,
    );
    this.sender.learn(this.#earlyLedgers);
    this.#earlyLedgers.clear();
    this.#isRuleReportWhole = false;
    this.#beat();
    if (welcome.capabilities?.includes('calls')) this.#takeCalls();
  }

  #takeCalls(): void {
    const { calls, nextId, outbox, publish } = this.parts;
    calls.attach({
      nextId,
      send: (call) => publish(encodeFrame({ ...call, epoch: outbox.current.id })),
      hasBacklog: () => this.#isBehind(),
      bytesPerSecond: () => this.sender?.rate.measuredBytesPerSecond ?? null,
    });
  }

  #beat(): void {
    const { nextId, monoMs, stateKey, health, ruleReport, clock, settings } = this.parts;
    // Changes are reported once, so after a heartbeat that went unanswered the cloud needs everything again.
    const rules = ruleReport(!this.#isRuleReportWhole || this.#heartbeatId !== 0);
    const isFirst = !this.#isRuleReportWhole;
    this.#isRuleReportWhole = true;
    this.#heartbeatId = nextId();
    this.#heartbeatAtMs = monoMs();
    this.#reportedStateKey = stateKey();
    this.#hasReportedBacklog = this.#isBehind() && (this.#hasReportedBacklog || isFirst);
    this.#timelineSent = clock.trueTime?.revision === this.#answeredRevision ? undefined : timelineOf(clock.trueTime);
    this.#sectionsSent = settings.current.answers === this.#sectionsHeard ? undefined : settings.current.answers;
    const disowned = [...this.#greeting.disowned].slice(this.#disownedAnswered, this.#disownedAnswered + MAX_EPOCHS_PER_MESSAGE);
    this.#disownedSent = this.#disownedAnswered + disowned.length;
    if (disowned.length > 0) this.parts.onLoss?.();
    this.#ask({
      type: 'heartbeat',
      ...this.#signOfLife(this.#heartbeatId),
      health: health(),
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

  #signOfLife(id: number): Pick<MessageOf<'hello'>, 'epoch' | 'id' | 'connection' | 'monoMs' | 'settingsVersion' | 'clocks'> {
    const { outbox, connection, clock, settings } = this.parts;
    return { epoch: outbox.current.id, id, connection, ...clock.report(), settingsVersion: settings.current.version };
  }

  #ask(message: Message): void {
    this.#askingSinceMs ??= this.parts.monoMs();
    this.parts.publish(encodeFrame(message));
  }
}
