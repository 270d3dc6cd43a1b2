import { unpackText } from '../../shared/modbus/encodings.ts';
import { Exception, type Reply, type Request, unitAnswered } from '../../shared/modbus/request.ts';
import type { Transport } from '../../shared/modbus/transport.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { Quality } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Timers } from '../clock/timers.ts';
import type { Line } from '../modbus/line.ts';
import { CounterWatch } from './counter-watch.ts';
import { type PlannedRead, Planner, type Span } from './planner.ts';
import { PointDecoder } from './point-decoder.ts';
import { needsSeveralRequests, WordsApart } from './words-apart.ts';

export interface DeviceReading extends Values {
  /** When the last values came, or else when the attempt ended. */
  monoMs: number;
  /** Whether the unit said anything that could be trusted, even if only an exception. */
  answered: boolean;
  /** The last thing that went wrong. */
  error: string | null;
  /** The texts that were read, by the position of their points. */
  texts?: Map<number, string>;
}

/** A point that is read word by word. */
interface PointApart {
  position: number;
  words: WordsApart;
  decoder: PointDecoder;
}

/** What a reader needs of a device. */
export type Readable = Pick<Device, 'unit' | 'points' | 'limits' | 'timeoutMs' | 'pauseMs'>;

const MAX_REFUSAL_WAIT_MS = 30_000;

/** Reads all points of one device, one reading at a time, and keeps what it learns about the device between readings. */
export class DeviceReader {
  #planner!: Planner;
  /** Null for text. */
  readonly #decoders: (PointDecoder | null)[];
  readonly #apart: PointApart[] = [];
  readonly #noValues: number[];
  /** Spans that the meter says it does not have. The longer that lasts, the more seldom they are asked for. */
  readonly #refused = new Map<number, { sinceMs: number; retryAtMs: number; detail: string }>();
  #plan!: PlannedRead[];
  /** How many points the plan leaves to be read word by word. */
  #plannedApart = 0;
  #answeredBefore = false;
  /** Moves on when a reading gets no answer, so that one range which is never answered cannot hide the others. */
  #firstRead = 0;

  #line!: Line;
  #done!: (reading: DeviceReading) => void;
  #reading!: DeviceReading;
  #position = 0;
  #apartPosition = 0;
  /** Halves of refused reads, the next one last. */
  readonly #halves: PlannedRead[] = [];
  #current!: PlannedRead;
  #wasSplit = false;
  #allAnswered = true;
  #failedInARow = 0;
  #givenUpWith: number | null = null;

