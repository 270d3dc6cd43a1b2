/** A position in a gateway's whole stream: an epoch's start counter, and a seq in it. */
export type Position = readonly [epoch: number, seq: number];

export function isBefore(a: Position, b: Position): boolean {
  return a[0] === b[0] ? a[1] < b[1] : a[0] < b[0];
}

export function earlier(a: Position, b: Position): Position {
  return isBefore(a, b) ? a : b;
}
