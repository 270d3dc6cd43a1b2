// Decides what goes next and keeps track of what is in flight, from one welcome to the next. It has no timers of its own.
import type { Log } from '../../shared/log.ts';
import { countOf, gaps, includes, type Range, type RangeSet, through, union } from '../../shared/ranges.ts';
import { ACK_EACH_WITHIN_MS, ALIVE_EVERY_MS, MAX_IDLE_MS } from '../../shared/wire/cadence.ts';
import { encodeFrame } from '../../shared/wire/frame.ts';
import type { Ledger, MessageOf, QuietFields } from '../../shared/wire/messages.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Greeting } from './greeting.ts';
import { type Departure, LinkRate } from './link-rate.ts';
import type { Pace } from './pace.ts';
import { type PackedFrame, Packer } from './packer.ts';
import type { Rejections } from './rejections.ts';
import type { UplinkTally } from './tally.ts';
import { type Choice, UrgentBlocks } from './urgent.ts';

export interface SenderParts {
  outbox: Outbox;
  log: Log;
  tally: UplinkTally;
  rejections: Rejections;
  pace: Pace;
  publish(frame: Buffer): void;
  /** Called for each batch of the running epoch that is about to go. Null if it is to go as it is. */
  quietFields(mayBeOneWay: boolean): QuietFields | null;
  nextId(): number;
  monoMs(): number;
  maxPayloadBytes(): number;
  backlogBytesPerSecond(): number | null;
  /** Before the cloud is told that some records will not come. */
  onLoss?(): void;
}

interface Flight extends Departure, Omit<PackedFrame, 'frame' | 'batch'> {
  epoch: Epoch;
  bytes: number;
  deadlineMs: number;
  ackedWhenSent: number;
}

const MAX_BACKLOG_FLIGHTS = 16;
const MAX_FLIGHTS = 48;
/** Timed-out batches whose acks are still welcome. */
const MAX_OVERDUE = 64;
/** When live records have waited this long, the newest go first and these join the backlog. */
const LIVE_PATIENCE_MS = 3000;
/** Overtaking leaves a hole in the ledger each time. With this many, records go in order until some have healed. */
const MAX_HOLES = 2000;
/** After a break this short, what was measured during it is still live. */
const BRIEF_BREAK_MS = 15_000;
const RATE_BURST_MS = 1000;
/** The ack of a larger batch adds little to its cost, and shows the link's rate. */
const MAX_ONE_WAY_BYTES = 4096;
const TICKS_LATE_MS = 5000;
const SIGN_OF_LIFE_BYTES = 8;
/** A smaller batch would be mostly headers. */
const MIN_RATIONED_BYTES = 512;

function within(roomBytes: number, wantedBytes: number): number {
  return Math.min(wantedBytes, Math.max(roomBytes, MIN_RATIONED_BYTES));
}

