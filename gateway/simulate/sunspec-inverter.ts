import { Exception } from '../../shared/modbus/request.ts';
import type { Point } from '../../shared/profiles/points.ts';
import type { Profile } from '../../shared/profiles/profile.ts';
import { SUNSPEC } from '../../shared/site/site.ts';
import { type Header, pointsOf } from '../../shared/site/sunspec/model-points.ts';
import { BASES, END_MODEL, MARKER } from '../sunspec/chain.ts';
import { SimulatedMeter } from './meter.ts';

const BASE = BASES[0] as number;
/** The common model, a three-phase inverter, two solar inputs and the end marker. */
const HEADERS: Header[] = [
  { id: 1, address: BASE + 2, length: 66 },
  { id: 103, address: BASE + 70, length: 50 },
  { id: 160, address: BASE + 122, length: 48 },
  { id: END_MODEL, address: BASE + 172, length: 0 },
];
const END = BASE + 174;

const EXPONENT_OF_UNIT: Record<string, number> = { V: -1, A: -2, Hz: -2, '°C': -1, '%': -1, '1': -3, W: 1, VA: 1, var: 1 };
const RUNNING = 4;
/** What the feeder does not give, by the start of the name. */
const STEADY: [RegExp, number][] = [
  [/^STATE/, RUNNING],
  [/^VRMS_(RS|ST|TR)$/, 400],
  [/^V_DC/, 620],
  [/^I_DC_/, 15],
  [/^P_DC_/, 9300],
  // As on most inverters, some points are not implemented.
  [/^(T_|I_TOTAL|S_TOTAL|VENDOR_STATE|ALARM_WORD_|E_DC|[PI]_DC$)/, Number.NaN],
];

/** Its scale factors never change, so it can be simulated as a meter whose points have plain scales. */
function profileOf(points: Point[]): Profile {
  const scaled = points.map((point) =>
    point.scaleFactor === null
      ? point
      : { ...point, scaleFactor: null, scale: point.scale * 10 ** (EXPONENT_OF_UNIT[point.unit] ?? 0) },
  );
  const about = { name: SUNSPEC, path: '', description: '', family: null, sources: [], checkedOnHardware: false };
  return { ...about, identify: null, ratioRegisters: { ct: null, vt: null }, meter: {}, points: scaled };
}

export class SimulatedInverter extends SimulatedMeter {
  constructor(id: number, random: () => number, nowMs: () => number) {
    const points = HEADERS.flatMap((header) => pointsOf(header));
    super(id, profileOf(points), random, nowMs);
    this.set('holding', BASE, Buffer.from(MARKER).readUInt32BE(), 'u32');
    for (const { id, address, length } of HEADERS) this.setWords('holding', address, [id, length]);
    for (const { name, scaleFactor, unit } of points) {
      if (scaleFactor !== null) this.set('holding', scaleFactor, EXPONENT_OF_UNIT[unit] ?? 0, 'i16');
      const steady = STEADY.find(([pattern]) => pattern.test(name));
      if (steady) this.override(name, steady[1]);
    }
    const refresh = this.beforeRead;
    this.beforeRead = (table, address, count) => {
      if (table !== 'holding' || address < BASE || address + count > END) return Exception.illegalAddress;
      refresh?.(table, address, count);
      return undefined;
    };
  }
}
