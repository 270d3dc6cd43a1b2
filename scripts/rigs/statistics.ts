export interface Spread {
  count: number;
  median: number;
  p99: number;
  max: number;
}

export function spreadOf(samples: number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number): number => Number((sorted[Math.ceil(share * sorted.length) - 1] ?? Number.NaN).toPrecision(3));
  return { count: sorted.length, median: at(0.5), p99: at(0.99), max: at(1) };
}