export class Sender {
  readonly rate = new LinkRate();
  readonly #packer: Packer;
  /** What the cloud has said it has, for epochs that are not yet acknowledged whole. */
  readonly #settled = new Map<Epoch, RangeSet>();
  readonly #flights = new Map<number, Flight>();
  readonly #overdue = new Map<number, Flight>();
  /** Batches that asked for no ack, in order. They count as on their way until a later frame is acknowledged. */
  readonly #oneWay = new Map<number, Flight>();
  #sentAtMs = Number.NEGATIVE_INFINITY;
  /** The newest event that was looked for while the budget held the readings around it. */
  #soughtSeq = 0;
  #bytesInFlight = 0;
  #liveFromSeq: number;
  #liveWaitingSinceMs: number | null = null;
  readonly #urgent: UrgentBlocks;
  #urgentGoesFirst = false;
  #backlogNotBeforeMs = 0;
  #lastAckAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly parts: SenderParts,
    private readonly greeting: Greeting,
  ) {
    const { outbox, log, tally, monoMs } = parts;
    this.#packer = new Packer(outbox, log, greeting.isCloudUnaware);
    this.#liveFromSeq = monoMs() - tally.live.atMs < BRIEF_BREAK_MS ? tally.live.fromSeq : outbox.newestCommitSeq;
    this.#urgent = new UrgentBlocks(outbox, greeting, (epoch, range) =>
      this.#mayOvertake(epoch) ? this.#firstUnsent(epoch, range) : null,
    );
  }

  learn(ledgers: Map<Epoch, Ledger>): void {
    for (const [epoch, { ranges }] of ledgers)
      if (ranges.length > 0) this.#settled.set(epoch, union(ranges, this.#settled.get(epoch) ?? []));
  }

  get isWaitingForAck(): boolean {
    return this.#flights.size > 0 || this.rate.isStalled;
  }

  /** The first record that was sent with no ack asked for, and has had none. */
  get oneWayFromSeq(): number | null {
    return this.#oneWay.values().next().value?.range[0] ?? null;
  }

  /** Records that the cloud does not have yet. Fewer than `pending` while live records run ahead of a backlog. */
  undelivered(): number {
    let count = this.parts.outbox.catalogue.pending();
    for (const [{ acked, lastSeq }, settled] of this.#settled)
      count -= lastSeq - acked - countOf(gaps(settled, [acked + 1, lastSeq]));
    return count;
  }

  /** Whether the cloud has this record of the running epoch. It may, while older ones are still held back. */
  hasDelivered(seq: number): boolean {
    const { current } = this.parts.outbox;
    return seq <= current.acked || includes(this.#settled.get(current) ?? [], seq);
  }

  /** Sends at most one frame, so that the buses get their turn in between. Returns whether it did. */
  sendNext(): boolean {
    const nowMs = this.parts.monoMs();
    const { pace } = this.parts;
    const waiting = pace.isOutOfRoom ? null : this.#nextLive(nowMs);
    const liveRoomBytes = waiting ? pace.roomBytes() : 0;
    const live = liveRoomBytes > 0 ? waiting : null;
    if (pace.isOutOfRoom) this.#leaveReadings();
    const { isStalled, windowBytes } = this.rate;
    if (this.#flights.size >= (isStalled ? 1 : MAX_FLIGHTS) || this.#bytesInFlight >= 2 * windowBytes) return false;
    if (this.parts.rejections.isHoldingBacklog && !live) return false;
    const hasRoom = this.#bytesInFlight < windowBytes && this.#flights.size < MAX_BACKLOG_FLIGHTS;
    // They take turns, so that neither a flood of alarms nor a saturated link starves the other.
    const pressing = (this.#urgentGoesFirst ? null : live) ?? this.#urgent.next(hasRoom) ?? live;
    if (pressing) {
      this.#urgentGoesFirst = pressing === live;
      // What was held goes in as few batches as can be, since each starts its columns anew.
      const wantedBytes = Math.max(this.rate.batchBytes, pace.isHolding ? windowBytes : windowBytes / 2);
      this.#send(pressing, pressing === live ? within(liveRoomBytes, wantedBytes) : wantedBytes, nowMs);
      return true;
    }
    if (!hasRoom || nowMs < this.#backlogNotBeforeMs) return false;
    const backlog = this.#nextBacklog();
    const roomBytes = backlog ? pace.roomBytes() : 0;
    if (!backlog || roomBytes <= 0) return false;
    const limit = this.parts.backlogBytesPerSecond() ?? Number.POSITIVE_INFINITY;
    const bytes = this.#send(backlog, within(roomBytes, Math.min(this.rate.batchBytes, Math.max(1024, limit))), nowMs);
    this.#backlogNotBeforeMs = Math.max(this.#backlogNotBeforeMs, nowMs - RATE_BURST_MS) + (bytes / limit) * 1000;
    return true;
  }

  expects(id: number): boolean {
    return this.#flights.has(id) || this.#overdue.has(id) || this.#oneWay.has(id);
  }

  /** False when the ack shows that the cloud has lost something it had acknowledged, and ledgers must be compared anew. */
  acknowledge(ack: MessageOf<'ack'>): boolean {
    const flight = this.#flights.get(ack.id) ?? this.#overdue.get(ack.id) ?? this.#oneWay.get(ack.id);
    if (flight?.epoch.id !== ack.epoch) return true;
    const { epoch } = flight;
    this.#land(ack.id);
    this.#overdue.delete(ack.id);
    this.#lastAckAtMs = this.parts.monoMs();
    this.rate.arrive(flight, flight.bytes, this.#lastAckAtMs);
    this.#packer.delivered(epoch, flight.layouts);
    if (ack.waitMs) this.#backlogNotBeforeMs = Math.max(this.#backlogNotBeforeMs, this.#lastAckAtMs + ack.waitMs);
    if (!this.takeThrough(ack, epoch, flight.ackedWhenSent, [flight.range])) return false;
    const settled = this.#settled.get(epoch) ?? [];
    return through(settled) <= epoch.acked || [...this.#flights.values()].some((other) => other.epoch === epoch);
  }

  /** What any ack says, that of an `alive` too. False when it goes back on what had been acknowledged before its frame was sent. */
  takeThrough(ack: MessageOf<'ack'>, epoch: Epoch, ackedWhenSent: number, carried: Range[] = []): boolean {
    const { outbox, tally, monoMs } = this.parts;
    tally.acknowledged(ack);
    tally.live = { fromSeq: this.#liveFromSeq, atMs: monoMs() };
    if (ack.through < ackedWhenSent) return false;
    if (ack.through > epoch.acked) outbox.setAcked(epoch, ack.through);
    // Earlier one-way batches are now acknowledged, or were lost and go again.
    if (epoch === outbox.current) for (const id of this.#oneWay.keys()) if (id <= ack.id) this.#oneWay.delete(id);
    const settled = union(this.#settled.get(epoch) ?? [], epoch.acked > 0 ? [...carried, [1, epoch.acked]] : carried);
    if ((settled.at(-1)?.[1] ?? 0) === epoch.acked) this.#settled.delete(epoch);
    else this.#settled.set(epoch, settled);
    return true;
  }

  reject({ id, epoch, reason }: MessageOf<'nack'>): void {
    const flight = this.#flights.get(id) ?? this.#oneWay.get(id);
    if (flight?.epoch.id !== epoch) return;
    this.parts.log.warn(`The cloud cannot read records ${flight.range.join(' to ')} of epoch ${epoch}: ${reason}`);
    if (flight.isLoss) return;
    this.#land(id);
    this.parts.rejections.note(flight.epoch, flight.range, reason, this.parts.monoMs(), (seq) =>
      this.#packer.isUnreadable(flight.epoch, seq),
    );
  }

  /** Gives up on batches whose acks are late, which makes their records eligible again. */
  expire(): void {
    const nowMs = this.parts.monoMs();
    let isSilent = false;
    if (this.parts.rejections.expire(nowMs)) {
      this.#liveFromSeq = Math.max(this.#liveFromSeq, this.parts.outbox.newestCommitSeq);
      this.#urgent.rewind();
    }
    for (const [id, flight] of this.#flights) {
      if (nowMs < flight.deadlineMs) continue;
      this.#land(id);
      this.#overdue.set(id, flight);
      this.parts.tally.timedOut();
      this.#urgent.rewind();
      isSilent ||= this.#lastAckAtMs <= flight.sentAtMs;
    }
    if (isSilent) this.rate.timedOut();
    for (const id of this.#overdue.keys()) if (this.#overdue.size > MAX_OVERDUE) this.#overdue.delete(id);
  }

  #land(id: number): void {
    this.#bytesInFlight -= this.#flights.get(id)?.bytes ?? 0;
    this.#flights.delete(id);
    this.#oneWay.delete(id);
  }

  /** While the budget has no room, readings join the backlog, and only the blocks that hold events go. */
  #leaveReadings(): void {
    const { newestPressingSeq } = this.parts.outbox;
    this.#liveFromSeq = Number.POSITIVE_INFINITY;
    this.#liveWaitingSinceMs = null;
    if (newestPressingSeq !== this.#soughtSeq) this.#urgent.rewind(['running epoch']);
    this.#soughtSeq = newestPressingSeq;
  }

  #firstUnsent(epoch: Epoch, [first, upTo]: Range): Choice | null {
    const isRunning = epoch === this.parts.outbox.current;
    const last = isRunning ? Math.min(upTo, this.parts.pace.releasedSeq) : upTo;
    if (Math.max(first, epoch.acked + 1) > last) return null;
    const flying = [...this.parts.rejections.postponed(epoch)];
    for (const flight of this.#flights.values()) if (flight.epoch === epoch) flying.push(flight.range);
    if (isRunning) for (const flight of this.#oneWay.values()) flying.push(flight.range);
    const [range] = gaps(union(this.#settled.get(epoch) ?? [], flying), [Math.max(first, epoch.acked + 1), last]);
    return range ? { epoch, range } : null;
  }

  #mayOvertake(epoch: Epoch): boolean {
    return (this.#settled.get(epoch)?.length ?? 0) < MAX_HOLES;
  }

  #nextLive(nowMs: number): Choice | null {
    const { current, newestCommitSeq } = this.parts.outbox;
    if (nowMs - (this.#liveWaitingSinceMs ?? nowMs) > LIVE_PATIENCE_MS) {
      this.#liveFromSeq = this.#mayOvertake(current) ? newestCommitSeq : Number.POSITIVE_INFINITY;
      this.#liveWaitingSinceMs = null;
      this.#urgent.rewind(['running epoch']);
    }
    if (this.#liveFromSeq > newestCommitSeq && this.#mayOvertake(current)) this.#liveFromSeq = newestCommitSeq;
    const live = this.#firstUnsent(current, [this.#liveFromSeq, current.lastSeq]);
    this.#liveWaitingSinceMs = live ? (this.#liveWaitingSinceMs ?? nowMs) : null;
    return live;
  }

  #nextBacklog(): Choice | null {
    for (const epoch of this.parts.outbox.catalogue.epochs) {
      const choice = epoch.acked < epoch.lastSeq && this.greeting.isListed(epoch) && this.#firstUnsent(epoch, [1, epoch.lastSeq]);
      if (choice) return choice;
    }
    return null;
  }

  /** One of a steady series of small batches of readings, with nothing else outstanding. The next would show it if it were lost. */
  #mayBeOneWay({ range: [first, last], layouts }: Pick<PackedFrame, 'range' | 'layouts'>, bytes: number, nowMs: number): boolean {
    const { outbox, pace } = this.parts;
    const { current } = outbox;
    const sinceMs = nowMs - this.#sentAtMs;
    const mostMs = pace.isHolding ? MAX_IDLE_MS + TICKS_LATE_MS : ALIVE_EVERY_MS;
    if (sinceMs < ACK_EACH_WITHIN_MS || sinceMs > mostMs || bytes > MAX_ONE_WAY_BYTES) return false;
    const sentThrough = [...this.#oneWay.values()].at(-1)?.range[1] ?? current.acked;
    const isAll =
      first === sentThrough + 1 && last === pace.releasedSeq && outbox.catalogue.pending() === current.lastSeq - current.acked;
    return isAll && layouts.length === 0 && outbox.newestPressingSeq < first && !this.isWaitingForAck;
  }

  #send({ epoch, range }: Choice, wantedBytes: number, nowMs: number): number {
    const { outbox, rejections, tally, nextId, maxPayloadBytes, publish, quietFields } = this.parts;
    const id = nextId();
    const { frame, batch, ...packed } = rejections.isHopeless(epoch, range[0])
      ? this.#packer.packRejected(id, epoch, range[0])
      : this.#packer.pack(id, epoch, rejections.narrow(epoch, range), wantedBytes, maxPayloadBytes());
    if (packed.isLoss) this.parts.onLoss?.();
    const bytes = frame.length;
    const hasRoomForSign = batch && epoch === outbox.current && bytes + SIGN_OF_LIFE_BYTES <= maxPayloadBytes();
    const quiet = hasRoomForSign ? quietFields(this.#mayBeOneWay(packed, bytes, nowMs)) : null;
    this.#sentAtMs = nowMs;
    if (!quiet?.isOneWay) this.#bytesInFlight += bytes;
    const deadlineMs = nowMs + this.rate.timeoutMs(this.#bytesInFlight);
    (quiet?.isOneWay ? this.#oneWay : this.#flights).set(id, {
      ...packed,
      ...this.rate.depart(nowMs, this.#bytesInFlight),
      epoch,
      bytes,
      deadlineMs,
      ackedWhenSent: epoch.acked,
    });
    tally.sent();
    publish(batch && quiet ? encodeFrame({ ...batch, ...quiet }) : frame);
    return bytes;
  }
}