  constructor(
    private readonly device: Readable,
    private readonly transport: Transport,
    private readonly timers: Pick<Timers, 'nowMs'>,
    private readonly counters = device.points.map((point) => (point.counter ? new CounterWatch() : null)),
  ) {
    for (const [position, point] of device.points.entries())
      if (needsSeveralRequests(point, device.limits)) this.#readApart(position);
    this.#planAnew();
    this.#decoders = device.points.map((point, position) =>
      point.isText ? null : new PointDecoder(point, counters[position] ?? null),
    );
    this.#noValues = device.points.map(() => Number.NaN);
  }

  /** `done` may be called before this returns. */
  read(line: Line, done: (reading: DeviceReading) => void): void {
    this.#line = line;
    this.#done = done;
    this.#reading = { values: this.#noValues.slice(), qualities: null, monoMs: 0, answered: false, error: null };
    this.#position = this.#apartPosition = this.#failedInARow = 0;
    this.#wasSplit = false;
    this.#allAnswered = true;
    this.#givenUpWith = null;
    this.#next();
  }

  /** A reading in which every point has this quality and no value. */
  blank(quality: number): Values {
    return { values: this.#noValues.slice(), qualities: new Uint8Array(this.#noValues.length).fill(quality) };
  }

  /** The requests of one reading, as things stand. */
  get requests(): Request[] {
    return [...this.#plan, ...this.#apart.flatMap(({ words }) => words.steps)].map(({ request }) => request);
  }

  #readApart(position: number): void {
    const point = this.device.points[position] as Point;
    const decoder = new PointDecoder({ ...point, address: 0, addresses: null }, this.counters[position] ?? null);
    this.#apart.push({ position, words: new WordsApart(point, this.device.unit, this.device.limits), decoder });
  }

  #planAnew(): void {
    const leftOut = this.#apart.map(({ position }) => position);
    this.#planner = new Planner(this.device, this.transport, leftOut);
    this.#plan = this.#planner.plan();
    this.#refused.clear();
    this.#plannedApart = leftOut.length;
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
    while (this.#apartPosition < this.#apart.length) {
      const { position, words } = this.#apart[this.#apartPosition++] as PointApart;
      if (this.#givenUpWith === null) {
        words.restart();
        this.#line.request(words.request, this.device, this.#onWord);
        return;
      }
      this.#setQuality(position, this.#givenUpWith);
    }
    this.#finish();
  }

  readonly #onReply = (reply: Reply): void => {
    this.#noteReply(reply);
    if (reply.quality === Quality.good) this.#decode(this.#current, reply.data);
    else this.#onFailure(this.#current, reply);
    this.#next();
  };

  readonly #onWord = (reply: Reply): void => {
    this.#noteReply(reply);
    const { position, words, decoder } = this.#apart[this.#apartPosition - 1] as PointApart;
    const outcome = reply.quality === Quality.good ? words.take(reply.data) : 'failed';
    if (outcome === 'more') {
      this.#line.request(words.request, this.device, this.#onWord);
      return;
    }
    const reading = this.#reading;
    let quality = outcome === 'failed' ? reply.quality : Quality.bad_reply;
    if (outcome === 'whole') {
      reading.monoMs = this.timers.nowMs();
      quality = decoder.decode(words.data, 0, reading.monoMs);
      reading.values[position] = decoder.value;
    } else
      reading.error = `${decoder.point.name}: ${outcome === 'failed' ? reply.detail : 'its words kept changing while they were read'}`;
    if (quality !== Quality.good) this.#setQuality(position, quality);
    this.#next();
  };

  #noteReply(reply: Reply): void {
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
  }

  #decode({ request, first, last }: PlannedRead, data: Buffer): void {
    const reading = this.#reading;
    reading.monoMs = this.timers.nowMs();
    for (let span = first; span <= last; span++) {
      if (this.#refused.size > 0 && this.#refused.delete(span)) this.#planner.reconsider(span);
      const { points, start, wide } = this.#planner.spans[span] as Span;
      // Decoders count two bytes for each address, so where there are four the data is said to begin that much earlier.
      const dataAddress = wide ? 2 * request.address - start : request.address;
      for (const position of points) {
        const decoder = this.#decoders[position];
        if (!decoder) {
          this.#decodeText(position, data, dataAddress);
          continue;
        }
        const quality = decoder.decode(data, dataAddress, reading.monoMs);
        reading.values[position] = decoder.value;
        if (quality !== Quality.good) this.#setQuality(position, quality);
      }
    }
  }

  #decodeText(position: number, data: Buffer, start: number): void {
    const { address, registers, order } = this.device.points[position] as Point;
    const text = unpackText(data.subarray(2 * (address - start), 2 * (address - start + registers)), order);
    this.#reading.texts ??= new Map();
    // A device that is starting up shows only padding.
    if (text === '') this.#setQuality(position, Quality.not_available);
    else this.#reading.texts.set(position, text);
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
    const { table, points } = this.#planner.spans[read.first] as Span;
    // What lies between the words of a point may be what the meter refuses.
    const apart = refused ? points.filter((position) => this.device.points[position]?.addresses) : [];
    if (apart.length === points.length) {
      for (const position of apart) this.#readApart(position);
      return;
    }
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
    if (!reading.answered) this.#firstRead = (this.#firstRead + 1) % Math.max(1, this.#plan.length);
    else if (this.#allAnswered) this.#firstRead = 0;
    if (this.#apart.length > this.#plannedApart) this.#planAnew();
    else if (this.#wasSplit || (this.#allAnswered && this.#planner.tryJoining())) this.#plan = this.#planner.plan();
    this.#done(reading);
  }
}
