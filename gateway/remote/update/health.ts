// What a version on trial must show.
import { firstFew } from '../../../shared/text/phrases.ts';
import type { Status } from '../../status/status.ts';

/** Those whose last poll was answered, in whole or in part. */
export function answeringDevices({ devices }: Status): string[] {
  const answering = devices.filter(({ state, last_good_age_ms: ageMs }) => ['ok', 'partial'].includes(state) && ageMs !== null);
  return answering.map(({ name }) => name);
}

/** Why this run has not shown that it measures, or null. `answering` names the devices that answered the version before. */
export function measuringProblem({ devices, outbox }: Status, answering: string[]): string | null {
  const read = new Set(devices.filter(({ last_good_age_ms: ageMs }) => ageMs !== null).map(({ name }) => name));
  const unread = answering.filter((name) => !read.has(name));
  if (unread.length > 0) return `it did not read ${firstFew(unread, 3)}, which answered before`;
  return outbox.problem && `it could not store readings: ${outbox.problem}`;
}

/** Why it has not shown that it delivers, or null. Only an ack from after it had measured counts. */
export function deliveryProblem({ link }: Status, measuredAgoMs: number): string | null {
  if (link.state !== 'connected' || link.problem) return `it did not reach the cloud${link.problem ? `: ${link.problem}` : ''}`;
  return (link.last_ack_age_ms ?? Number.POSITIVE_INFINITY) <= Math.ceil(measuredAgoMs)
    ? null
    : 'the cloud did not acknowledge its readings';
}
