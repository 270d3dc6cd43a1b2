// Which profile fits a unit: by the model register where there is one, and by whether its values make electrical sense.
import { Quality } from '../../shared/records/quality.ts';
import { scaledValue } from '../../shared/records/values.ts';
import type { Access } from '../modbus/line.ts';
import { readRequest } from '../modbus/request.ts';
import type { Readable } from '../poll/device-reader.ts';
import { type Point, readLimitsOf, withSentinels } from '../profiles/points.ts';
import type { Identification, Profile, RatioRegister } from '../profiles/profile.ts';
import { type Borrow, readOnce } from './bus-access.ts';

export interface Identity {
  /** The profiles that fit equally well; none when the unit is unknown. */
  profiles: string[];
  basis: 'model register' | 'plausible values' | null;
  volts: number | null;
  /** What a meter that leaves the ratios to its reader was told they are. */
  ct_ratio: number | null;
  vt_ratio: number | null;
}

const MAINS = { VRMS_R: [40, 250_000], FREQ: [45, 65] } as const;

export function readableOf(profile: Profile, unit: number, access: Access): Readable & Access {
  return {
    ...access,
    unit,
    points: withSentinels(profile.points, profile.meter.not_available),
    limits: readLimitsOf(profile.meter),
  };
}

class UnitReader {
  // Related models share registers, so each question goes on the wire once.
  readonly #registers = new Map<string, Buffer | null>();
  readonly #values = new Map<string, number>();

  constructor(
    private readonly borrow: Borrow,
    private readonly unit: number,
    private readonly access: Access,
  ) {}

  async registers({ table, address }: Identification | RatioRegister, count: number): Promise<Buffer | null> {
    const key = `${table} ${address} ${count}`;
    if (!this.#registers.has(key)) {
      const reply = await this.borrow((line) => line.ask(readRequest(this.unit, table, address, count), this.access));
      this.#registers.set(key, reply.quality === Quality.good ? reply.data : null);
    }
    return this.#registers.get(key) ?? null;
  }

  async isNamedBy({ identify }: Profile): Promise<boolean> {
    if (!identify) return false;
    const data = await this.registers(identify, 'text' in identify ? identify.registers : 1);
    if (!data) return false;
    if ('codes' in identify) return identify.codes.includes(data.readUInt16BE());
    return identify.text.some((text) => data.toString('latin1').toLowerCase().includes(text.toLowerCase()));
  }

  /** Scaled values, NaN where one is not good. */
  async values(profile: Profile, points: Point[]): Promise<number[]> {
    const keyOf = ({ table, address, wireType, order, scale }: Point): string => [table, address, wireType, order, scale].join();
    const unread = points.filter((point) => !this.#values.has(keyOf(point)));
    if (unread.length > 0) {
      const { values, qualities } = await readOnce(
        this.borrow,
        readableOf({ ...profile, points: unread }, this.unit, this.access),
      );
      unread.forEach((point, index) => {
        this.#values.set(keyOf(point), qualities?.[index] ? Number.NaN : scaledValue(values[index] as number, point));
      });
    }
    return points.map((point) => this.#values.get(keyOf(point)) as number);
  }

  /** The voltage, if it and the frequency are those of a mains supply. */
  async mainsVolts(profile: Profile): Promise<number | null> {
    const found: number[] = [];
    for (const [name, [least, most]] of Object.entries(MAINS)) {
      const [value = Number.NaN] = await this.values(
        profile,
        profile.points.filter((point) => point.name === name),
      );
      if (!(value >= least && value <= most)) return null;
      found.push(value);
    }
    return found[0] ?? null;
  }

  async ratio(register: RatioRegister | null): Promise<number | null> {
    const data = register && (await this.registers(register, 1));
    return (data && scaledValue(data.readUInt16BE(), { type: 'u16', scale: register.scale })) || null;
  }
}

interface Fit {
  profile: Profile;
  named: boolean;
  volts: number | null;
  score: number;
}

async function bestFits(reader: UnitReader, profiles: Profile[]): Promise<Fit[]> {
  const fits: Fit[] = [];
  for (const profile of profiles) {
    if (!(await reader.isNamedBy(profile))) continue;
    const fit = { profile, named: true, volts: await reader.mainsVolts(profile), score: 0 };
    if (fit.volts !== null) return [fit];
    // Without values to back it up, a matching code may be chance; it counts only if nothing else fits.
    fits.push(fit);
  }
  for (const profile of profiles) {
    const volts = await reader.mainsVolts(profile);
    if (volts === null) continue;
    const values = await reader.values(profile, profile.points);
    // Unused addresses often read as 0, and a model that has a model register should have matched it.
    const score = values.filter((value) => value !== 0 && !Number.isNaN(value)).length - (profile.identify ? 0.5 : 0);
    fits.push({ profile, named: false, volts, score });
  }
  const best = Math.max(...fits.map(({ score }) => score));
  return fits.filter(({ score }) => score === best);
}

export async function identifyUnit(borrow: Borrow, unit: number, access: Access, profiles: Profile[]): Promise<Identity> {
  const reader = new UnitReader(borrow, unit, access);
  const fits = await bestFits(reader, profiles);
  const [first] = fits;
  return {
    profiles: fits.map(({ profile }) => profile.name),
    basis: first ? (first.named ? 'model register' : 'plausible values') : null,
    volts: first?.volts ?? null,
    ct_ratio: await reader.ratio(first?.profile.ratioRegisters.ct ?? null),
    vt_ratio: await reader.ratio(first?.profile.ratioRegisters.vt ?? null),
  };
}
