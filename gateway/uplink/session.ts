// The protocol on one connection: hello, then records and heartbeats. The caller does the I/O and keeps the time.
import type { Timeline } from '../../shared/clock/timeline.ts';
import { Malformed } from '../../shared/codec/bits.ts';
import { messageOf } from '../../shared/errors.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import { HEARTBEAT_EVERY_MS, type Health } from '../../shared/wire/health.ts';
import type { Message, MessageOf } from '../../shared/wire/messages.ts';
import type { CommandRequest, Settings } from '../../shared/wire/settings.ts';
import type { Clock } from '../clock/clock.ts';
import { timelineOf } from '../clock/true-time.ts';
import { Greeting } from './greeting.ts';
import { Sender, type SenderParts } from './sender.ts';

/** What the uplink needs from the rest of the gateway. */
export interface UplinkHost extends Pick<SenderParts, 'outbox' | 'log' | 'monoMs' | 'backlogBytesPerSecond'> {
  clock: Clock;
  settings(): Settings;
  health(): Health;
  /** Changes whenever the cloud should hear from us before the next heartbeat is due. */
  news(): string;
  ruleReport(full: boolean): unknown;
  onSettings(settings: Settings): void;
  onCommand(request: CommandRequest): void;
}

export type SessionParts = UplinkHost & Pick<SenderParts, 'tally' | 'rejections' | 'publish' | 'nextId'> & { connection: number };

const HELLO_AGAIN_MS = 8000;
/** While there is news or a backlog. */
const BUSY_HEARTBEAT_EVERY_MS = 5000;
const NEWS_AT_MOST_EVERY_MS = 2000;
/** A connection that has been asked for this long and said nothing is taken for dead. */
const MAX_SILENCE_MS = 45_000;

export class Session {
  /** Null until the greeting is complete. */
  sender: Sender | null = null;
  /** Why the cloud turned the hello down, if it did. */
  refusal: string | null = null;
  #greeting: Greeting;
  #helloId = 0;
  #helloAtMs = 0;
  #heartbeatId = 0;
  #heartbeatAtMs = 0;
  #reportedNews = '';
  #hasReportedBacklog = false;
  #isRuleReportWhole = false;
  /** Sent with each heartbeat until one is answered. */
  #disowned: string[] = [];
  #timelineSent: Timeline | undefined;
  #answeredRevision: number | undefined;
  #askingSinceMs: number | null = null;

  constructor(private readonly parts: SessionParts) {
    this.#greeting = new Greeting(parts.outbox);
    this.#sayHello(parts.nextId());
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
      return this.sender?.sendNext() ?? false;
    } catch (error) {
      this.parts.log.error(`Cannot read the outbox just now: ${messageOf(error)}`);
      return false;
    }
  }

  /** About once a second. */
  tick(): void {
    const { monoMs, tally, news } = this.parts;
    const nowMs = monoMs();
    this.sender?.expire();
    const undelivered = this.isAcknowledged ? (this.sender?.undelivered() ?? null) : null;
    tally.observeQueue(undelivered);
    if (!this.sender) {
      if (nowMs - this.#helloAtMs >= HELLO_AGAIN_MS) this.#sayHello(this.#helloId);
      return;
    }
    if (this.sender.isWaitingForAck) this.#askingSinceMs ??= nowMs;
    const sinceMs = nowMs - this.#heartbeatAtMs;
    const isUnanswered = this.#heartbeatId !== 0 && this.isAcknowledged;
    const isDue = sinceMs >= HEARTBEAT_EVERY_MS || (sinceMs >= BUSY_HEARTBEAT_EVERY_MS && (isUnanswered || this.#isDraining()));
    const hasCaughtUp = this.#hasReportedBacklog && !this.#isBehind();
    if (isDue || (sinceMs >= NEWS_AT_MOST_EVERY_MS && (hasCaughtUp || news() !== this.#reportedNews))) this.#beat();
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
    const { onSettings, onCommand, settings } = this.parts;
    const isForThisRun = message.epoch === this.parts.outbox.current.id;
    if (message.type === 'ack') {
      if (this.sender?.acknowledge(message) === false) this.#greetAgain();
    } else if (message.type === 'nack') {
      if (isForThisRun && message.id === this.#helloId) this.refusal = message.reason;
      this.sender?.reject(message);
    } else if (message.type === 'welcome') {
      if (isForThisRun && message.id === this.#helloId && !this.sender) this.#welcomed(message);
    } else if (message.type === 'pong') {
      if (isForThisRun) this.#ponged(message);
    } else if (message.type === 'greet') {
      if (message.id === 0 || message.id === this.#heartbeatId || this.sender?.expects(message.id)) this.#greetAgain();
    } else if (message.type === 'settings') {
      if (message.settings.version > settings().version) onSettings(message.settings);
    } else if (message.type === 'command') {
      onCommand(message.request);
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
    this.#greeting = new Greeting(this.parts.outbox);
    this.#sayHello(this.parts.nextId());
  }

  /** A repeat keeps its id, or a slow cloud's answers would always come too late. */
  #sayHello(id: number): void {
    this.#helloId = id;
    this.#helloAtMs = this.parts.monoMs();
    this.#ask({ type: 'hello', ...this.#signOfLife(id), ...this.#greeting.page() });
  }

  #welcomed(welcome: MessageOf<'welcome'>): void {
    const { clock, nextId, settings } = this.parts;
    this.refusal = null;
    clock.checkAgainstCloud(welcome);
    if (!this.#greeting.receive(welcome)) {
      this.#sayHello(nextId());
      return;
    }
    this.sender = new Sender({ ...this.parts, maxPayloadBytes: () => settings().maxPayloadBytes }, this.#greeting.ledgers);
    this.#disowned = [...this.#greeting.disowned];
    this.#isRuleReportWhole = false;
    this.#beat();
  }

  #beat(): void {
    const { nextId, monoMs, news, health, ruleReport, clock } = this.parts;
    // Changes are reported once, so after a heartbeat that went unanswered the cloud needs everything again.
    const rules = ruleReport(!this.#isRuleReportWhole || this.#heartbeatId !== 0);
    const isFirst = !this.#isRuleReportWhole;
    this.#isRuleReportWhole = true;
    this.#heartbeatId = nextId();
    this.#heartbeatAtMs = monoMs();
    this.#reportedNews = news();
    this.#hasReportedBacklog = this.#isBehind() && (this.#hasReportedBacklog || isFirst);
    this.#timelineSent = clock.trueTime?.revision === this.#answeredRevision ? undefined : timelineOf(clock.trueTime);
    this.#ask({
      type: 'heartbeat',
      ...this.#signOfLife(this.#heartbeatId),
      health: health(),
      disowned: this.#disowned,
      trueOffsetMs: null,
      timeline: this.#timelineSent,
      rules,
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
    this.#disowned = [];
  }

  #signOfLife(id: number): Pick<MessageOf<'hello'>, 'epoch' | 'id' | 'connection' | 'monoMs' | 'settingsVersion' | 'clocks'> {
    const { outbox, connection, clock, settings } = this.parts;
    return { epoch: outbox.current.id, id, connection, ...clock.report(), settingsVersion: settings().version };
  }

  #ask(message: Message): void {
    this.#askingSinceMs ??= this.parts.monoMs();
    this.parts.publish(encodeFrame(message));
  }
}
