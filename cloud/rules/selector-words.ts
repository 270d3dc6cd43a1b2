// What the CLI and the console say of a rule's tags and profiles.
import type { Selector } from './selector.ts';

/** Null for a rule that only names its devices. */
export function describeSelector({ tags, profiles }: Selector): string | null {
  if (tags.length + profiles.length === 0) return null;
  const which = profiles.length > 0 ? `every ${profiles.join(' or ')}` : 'every device';
  return tags.length > 0 ? `${which} on gateways tagged ${tags.join(' or ')}` : which;
}
