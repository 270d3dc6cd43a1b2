// Which blocks have been deleted and why, and when acknowledged ones are due to go.
import type { LossReason } from '../../shared/records/events.ts';
import { isBefore, type Position } from './position.ts';
import { StoreDamaged } from './schema.ts';
import type { SizedBlock } from './store.ts';

export const RELEASES_KEY = 'releases';

/** Blocks always go oldest first, so a short list explains every hole that the gateway made itself. */
export type Releases = { through: Position; reason: LossReason }[];

export function withRelease(releases: Releases, through: Position, reason: LossReason): Releases {
  return [...(releases.at(-1)?.reason === reason ? releases.slice(0, -1) : releases), { through, reason }];
}

export function releaseCovering(releases: Releases, position: Position): Releases[number] | undefined {
  return releases.find(({ through }) => !isBefore(through, position));
}

/** Of the oldest blocks, the last that may go now. A key out of order would block or mislead every deletion, and is damage. */
export function lastToRelease(oldest: SizedBlock[], limit: Position, end: Position, maxBytes: number): Position | null {
  const positions = oldest.map(({ epoch, lastSeq }): Position => [epoch, lastSeq]);
  if (positions.some((position, index) => isBefore(positions[index + 1] ?? end, position))) {
    throw new StoreDamaged('its blocks are out of order');
  }
  let count = 0;
  for (let bytes = 0; bytes < maxBytes && count < oldest.length && !isBefore(limit, positions[count] as Position); count++) {
    bytes += (oldest[count] as SizedBlock).bytes;
  }
  return positions[count - 1] ?? null;
}

export const ACK_AGES_KEY = 'ack-ages';
const AGES_PER_KEEP = 48;
/** Deleting a minute's blocks at once writes far less than deleting them one by one. */
const MIN_AGE_STEP_MS = 60_000;

/**
 * How long ago each part of the stream was acknowledged. Age counts from the ack, or a drained backlog would be gone
 * before the cloud's next backup; and it counts running time, which no wrong clock can stretch.
 */
export type AckAges = { through: Position; ageMs: number }[];

/** Ages the entries, notes how far acks have come, and returns the position up to which blocks are older than `keepMs`. */
export function ageAcks(ages: AckAges, elapsedMs: number, acknowledged: Position, keepMs: number): Position | null {
  for (const entry of ages) entry.ageMs += elapsedMs;
  // A restored cloud takes acks back.
  while (ages.length > 0 && isBefore(acknowledged, ages.at(-1)?.through ?? acknowledged)) ages.pop();
  const newest = ages.at(-1);
  const stepMs = Math.max(keepMs / AGES_PER_KEEP, Math.min(keepMs, MIN_AGE_STEP_MS));
  if (!newest || (isBefore(newest.through, acknowledged) && newest.ageMs >= stepMs)) {
    ages.push({ through: acknowledged, ageMs: 0 });
  }
  while ((ages[1]?.ageMs ?? -1) >= keepMs) ages.shift();
  return ages[0] && ages[0].ageMs >= keepMs ? ages[0].through : null;
}
