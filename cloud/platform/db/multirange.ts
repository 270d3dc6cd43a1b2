import type { Range, RangeSet } from '../../../shared/ranges.ts';

/** Reads the text of a bounded `int8multirange`, whose upper ends are exclusive. */
export function parseMultirange(text: string): RangeSet {
  return Array.from(text.matchAll(/\[(\d+),(\d+)\)/g), ([, first, end]) => [Number(first), Number(end) - 1]);
}

/** For a parameter written `$1::text::int8multirange`. */
export function formatMultirange(ranges: readonly Range[]): string {
  return `{${ranges.map(([first, last]) => `[${first},${last}]`).join(',')}}`;
}
