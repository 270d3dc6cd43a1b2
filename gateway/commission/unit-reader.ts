// Reads a unit whose model is not known. Related models share registers, so each question goes on the wire once.

import { type Reply, type Request, readRequest, type Table, unitAnswered } from '../../shared/modbus/request.ts';
import { type Point, readLimitsOf, withSentinels } from '../../shared/profiles/points.ts';
import type { Profile, RatioRegister } from '../../shared/profiles/profile.ts';
import { hasValue, Quality } from '../../shared/records/quality.ts';
import { scaledValue } from '../../shared/records/values.ts';
import type { Access } from '../modbus/line.ts';
import type { Readable } from '../poll/device-reader.ts';
import { type Borrow, readOnce } from './bus-access.ts';

export interface ReadValue {
  /** Scaled, or NaN when it is not good. */
  value: number;
  quality: number;
}

export function readableOf(profile: Profile, unit: number, access: Access): Readable & Access {
  return {
    ...access,
    unit,
    pauseMs: Math.max(access.pauseMs, profile.meter.pause ?? 0),
    points: withSentinels(profile.points, profile.meter.not_available),
    limits: readLimitsOf(profile.meter),
  };
}

export class UnitReader {
  /** Whether any read was answered with data. */
  hasRegisters = false;
  readonly #registers = new Map<string, Buffer | null>();
  readonly #values = new Map<string, ReadValue>();
  #hasRefused = false;

  constructor(
    private readonly borrow: Borrow,
    /** A request that the unit answers. */
    private readonly answered: Request,
    private readonly access: Access,
  ) {}

  async registers({ table, address }: { table: Table; address: number }, count: number): Promise<Buffer | null> {
    const key = `${table} ${address} ${count}`;
    if (!this.#registers.has(key)) {
      const reply = await this.ask(readRequest(this.answered.unit, table, address, count));
      this.#registers.set(key, reply.quality === Quality.good ? reply.data : null);
    }
    return this.#registers.get(key) ?? null;
  }

  async ask(request: Request): Promise<Reply> {
    const once = async (): Promise<Reply> => {
      const reply = await this.borrow((line) => line.ask(request, this.access));
      if (!unitAnswered(reply)) await this.#getInStep();
      return reply;
    };
    let reply = await once();
    // A unit that refuses what it does not have has not ignored this request: the reply was lost.
    if (!unitAnswered(reply) && this.#hasRefused) reply = await once();
    this.#hasRefused ||= reply.quality === Quality.exception;
    this.hasRegisters ||= reply.quality === Quality.good;
    return reply;
  }

  async values(profile: Profile, points: Point[]): Promise<ReadValue[]> {
    const keyOf = (point: Point): string => JSON.stringify({ ...point, name: '' });
    const unread = points.filter((point) => !this.#values.has(keyOf(point)));
    if (unread.length > 0) {
      const device = readableOf({ ...profile, points: unread }, this.answered.unit, this.access);
      const { values, qualities, answered } = await readOnce(this.borrow, device);
      if (!answered) await this.#getInStep();
      unread.forEach((point, index) => {
        const quality = qualities?.[index] ?? Quality.good;
        this.hasRegisters ||= hasValue(quality);
        const value = quality === Quality.good ? scaledValue(values[index] as number, point) : Number.NaN;
        this.#values.set(keyOf(point), { value, quality });
      });
    }
    return points.map((point) => this.#values.get(keyOf(point)) as ReadValue);
  }

  async ratio(register: RatioRegister | null): Promise<number | null> {
    const data = register && (await this.registers(register, 1));
    return (data && scaledValue(data.readUInt16BE(), { type: 'u16', scale: register.scale })) || null;
  }

  /** After a silence the next request would wait behind a fence, which a unit that ignores unknown addresses ignores too. */
  async #getInStep(): Promise<void> {
    await this.borrow((line) => line.ask(this.answered, this.access));
  }
}
