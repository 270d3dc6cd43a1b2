// What a version on trial must show.
import { firstFew } from '../../../shared/text/phrases.ts';
import type { Status } from '../../status/status.ts';

/** Those whose last poll was answered, in whole or in part. */
export function answeringDevices({ devices }: Status): string[] {
  const answering = devices.filter(({ state, last_good_age_ms: ageMs }) => ['ok', 'partial'].includes(state) && ageMs !== null);
  return answering.map(({ name }) => name);
}

/** What this run has not done yet, or null. `answering` names the devices that answered the version before. */
export function lackingIn({ devices, outbox, link }: Status, answering: string[]): string | null {
  const unread = devices.filter(({ name, last_good_age_ms: ageMs }) => ageMs === null && answering.includes(name));
  const names = unread.map(({ name }) => name);
  if (names.length > 0) return `it did not read ${firstFew(names, 3)}, which answered before`;
  if (outbox.problem) return `it could not store readings: ${outbox.problem}`;
  if (link.state !== 'connected' || link.problem) return `it did not reach the cloud${link.problem ? `: ${link.problem}` : ''}`;
  if (link.last_ack_age_ms === null && outbox.pending > 0) return 'the cloud acknowledged none of its records';
  return null;
}
