// Reads some of a SunSpec device's points, model by model, and only from a map that the unit has just confirmed.
import { messageOf } from '../../shared/errors.ts';
import { failure, type Reply, type Request, readRequest, unitAnswered } from '../../shared/modbus/request.ts';
import type { Transport } from '../../shared/modbus/transport.ts';
import { Quality } from '../../shared/records/quality.ts';
import type { Values } from '../../shared/records/record.ts';
import { NEVER, type Timers } from '../clock/timers.ts';
import type { Line } from '../modbus/line.ts';
import { CounterWatch } from '../poll/counter-watch.ts';
import { DeviceReader, type DeviceReading, type Readable } from '../poll/device-reader.ts';
import type { Reader } from '../poll/reader.ts';
import { type Block, blocksOf, type Decoded } from './blocks.ts';
import { type Ask, isRefusal, NO_MARKER } from './chain.ts';
import type { UnitMap } from './map.ts';
import { MOVED, planReads, readModel } from './read-model.ts';
import { isImplemented, textIn } from './survey.ts';
import type { SunSpecUnit } from './unit.ts';

/** How often a model from which nothing is recorded is looked at for new points. */
const LOOK_EVERY_MS = 10_000;
/** A unit that was away for this many polls may have been replaced. */
const SILENCES_BEFORE_DOUBT = 2;

export class SunSpecReader implements Reader {
  /** The positions of the device's own points, which have fixed addresses. */
  readonly #ownPositions: number[];
  readonly #ownReader: DeviceReader | null;
  #blocksFor: UnitMap | null = null;
  #blocks: Block[] = [];
  #lookedAtMs = -NEVER;
  #silences = 0;

  constructor(
    private readonly unit: SunSpecUnit,
    private readonly ownNames: Set<string>,
    private readonly device: Readable,
    transport: Transport,
    private readonly timers: Pick<Timers, 'nowMs'>,
    private readonly counters = device.points.map((point) => (point.counter ? new CounterWatch() : null)),
  ) {
    this.#ownPositions = device.points.flatMap(({ name }, position) => (ownNames.has(name) ? position : []));
    const own = <T>(all: T[]): T[] => this.#ownPositions.map((position) => all[position] as T);
    const points = own(device.points);
    this.#ownReader = points.length > 0 ? new DeviceReader({ ...device, points }, transport, timers, own(counters)) : null;
  }

