import * as z from 'zod';
import { Quality } from '../../shared/records/quality.ts';
import { lineSettingsSchema } from '../config/buses.ts';
import { readRequest, TABLES, unitAnswered } from '../modbus/request.ts';
import type { LineSettings } from '../modbus/transport.ts';
import { addressSchema, timeoutSchema, unitSchema } from '../profiles/points.ts';
import { builtInProfileNames, loadProfile } from '../profiles/profile.ts';
import { borrowerOf, busNamed, type CommissionContext, parseParams } from './bus-access.ts';
import { type Identity, identifyUnit } from './identify.ts';

export interface FoundUnit extends Identity {
  unit: number;
  /** Null on a network bus. */
  settings: LineSettings | null;
}

export interface ScanResult {
  found: FoundUnit[];
  /** Units for which something came back that was no valid reply. */
  garbled: number[];
  /** Bytes that belonged to no request in time: a slow unit, wrong settings or another master. */
  stray_bytes: number;
}

export interface ScanProgress {
  done: number;
  total: number;
  found: number[];
}

const MAX_SETTINGS = 64;
/** Some meters ignore a request that follows their last reply closely. */
const IDENTIFY_PAUSE_MS = 100;

const paramsSchema = z.object({
  bus: z.string(),
  units: z.array(unitSchema).min(1).max(256),
  /** The bus's own when left out. */
  sweep: z.array(lineSettingsSchema).min(1).max(MAX_SETTINGS).optional(),
  table: z.enum(TABLES).default('holding'),
  address: addressSchema.refine((address) => address < 0xffff, 'must be below 65535').default(0),
  timeout: timeoutSchema.prefault('300ms'),
  trace: z.boolean().default(false),
});

/** Sends nothing but reads. An exception shows that a unit is there just as well as a value does. */
export async function scanBus(context: CommissionContext, params: unknown): Promise<ScanResult> {
  const { bus: name, units, sweep = [undefined], table, address, timeout, trace } = parseParams(paramsSchema, params);
  const { transport, timeoutMs, pauseMs } = busNamed(context.config, name);
  const borrow = borrowerOf(context, name, trace);
  const profiles = builtInProfileNames().map((profile) => loadProfile(profile));
  const result: ScanResult = { found: [], garbled: [], stray_bytes: 0 };
  const isFound = (unit: number): boolean => result.found.some((found) => found.unit === unit);
  let done = 0;

  async function tryUnit(unit: number, settings: LineSettings | undefined): Promise<void> {
    const access = { timeoutMs: timeout, pauseMs, settings, uncounted: true };
    const reply = await borrow(async (line) => {
      const noiseBefore = line.noiseBytes;
      const answer = await line.ask(readRequest(unit, table, address, 2), access);
      result.stray_bytes += line.noiseBytes - noiseBefore;
      if (answer.quality === Quality.disconnected && line.openError) throw new Error(line.openError);
      return answer;
    });
    if (reply.quality === Quality.bad_reply && !result.garbled.includes(unit)) result.garbled.push(unit);
    if (!unitAnswered(reply)) return;
    const slowAccess = {
      ...access,
      timeoutMs: Math.max(timeout, timeoutMs),
      pauseMs: Math.max(pauseMs, transport.kind === 'tcp' ? 0 : IDENTIFY_PAUSE_MS),
    };
    const identity = await identifyUnit(borrow, unit, slowAccess, profiles);
    // Sites tend to have several meters of one model, so the next unit is asked about that one first.
    if (identity.basis === 'model register')
      profiles.sort((a, b) => Number(b.name === identity.profiles[0]) - Number(a.name === identity.profiles[0]));
    result.found.push({ unit, settings: transport.kind === 'rtu' ? (settings ?? transport.settings) : null, ...identity });
  }

  for (const settings of sweep) {
    for (const unit of units) {
      if (!isFound(unit)) await tryUnit(unit, settings);
      const progress: ScanProgress = {
        done: ++done,
        total: sweep.length * units.length,
        found: result.found.map((found) => found.unit),
      };
      context.call.progress({ scan: progress });
    }
  }
  return { ...result, garbled: result.garbled.filter((unit) => !isFound(unit)) };
}
