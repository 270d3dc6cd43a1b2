// A value with a resolution is recorded as a whole number of steps, and the step is its scale. So it packs as an integer does, and
// any reader that applies a scale shows a clean multiple.
import type { Layout, LayoutPoint } from './layout.ts';
import { calibratedValue, decimalProduct, type Ratios, scaledValue, timesPowerOfTen } from './values.ts';

const LEAST_STEP = 1e-15;
/** So that 230.15 is a tie in steps of 0.1, though its quotient in binary is just below. */
const TIE_MARGIN = 1e-9;

/** The step on the meter's side of its transformers. One that is no short decimal, as 0.1 / 30, is made finer: 0.003. */
function stepBefore(ratio: number, resolution: number): number {
  const step = Number((resolution / ratio).toPrecision(15));
  if (ratio === 1 || Number(step.toPrecision(4)) === step) return step;
  const [digits, exponent] = step.toExponential().split('e');
  return timesPowerOfTen(Math.floor(Number(digits)), Number(exponent));
}

/** The point stays as it is where it needs a CT ratio that is not known, or the meter's own steps are coarse enough. */
function roundedPoint(point: LayoutPoint, resolution: number | undefined, { ct, vt }: Ratios): LayoutPoint {
  if (resolution === undefined || (point.ct && ct === null)) return point;
  const step = stepBefore(decimalProduct(point.ct ? (ct as number) : 1, point.vt ? vt : 1), resolution);
  const isNeedless = !point.type.startsWith('f') && step <= Math.abs(point.scale);
  return isNeedless || step < LEAST_STEP || step > 1 / LEAST_STEP
    ? point
    : { ...point, type: 'f64', scale: step, resolution: step };
}

/** The layout of the rounded values. `resolutions` are by variable, and in the unit shown, after the ratios. */
export function roundedLayout(layout: Layout, resolutions: Map<string, number> | undefined, ratios: Ratios): Layout {
  if (!resolutions) return layout;
  return { ...layout, points: layout.points.map((point) => roundedPoint(point, resolutions.get(point.name), ratios)) };
}

/** From the numbers of `exact` to those of `rounded`. Halves go away from zero. */
export function roundedValues(values: number[], exact: Layout, rounded: Layout): number[] {
  return values.map((recorded, index) => {
    const step = rounded.points[index]?.resolution;
    if (step === undefined || Number.isNaN(recorded)) return recorded;
    const steps = scaledValue(recorded, exact.points[index] as LayoutPoint) / step;
    // Adding 0 turns -0 into 0, which the codec would take for a float.
    return Math.sign(steps) * Math.min(Math.round(Math.abs(steps) + TIE_MARGIN), Number.MAX_VALUE) + 0;
  });
}

/** The step of a point's values as they are shown. Null if they are recorded exactly. */
export function shownResolution(point: LayoutPoint, resolution: number | undefined, ratios: Ratios): number | null {
  const step = roundedPoint(point, resolution, ratios).resolution;
  return step === undefined ? null : calibratedValue(step, point, ratios);
}
