import { Quality } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import type { Timers } from '../clock/timers.ts';
import type { Device } from '../config/site.ts';
import type { Line } from '../modbus/line.ts';
import { Exception, type Reply, unitAnswered } from '../modbus/request.ts';
import type { Transport } from '../modbus/transport.ts';
import { CounterWatch } from './counter-watch.ts';
import { type PlannedRead, Planner, type Span } from './planner.ts';
import { PointDecoder } from './point-decoder.ts';

export interface DeviceReading extends Values {
  /** When the last values came, or else when the attempt ended. */
  monoMs: number;
  /** Whether the unit said anything that could be trusted, even if only an exception. */
  answered: boolean;
  /** The last thing that went wrong. */
  error: string | null;
}

/** What a reader needs of a device. */
export type Readable = Pick<Device, 'unit' | 'points' | 'limits' | 'timeoutMs' | 'pauseMs'>;

const MAX_REFUSAL_WAIT_MS = 30_000;

/** Reads all points of one device, one reading at a time, and keeps what it learns about the device between readings. */
export class DeviceReader {
  readonly #planner: Planner;
  readonly #decoders: PointDecoder[];
  readonly #noValues: number[];
  /** Spans that the meter says it does not have. The longer that lasts, the more seldom they are asked for. */
  readonly #refused = new Map<number, { sinceMs: number; retryAtMs: number; detail: string }>();
  #plan: PlannedRead[];
  #answeredBefore = false;
  /** Moves on when a reading gets no answer, so that one range which is never answered cannot hide the others. */
  #firstRead = 0;

  #line!: Line;
  #done!: (reading: DeviceReading) => void;
  #reading!: DeviceReading;
  #position = 0;
  /** Halves of refused reads, the next one last. */
  readonly #halves: PlannedRead[] = [];
  #current!: PlannedRead;
  #wasSplit = false;
  #allAnswered = true;
  #failedInARow = 0;
  #givenUpWith: number | null = null;

  constructor(
    private readonly device: Readable,
    transport: Transport,
    private readonly timers: Pick<Timers, 'nowMs'>,
    counters = device.points.map((point) => (point.counter ? new CounterWatch() : null)),
  ) {
    this.#planner = new Planner(device, transport);
    this.#plan = this.#planner.plan();
    this.#decoders = device.points.map((point, position) => new PointDecoder(point, counters[position] ?? null));
    this.#noValues = device.points.map(() => Number.NaN);
  }

  /** `done` may be called before this returns. */
  read(line: Line, done: (reading: DeviceReading) => void): void {
    this.#line = line;
    this.#done = done;
    this.#reading = { values: this.#noValues.slice(), qualities: null, monoMs: 0, answered: false, error: null };
    this.#position = this.#failedInARow = 0;
    this.#wasSplit = false;
    this.#allAnswered = true;
    this.#givenUpWith = null;
    this.#next();
  }

  /** A reading in which every point has this quality and no value. */
  blank(quality: number): Values {
    return { values: this.#noValues.slice(), qualities: new Uint8Array(this.#noValues.length).fill(quality) };
  }

  #next(): void {
    const plan = this.#plan;
    while (this.#halves.length > 0 || this.#position < plan.length) {
      const read = this.#halves.pop() ?? (plan[(this.#firstRead + this.#position++) % plan.length] as PlannedRead);
      const refusal = read.first === read.last ? this.#refused.get(read.first) : undefined;
      if (this.#givenUpWith !== null) this.#markFailed(read, this.#givenUpWith);
      else if (refusal && this.#refused.size < this.#planner.spans.length && this.timers.nowMs() < refusal.retryAtMs) {
        this.#markFailed(read, Quality.exception);
        this.#reading.error = refusal.detail;
      } else {
        this.#current = read;
        this.#line.request(read.request, this.device, this.#onReply);
        return;
      }
    }
    this.#finish();
  }

  readonly #onReply = (reply: Reply): void => {
    const reading = this.#reading;
    if (unitAnswered(reply)) {
      reading.answered = true;
      this.#failedInARow = 0;
    } else {
      this.#allAnswered = false;
      // One lost reply does not spoil the other requests, but a dead unit must not cost a timeout for each of them.
      const seemsAlive = (reading.answered || this.#answeredBefore) && ++this.#failedInARow < 2;
      if (!seemsAlive || reply.quality === Quality.disconnected) this.#givenUpWith = reply.quality;
    }
    if (reply.quality === Quality.good) this.#decode(this.#current, reply.data);
    else this.#onFailure(this.#current, reply);
    this.#next();
  };

  #decode({ request, first, last }: PlannedRead, data: Buffer): void {
    const reading = this.#reading;
    reading.monoMs = this.timers.nowMs();
    for (let span = first; span <= last; span++) {
      if (this.#refused.size > 0 && this.#refused.delete(span)) this.#planner.reconsider(span);
      for (const position of (this.#planner.spans[span] as Span).points) {
        const decoder = this.#decoders[position] as PointDecoder;
        const quality = decoder.decode(data, request.address, reading.monoMs);
        reading.values[position] = decoder.value;
        if (quality !== Quality.good) this.#setQuality(position, quality);
      }
    }
  }

  #onFailure(read: PlannedRead, { quality, exception, detail }: Reply): void {
    // Exception 3 is how many meters refuse a read that is too long.
    const refused = exception === Exception.illegalAddress || exception === Exception.illegalValue;
    const halves = refused ? this.#planner.split(read) : null;
    if (halves) {
      this.#halves.push(halves[1], halves[0]);
      this.#wasSplit = true;
      return;
    }
    const { table } = this.#planner.spans[read.first] as Span;
    const error = quality === Quality.disconnected ? detail : `${table} ${read.request.address}: ${detail}`;
    this.#reading.error = error;
    this.#markFailed(read, quality);
    if (!refused) return;
    const nowMs = this.timers.nowMs();
    const sinceMs = this.#refused.get(read.first)?.sinceMs ?? nowMs;
    this.#refused.set(read.first, {
      sinceMs,
      retryAtMs: nowMs + Math.min(MAX_REFUSAL_WAIT_MS, (nowMs - sinceMs) / 2),
      detail: error,
    });
  }

  #markFailed({ first, last }: PlannedRead, quality: number): void {
    for (let span = first; span <= last; span++) {
      for (const position of (this.#planner.spans[span] as Span).points) this.#setQuality(position, quality);
    }
  }

  #setQuality(position: number, quality: number): void {
    this.#reading.qualities ??= new Uint8Array(this.#noValues.length);
    this.#reading.qualities[position] = quality;
  }

  #finish(): void {
    const reading = this.#reading;
    reading.monoMs ||= this.timers.nowMs();
    this.#answeredBefore = reading.answered;
    if (!reading.answered) this.#firstRead = (this.#firstRead + 1) % this.#plan.length;
    else if (this.#allAnswered) this.#firstRead = 0;
    if (this.#wasSplit || (this.#allAnswered && this.#planner.tryJoining())) this.#plan = this.#planner.plan();
    this.#done(reading);
  }
}
