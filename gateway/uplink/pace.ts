// When accepted readings may be sent: at once, or together at `send_every`, and as far as the data budget has room.
import { aliveEveryMsOf, type Cadence, SEND_EARLY_SHARE } from '../../shared/wire/cadence.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Allowance } from './allowance.ts';

export interface PaceParts {
  outbox: Outbox;
  allowance: Allowance;
  /** The site's own `send_every`. */
  sendEveryMs: number | null;
  monoMs(): number;
  random(): number;
}

/** Readings that were held are no backlog until they have had this long to go. */
const SENDING_TAKES_MS = 30_000;

export function cadenceOf({ allowance, sendEveryMs }: Pick<PaceParts, 'allowance' | 'sendEveryMs'>): Cadence {
  const everyMs = Math.round(Math.max(sendEveryMs ?? 0, allowance.sendEveryMs()));
  return { sendEveryMs: everyMs, aliveEveryMs: Math.round(Math.max(aliveEveryMsOf(everyMs), allowance.keepAliveMs())) };
}

/** For one connection. Whatever was accepted before it may go at once. */
export class Pace {
  /** The last record of the running epoch that may be sent. */
  releasedSeq: number;
  /** The budget has stopped the readings until the next sending. */
  isOutOfRoom = false;
  #everyMs = 0;
  #dueAtMs = 0;
  /** Those that this run had used at the last release. */
  #layouts: Epoch['layouts'];
  #liveUntilMs = Number.NEGATIVE_INFINITY;
  #lastSending = { fromSeq: 0, atMs: Number.NEGATIVE_INFINITY };

  constructor(private readonly parts: PaceParts) {
    this.releasedSeq = parts.outbox.current.lastSeq;
    this.#layouts = parts.outbox.current.layouts;
    this.update();
  }

  get isHolding(): boolean {
    return this.#everyMs > 0 && this.parts.monoMs() >= this.#liveUntilMs;
  }

  get isRationed(): boolean {
    return this.isOutOfRoom || this.parts.allowance.sendEveryMs() > 0;
  }

  get nextSendingInMs(): number | null {
    return this.isHolding ? Math.max(0, Math.round(this.#dueAtMs - this.parts.monoMs())) : null;
  }

  /** The first record that waits for its sending, or is part of the one under way. */
  get waitingFromSeq(): number {
    const isUnderWay = !this.isOutOfRoom && this.parts.monoMs() - this.#lastSending.atMs < SENDING_TAKES_MS;
    return isUnderWay ? this.#lastSending.fromSeq : this.releasedSeq + 1;
  }

  /** Before anything is sent. */
  update(): void {
    const { outbox, allowance, sendEveryMs, monoMs, random } = this.parts;
    const everyMs = Math.max(sendEveryMs ?? 0, allowance.sendEveryMs());
    // The first wait is a random part of the interval, so that gateways which connect together do not send together.
    if (everyMs !== this.#everyMs) this.#dueAtMs = monoMs() + everyMs * random();
    this.#everyMs = everyMs;
    const isDue = everyMs > 0 && monoMs() >= this.#dueAtMs;
    if (isDue) this.#dueAtMs = monoMs() + everyMs - ((monoMs() - this.#dueAtMs) % everyMs);
    // Whoever has just added or changed a device wants to see it.
    const isPressing = outbox.newestPressingSeq > this.releasedSeq || outbox.current.layouts !== this.#layouts;
    if (isDue || isPressing || !this.isHolding || allowance.isOutboxNearlyFull()) this.release();
  }

  release(): void {
    const { outbox, monoMs } = this.parts;
    const isLastOver = this.waitingFromSeq > this.releasedSeq || this.waitingFromSeq <= outbox.current.acked;
    if (this.#everyMs > 0 && isLastOver) this.#lastSending = { fromSeq: this.releasedSeq + 1, atMs: monoMs() };
    this.releasedSeq = outbox.current.lastSeq;
    this.#layouts = outbox.current.layouts;
    this.isOutOfRoom = false;
  }

  /** For when a packet has to be sent anyway. */
  releaseIfNearlyDue(): void {
    const isNearlyDue = (this.nextSendingInMs ?? Number.POSITIVE_INFINITY) <= this.#everyMs * SEND_EARLY_SHARE;
    if (!isNearlyDue) return;
    this.#dueAtMs = this.parts.monoMs() + this.#everyMs;
    this.release();
  }

  sendAtOnceFor(ms: number): void {
    this.#liveUntilMs = this.parts.monoMs() + ms;
  }

  /** Ask only when readings are waiting to go: the budget takes a refusal as a sign that it holds them back. */
  roomBytes(): number {
    const bytes = this.isOutOfRoom ? 0 : this.parts.allowance.roomBytes();
    this.isOutOfRoom = bytes <= 0;
    return bytes;
  }
}
