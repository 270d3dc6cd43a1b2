// A release in words, for the command line and the console.

/** Who signed it, and what it does to the keys that gateways trust. */
export function describeKeys({
  signed_by,
  trusts,
  distrusts,
}: {
  signed_by: string;
  trusts: string[];
  distrusts: string[];
}): string {
  return [signed_by, ...trusts.map((key) => `adds ${key}`), ...distrusts.map((key) => `retires ${key}`)].join(', ');
}
