// From the readings of a counter to what it really counted. Free of I/O.
import { timesPowerOfTen } from '../../../shared/records/values.ts';
import { HORIZON_MS, type Sample } from '../../history/queries/counter-samples.ts';

/** What was counted between two samples. */
export interface Step<S extends Sample = Sample> {
  from: S;
  to: S;
  amount: number;
  flag?: 'glitch' | 'reset' | 'jump';
}

const MAX_EXCURSION_SAMPLES = 16_384;
const MAX_FALLS_IN_EXCURSION = 8;
/** A step this many times faster than the counter otherwise goes was not counted in the ordinary way. */
const ABRUPT = 4;
const JUMP_TIMES_RATE = 1000;
const JUMP_TIMES_AMOUNT = 10;
/** A counter at rest has no rate to compare with. It jumps if it more than doubles, by this much within this time. */
const JUMP_FROM_REST = { amount: 1000, withinMs: 300_000 };

/** Without the noise of binary fractions: 40482.93 less 40482.83 is 0.1. */
function difference(to: number, from: number): number {
  const exact = to - from;
  if (Number.isInteger(exact)) return exact;
  const places = 14 - Math.ceil(Math.log10(Math.max(Math.abs(to), Math.abs(from))));
  return places < 0 || places > 22 ? exact : timesPowerOfTen(Math.round(timesPowerOfTen(exact, places)), -places);
}

/** Whether the rise from `from` to `to` is no continuation of how the counter went from `first` to `last`. */
function isAbrupt(from: Sample, to: Sample, first: Sample, last: Sample): boolean {
  const drift = Math.max(0, last.value - first.value);
  const rise = to.value - from.value;
  return to.direct && rise > drift && rise * (last.ms - first.ms) >= ABRUPT * drift * (to.ms - from.ms);
}

/**
 * The counter falls after `high`. Looking ahead from the fall (a dip) or back from it (a spike), finds where it leaps back to
 * its old course, and returns how many samples lie off that course: at most `limit`, or else 0.
 */
function excursionLength(
  high: Sample,
  low: Sample,
  direction: 1 | -1,
  sampleAt: (distance: number) => Sample | undefined,
  limit: number,
): number {
  const start = direction === 1 ? low : high;
  let falls = 0;
  for (let length = 1, inner = start; length <= limit && falls <= MAX_FALLS_IN_EXCURSION; length++) {
    const outer = sampleAt(length);
    if (!outer || Math.abs(inner.ms - start.ms) > HORIZON_MS) break;
    if (direction === 1 && outer.value >= high.value) return isAbrupt(inner, outer, low, inner) ? length : 0;
    if (direction === -1 && outer.value <= low.value) return isAbrupt(outer, inner, inner, high) ? length : 0;
    if ((outer.value - inner.value) * direction < 0) falls++;
    inner = outer;
  }
  return 0;
}

/** Takes out dips and spikes of up to `limit` samples, and adds the sample after each to `mended`. */
function withoutExcursions<S extends Sample>(samples: S[], limit: number, mended: Set<Sample>): S[] {
  const kept: S[] = [];
  for (let index = 0; index < samples.length; index++) {
    const [high, low] = [kept.at(-1), samples[index] as S];
    if (high && low.value < high.value) {
      const dip = excursionLength(high, low, 1, (distance) => samples[index + distance], limit);
      const spike = dip ? 0 : excursionLength(high, low, -1, (distance) => kept[kept.length - 1 - distance], limit);
      index += dip;
      kept.length -= spike;
      if (dip || spike) mended.add(samples[index] as S);
    }
    kept.push(samples[index] as S);
  }
  return kept;
}

function rateOf(step: Step | undefined): number {
  return step && step.to.ms > step.from.ms ? step.amount / (step.to.ms - step.from.ms) : 0;
}

/** A counter that fell for good was reset, or its meter replaced. Its new value counts only if it can have come up from zero. */
function creditResets(steps: Step[]): void {
  if (!steps.some(({ flag }) => flag === 'reset')) return;
  const credits = steps.map(({ from, to, flag }, index) => {
    if (flag !== 'reset') return 0;
    const rate = Math.max(rateOf(steps[index - 1]), rateOf(steps[index + 1]));
    return to.value > 0 && to.value < from.value / 2 && to.value <= ABRUPT * rate * (to.ms - from.ms) ? to.value : 0;
  });
  steps.forEach((step, index) => {
    step.amount += credits[index] as number;
  });
}

/** A leap that dwarfs all else in the days around it is a replaced meter, or a spike that nothing has followed yet. */
function flagJumps(steps: Step[]): void {
  let [first, end, total] = [0, 0, 0];
  steps.forEach((step, index) => {
    for (; end < steps.length && (end <= index || (steps[end] as Step).to.ms <= step.to.ms + HORIZON_MS); end++)
      total += (steps[end] as Step).amount;
    for (; first < index && (steps[first] as Step).from.ms < step.from.ms - HORIZON_MS; first++)
      total -= (steps[first] as Step).amount;
    if (!step.to.direct || step.amount * 2 <= total) return;
    // Summed afresh, since beside an absurd step the running total has lost the others to rounding.
    const others = steps.slice(first, end).reduce((sum, other) => sum + (other === step ? 0 : other.amount), 0);
    const stepMs = step.to.ms - step.from.ms;
    const othersMs = (steps[end - 1] as Step).to.ms - (steps[first] as Step).from.ms - stepMs;
    const dwarfs = step.amount > JUMP_TIMES_AMOUNT * others && step.amount * othersMs > JUMP_TIMES_RATE * others * stepMs;
    const leavesRest = step.amount > Math.max(JUMP_FROM_REST.amount, step.from.value) && stepMs <= JUMP_FROM_REST.withinMs;
    if (dwarfs && (others > 0 || leavesRest)) step.flag = 'jump';
  });
}

/** `samples` are in order of time. A step flagged as a jump keeps its amount, and is not to be counted. */
export function stepsOf<S extends Sample>(samples: S[]): Step<S>[] {
  const mended = new Set<Sample>();
  let kept = samples;
  // Short excursions go first: the readings between two dips would otherwise pass for a spike.
  for (let limit = 1; limit <= MAX_EXCURSION_SAMPLES; limit *= 2) {
    if (!kept.some((sample, index) => index > 0 && sample.value < (kept[index - 1] as S).value)) break;
    kept = withoutExcursions(kept, limit, mended);
  }
  const steps = kept.slice(1).map((to, index): Step<S> => {
    const from = kept[index] as S;
    if (to.value < from.value) return { from, to, amount: 0, flag: 'reset' };
    return { from, to, amount: difference(to.value, from.value), flag: mended.has(to) ? 'glitch' : undefined };
  });
  creditResets(steps);
  flagJumps(steps);
  return steps;
}
