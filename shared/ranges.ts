/** Sequence numbers from `first` to `last`, both included. */
export type Range = readonly [first: number, last: number];
/** Ascending, with at least one missing number between neighbours. */
export type RangeSet = readonly Range[];

export function union(a: readonly Range[], b: readonly Range[]): RangeSet {
  const merged: Range[] = [];
  for (const range of [...a, ...b].sort((x, y) => x[0] - y[0])) {
    if (range[0] > range[1]) continue;
    const previous = merged.at(-1);
    if (previous && range[0] <= previous[1] + 1) merged[merged.length - 1] = [previous[0], Math.max(previous[1], range[1])];
    else merged.push(range);
  }
  return merged;
}

/** The parts of `within` that `set` does not cover. */
export function gaps(set: RangeSet, [first, last]: Range): Range[] {
  const missing: Range[] = [];
  let next = first;
  for (const range of set) {
    if (range[0] > last) break;
    if (range[0] > next) missing.push([next, range[0] - 1]);
    next = Math.max(next, range[1] + 1);
  }
  if (next <= last) missing.push([next, last]);
  return missing;
}

/** What both cover. Neither need be in order. */
export function intersection(a: readonly Range[], b: readonly Range[]): RangeSet {
  const outside = gaps(union(a, []), [0, Number.MAX_SAFE_INTEGER]);
  return union(b, []).flatMap((range) => gaps(outside, range));
}

export function includes(set: readonly Range[], number: number): boolean {
  return set.some(([first, last]) => first <= number && number <= last);
}

/** The highest number up to which nothing is missing, counting from 1. */
export function through(set: RangeSet): number {
  return set[0]?.[0] === 1 ? set[0][1] : 0;
}

export function numbersIn(ranges: readonly Range[]): number[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, index) => first + index));
}

export function countOf(ranges: readonly Range[]): number {
  return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}
