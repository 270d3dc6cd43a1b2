// The size of a batch, found by coding likely values with the real codec. It goes by the logarithm of how much values move, so a
// meter that is four times as restless as these guesses costs only two bits more for each.
import { encodeBlock } from '../codec/block.ts';
import type { Layout, LayoutPoint } from '../records/layout.ts';
import type { Reading } from '../records/record.ts';
import { roundedLayout } from '../records/rounding.ts';
import type { Device } from '../site/site.ts';

/** The polls of one layout. */
export interface Series {
  everyMs: number;
  points: LayoutPoint[];
}

/** As the gateway recodes no more at once. */
export const MAX_BATCH_VALUES = 8192;

/** A usual value, its noise from one poll to the next, and how far it wanders in a minute. */
type Behaviour = [usual: number, noise: number, wander: number];

const POWER: Behaviour = [10_000, 100, 1500];
const BY_UNIT: Record<string, Behaviour> = {
  V: [230, 0.4, 1],
  A: [20, 0.2, 3],
  W: POWER,
  VA: POWER,
  var: POWER,
  Hz: [50, 0.02, 0],
  '°C': [25, 0.05, 0.1],
};
/** What a counter gains in a minute, as a share of its value. */
const COUNTER_GAIN = 5e-5;
const USUAL_COUNTER = 3000;
/** A transformer's secondary side. */
const USUAL_CT_RATIO = 8;

function behaviourOf({ unit, ct, type, scale, resolution, states }: LayoutPoint): Behaviour {
  if (states || type === 'bool') return [Math.abs(scale), 0, 0];
  const isKilo = unit.startsWith('k');
  const known = BY_UNIT[isKilo ? unit.slice(1) : unit];
  const factor = 1 / (isKilo ? 1000 : 1) / (ct ? USUAL_CT_RATIO : 1);
  if (known) return [known[0] * factor, known[1] * factor, known[2] * factor];
  return type.startsWith('f') && !resolution
    ? [50, 0.15, 1.5]
    : [2000 * Math.abs(scale), 6 * Math.abs(scale), 40 * Math.abs(scale)];
}

/** From -1 to 1, and the same for the same number. */
function scatter(number: number): number {
  return (Math.sin(number) * 43_758.5453) % 1;
}

function likelyValue(point: LayoutPoint, seed: number, poll: number, everyMs: number): number {
  const [usual, noise, wander] = behaviourOf(point);
  const minutes = everyMs / 60_000;
  const moved = (noise + wander * Math.min(1, minutes)) * scatter(seed + poll / 7);
  const value = point.counter
    ? USUAL_COUNTER * (1 + scatter(seed) / 2) * (1 + COUNTER_GAIN * minutes * poll)
    : usual * (1 + (noise > 0 ? scatter(seed) / 20 : 0)) + moved;
  // A meter's f64 is nearly always an f32 that it has widened.
  return point.type.startsWith('f') && !point.resolution ? Math.fround(value / point.scale) : Math.round(value / point.scale) + 0;
}

export function seriesOf({ layout, slow, resolutions }: Device): Series[] {
  const rounded = (exact: Layout): LayoutPoint[] =>
    roundedLayout(exact, resolutions, { ct: layout.ctRatio ?? USUAL_CT_RATIO, vt: layout.vtRatio }).points;
  const groups = slow.flatMap((group) =>
    group.layout ? { everyMs: Math.max(group.everyMs, layout.everyMs), points: rounded(group.layout) } : [],
  );
  return [{ everyMs: layout.everyMs, points: rounded(layout) }, ...groups].filter(({ points }) => points.length > 0);
}

/** The blocks of a sending that holds `polls[n]` polls of `series[n]`. A large one is judged by its beginning. */
export function blocksOf(series: Series[], polls: number[]): { count: number; bytes: number } {
  const values = series.reduce((sum, { points }, index) => sum + points.length * (polls[index] ?? 0), 0);
  const count = Math.ceil(values / MAX_BATCH_VALUES);
  const records: Reading[] = [];
  let coded = 0;
  for (const [layout, { everyMs, points }] of series.entries()) {
    for (let poll = 0; poll < (polls[layout] ?? 0) / count && coded < MAX_BATCH_VALUES; poll++) {
      const monoMs = 1e9 + poll * everyMs + Math.round(3 * scatter(layout + poll));
      const likely = points.map((point, index) => likelyValue(point, 1 + index + 977 * layout, poll, everyMs));
      records.push({ kind: 'reading', monoMs, wallMs: monoMs + 1.8e12, synced: true, layout, values: likely, qualities: null });
      coded += points.length;
    }
  }
  if (coded === 0) return { count: 0, bytes: 0 };
  records.sort((a, b) => a.monoMs - b.monoMs);
  return { count, bytes: (encodeBlock('', { firstSeq: 100_000, records }).length * values) / coded };
}
