import { UsageError } from '../../shared/errors.ts';
import { pack, packText } from '../../shared/modbus/encodings.ts';
import { bitsOf, integerRange, writeRegisters } from '../../shared/modbus/registers.ts';
import { Exception, holdsBits, type Table } from '../../shared/modbus/request.ts';
import { type Point, readLimitsOf, spanOf } from '../../shared/profiles/points.ts';
import type { Profile } from '../../shared/profiles/profile.ts';
import { rawNumber } from '../../shared/profiles/transform.ts';
import { Feeder, VARIABLES } from './electrical.ts';
import { SimulatedUnit } from './unit.ts';

const DIRECT_AMPERES = 40;
const SECONDARY_AMPERES = 5;
/** What a point with a name of its own shows, by its unit. */
const VARIABLE_OF_UNIT: Record<string, string> = {
  V: 'VRMS_R',
  A: 'IRMS_R',
  W: 'P_TOTAL',
  var: 'Q_TOTAL',
  Hz: 'FREQ',
  kWh: 'E_IMPORT',
};
/** What a point shows that the feeder has no value for, by its unit. */
const STEADY_VALUE_OF_UNIT: Record<string, number> = { '°C': 25, '%': 50, rpm: 1500, bar: 4, 'm3/h': 36, 'm/s': 1.2 };

interface Channel {
  point: Point;
  start: number;
  end: number;
  /** A position in VARIABLES, or -1. */
  variable: number;
  range: [number, number] | null;
  override: number | null;
}

/** A unit that shows a feeder through a profile's registers, and keeps to that profile's limits. */
export class SimulatedMeter extends SimulatedUnit {
  readonly #feeder: Feeder;
  readonly #channels: Channel[];

  constructor(
    id: number,
    readonly profile: Profile,
    random: () => number,
    private readonly nowMs: () => number,
  ) {
    super(id, random);
    const { points, identify, ratioRegisters } = profile;
    this.wide = profile.meter.wide_registers ?? [];
    const phases = points.some(({ name }) => name === 'VRMS_S') ? 3 : 1;
    this.#feeder = new Feeder(random, phases, points.some(({ ct }) => ct) ? SECONDARY_AMPERES : DIRECT_AMPERES);
    this.#channels = points.map((point) => ({
      point,
      ...spanOf(point),
      variable: VARIABLES.indexOf(VARIABLES.includes(point.name) ? point.name : (VARIABLE_OF_UNIT[point.unit] ?? '')),
      range: (integerRange(point.wireType)?.map(Number) as [number, number] | undefined) ?? null,
      override: null,
    }));
    for (const point of points) if (point.isText) this.#setText(point, `SIM${id}`);
    if (identify && 'text' in identify) this.#setText(identify, identify.text[0] as string);
    for (const register of [ratioRegisters.ct, ratioRegisters.vt]) {
      if (register) this.set(register.table, register.address, Math.round(1 / register.scale));
    }
    this.beforeRead = (table, address, count) => this.#refresh(table, address, count);
  }

  /** Fixes a variable at a value, in its unit and before any CT ratio. NaN shows as "not available"; null lets it run free again. */
  override(variable: string, value: number | null): void {
    const channel = this.#channels.find(({ point }) => point.name === variable);
    if (!channel) throw new UsageError(`${this.profile.name} has no variable "${variable}"`);
    channel.override = value;
    if (VARIABLES.includes(variable)) this.#feeder.fixed[channel.variable] = value ?? Number.NaN;
  }

  #setText(
    { table, address, registers, order }: Pick<Point, 'table' | 'address' | 'registers'> & Partial<Point>,
    text: string,
  ): void {
    this.setWords(table, address, packText(text, registers, order));
  }

  #refresh(table: Table, address: number, count: number): number | undefined {
    const { identify, ratioRegisters, meter } = this.profile;
    if (identify?.table === table && identify.address === address) {
      if ('text' in identify) return undefined;
      // A model code may share its address with a measurement, and shows only when it is read alone.
      if (count === 1) return void this.set(table, address, identify.codes[0] as number);
    }
    if ([ratioRegisters.ct, ratioRegisters.vt].some((register) => register?.table === table && register.address === address))
      return undefined;
    const { maxRegisters, evenOnly } = readLimitsOf(meter);
    if (!holdsBits(table) && count > maxRegisters) return Exception.illegalValue;
    if (!holdsBits(table) && evenOnly && (address % 2 === 1 || count % 2 === 1)) return Exception.illegalAddress;
    this.#feeder.step(this.nowMs());
    let exception: number | undefined = Exception.illegalAddress;
    for (const channel of this.#channels) {
      if (channel.point.table !== table || channel.end <= address || channel.start >= address + count) continue;
      exception = undefined;
      const value = channel.override ?? this.#feeder.values[channel.variable] ?? STEADY_VALUE_OF_UNIT[channel.point.unit];
      if (value !== undefined) this.#show(channel, value);
    }
    return exception;
  }

  #show({ point, range }: Channel, value: number): void {
    const { table, address, addresses, wireType, encoding, order, bits } = point;
    let raw: number | bigint = rawNumber(point, value);
    // Even units show the folded form, so that both forms occur.
    if (point.folded && this.id % 2 === 0) raw = Math.sign(raw) * 2 - raw;
    if (bits) {
      const mask = (2 ** (bits[1] - bits[0] + 1) - 1) << bits[0];
      raw = (this.get(table, address, wireType, order) & ~mask) | ((Math.round(raw) << bits[0]) & mask);
    } else if (encoding && !Number.isNaN(value)) raw = pack(encoding, raw, bitsOf(wireType));
    else if (range && Number.isNaN(value)) {
      const sentinel = point.notAvailable[0] ?? this.profile.meter.not_available?.[0] ?? 'max';
      raw = typeof sentinel === 'number' ? sentinel : (integerRange(wireType)?.[sentinel === 'min' ? 0 : 1] as bigint);
    } else if (range) raw = Math.min(Math.max(Math.round(raw), range[0]), range[1]);
    if (!addresses) this.set(table, address, raw, wireType, order);
    else {
      const words = Buffer.alloc(2 * addresses.length);
      writeRegisters(words, 0, wireType, order, raw);
      for (const [word, at] of addresses.entries()) this.set(table, at, words.readUInt16BE(2 * word));
    }
  }
}
