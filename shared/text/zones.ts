// Named time zones. Only the cloud imports this: the library would cost a gateway memory, and `Date` knows its one zone.
import { Temporal } from 'temporal-polyfill';
import { UsageError } from '../errors.ts';

/** A name that `zoneNamed` has checked. */
export type Zone = string;

/** Intl also knows old names such as PST, which Temporal takes only under the name that they stand for. */
export function zoneNamed(timeZone: string): Zone {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw new UsageError(`"${timeZone}" is not a time zone. Name one like Europe/Istanbul or UTC.`);
  }
}

export function inZone(zone: Zone, ms: number): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(zone);
}

/** The first moment at which the clocks show `localMs` or later: a time that they skip is reached when they jump. */
export function whenClocksReach(zone: Zone, localMs: number): number {
  const local = inZone('UTC', localMs).toPlainDateTime();
  const at = local.toZonedDateTime(zone, { disambiguation: 'earlier' });
  return (local.equals(at) ? at : (at.getTimeZoneTransition('next') ?? at)).epochMilliseconds;
}

/** ISO 8601 with the zone's offset, such as 2027-03-28T00:00:00+01:00. */
export function formatInZone(zone: Zone, ms: number): string {
  return inZone(zone, ms).toString({ timeZoneName: 'never', smallestUnit: 'second' });
}
