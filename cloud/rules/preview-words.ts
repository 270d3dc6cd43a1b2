// What a preview could not judge, as the CLI and the console say it.
import type { DevicePreview } from './preview.ts';

export interface Formats {
  length(ms: number): string;
  time(iso: string): string;
}

const countOf = (polls: number): string => `${polls.toLocaleString('en-GB')} poll${polls === 1 ? '' : 's'}`;

export function notJudged(
  { judged_ms, not_judged: { no_readings_ms, unknown_polls, unsynced_polls, unrecorded_polls, from } }: DevicePreview,
  formats: Formats,
): string[] {
  // Rounded, the greater part of a week would read as all of it.
  const isMostlyEmpty = from === null && judged_ms > 0 && judged_ms < no_readings_ms;
  return [
    from !== null && `everything after ${formats.time(from)}, as the preview ran out of time: try a shorter period`,
    isMostlyEmpty && `all but ${formats.length(judged_ms)} of the period, as no other readings are stored`,
    !isMostlyEmpty && no_readings_ms > 0 && `${formats.length(no_readings_ms)} with no stored readings`,
    unknown_polls > 0 && `${countOf(unknown_polls)} without enough good values`,
    unrecorded_polls > 0 &&
      `${countOf(unrecorded_polls)} that record_every left out, in which the gateway may have found other alarms`,
    unsynced_polls > 0 && `the times of ${countOf(unsynced_polls)}, whose clock was unsynced`,
  ].filter((text) => text !== false);
}