  get requests(): Request[] {
    const { unit, limits } = this.device;
    const ranges = this.#currentBlocks().flatMap(({ model, points, recorded }) => {
      const { values, around } = planReads(model, points, limits.maxRegisters);
      return recorded.length > 0 ? [...around, ...values, ...around] : [];
    });
    return [
      ...ranges.map(([start, end]) => readRequest(unit, 'holding', start, end - start)),
      ...(this.#ownReader?.requests ?? []),
    ];
  }

  blank(quality: number): Values & { qualities: Uint8Array } {
    const { points } = this.device;
    return { values: points.map(() => Number.NaN), qualities: new Uint8Array(points.length).fill(quality) };
  }

  read(line: Line, done: (reading: DeviceReading) => void): void {
    void this.#read(line)
      // The bus waits for `done`.
      .catch((error) => this.#failed(failure(Quality.bad_reply, messageOf(error), true)))
      .then((reading) => {
        this.#silences = reading.answered ? 0 : this.#silences + 1;
        if (this.#silences >= SILENCES_BEFORE_DOUBT) this.unit.doubt();
        done(reading);
      });
  }

  #currentBlocks(): Block[] {
    const { map } = this.unit;
    if (map && map !== this.#blocksFor) this.#blocks = blocksOf(map, this.device.points, this.counters, this.ownNames);
    this.#blocksFor = map;
    return this.#blocks;
  }

  #failed(reply: Reply): DeviceReading {
    const answered = unitAnswered(reply) || reply === NO_MARKER || reply === MOVED;
    return { ...this.blank(reply.quality), monoMs: this.timers.nowMs(), answered, error: reply.detail };
  }

  async #read(line: Line): Promise<DeviceReading> {
    const { unit, device } = this;
    const ask: Ask = (address, count) => line.ask(readRequest(device.unit, 'holding', address, count), device);
    for (let attempt = 0; attempt < 2; attempt++) {
      const fault = await unit.verify(ask, device.limits.maxRegisters, this.timers.nowMs());
      if (fault) return this.#failed(fault);
      const replies = await this.#readBlocks(ask);
      if (replies) return this.#withOwnPoints(line, this.#decode(replies));
      unit.doubt();
    }
    return this.#failed(MOVED);
  }

  /** Null if anything suggests that the map has changed: a model that still looks right may then be another meter's. */
  async #readBlocks(ask: Ask): Promise<Map<Block, Reply> | null> {
    const { limit } = this.unit;
    const nowMs = this.timers.nowMs();
    const isTimeToLook = nowMs - this.#lookedAtMs >= LOOK_EVERY_MS;
    if (isTimeToLook) this.#lookedAtMs = nowMs;
    const replies = new Map<Block, Reply>();
    let silence: Reply | null = null;
    for (const block of this.#currentBlocks()) {
      if (block.recorded.length === 0 && (!isTimeToLook || block.wasRefused)) continue;
      let reply: Reply = silence ?? (await readModel(ask, block.model, block.points, limit));
      if (block.owner && reply.quality === Quality.good) {
        const { model, serial } = block.owner;
        const common = await readModel(ask, model, [serial], limit);
        if (common.quality !== Quality.good) reply = common;
        else if (textIn(common.data, model.address, serial) !== model.serial) reply = MOVED;
      }
      const isNewlyRefused = isRefusal(reply) && !block.wasRefused;
      block.wasRefused = isRefusal(reply);
      if (reply === MOVED || isNewlyRefused) return null;
      // A dead unit must not cost a timeout for each model.
      if (reply.quality === Quality.disconnected || (reply.quality === Quality.timeout && replies.size === 0)) silence = reply;
      replies.set(block, reply);
    }
    return replies;
  }

  #decode(replies: Map<Block, Reply>): DeviceReading {
    const monoMs = this.timers.nowMs();
    const answered = replies.size === 0 || [...replies.values()].some(unitAnswered);
    const reading = { ...this.blank(Quality.not_available), monoMs, answered, error: null as string | null, texts: new Map() };
    const gains = new Map<Block, string[]>();
    for (const [block, { quality, data, detail }] of replies) {
      const { model, recorded, awaited } = block;
      const isGood = quality === Quality.good;
      if (!isGood && recorded.length > 0) reading.error = `SunSpec model ${model.id}: ${detail}`;
      for (const { position, decode } of recorded) {
        const result: Decoded = isGood ? decode(data, monoMs) : { quality };
        reading.qualities[position] = result.quality;
        reading.values[position] = result.value ?? Number.NaN;
        if (result.text) reading.texts.set(position, result.text);
      }
      const shown = isGood ? awaited.filter((decoder) => isImplemented(data, model.address, decoder)) : [];
      if (shown.length > 0)
        gains.set(
          block,
          shown.map(({ point }) => point.name),
        );
    }
    for (const [{ model }, names] of gains) this.unit.gain(model, names);
    return reading;
  }

  async #withOwnPoints(line: Line, reading: DeviceReading): Promise<DeviceReading> {
    const reader = this.#ownReader;
    if (reader) {
      const own = await new Promise<DeviceReading>((resolve) => reader.read(line, resolve));
      this.#ownPositions.forEach((position, index) => {
        reading.values[position] = own.values[index] as number;
        (reading.qualities as Uint8Array)[position] = own.qualities?.[index] ?? Quality.good;
        if (own.texts?.has(index)) reading.texts?.set(position, own.texts.get(index) as string);
      });
      reading.error ??= own.error;
      if (this.#ownPositions.length === reading.values.length) reading.answered = own.answered;
    }
    return reading.qualities?.every((quality) => quality === Quality.good) ? { ...reading, qualities: null } : reading;
  }
}
