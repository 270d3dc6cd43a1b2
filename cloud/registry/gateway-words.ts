// What the CLI and the console say of a gateway's site, and of what may be done there from afar.

export const UPGRADE_BY_HAND = 'needs an upgrade by hand';

export function describeAllowed(allows: string[] | null): string | null {
  return allows && (allows.join(', ') || 'nothing allowed');
}

/** Such as "Tue 14:05". */
export function localTimeIn(timeZone: string, ms: number): string {
  return new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit' }).format(ms);
}
