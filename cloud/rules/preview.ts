// What a group would have done on a device's stored history. The gateway's own evaluator judges it, and nothing is written.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { summarise } from '../../shared/rules/causes.ts';
import type { Group } from '../../shared/rules/definition.ts';
import { stateNamer } from '../../shared/rules/fit.ts';
import { MAX_SPACINGS_UNBROKEN, type PastAlarm, startReplay, variablesOf } from '../../shared/rules/replay.ts';
import { metadataOf } from '../history/queries/metadata.ts';
import { layoutsOf, type RuleInput, ruleInputs } from '../history/queries/rule-inputs.ts';
import type { Sql } from '../platform/db/database.ts';
import { missingPollFinder } from './missing-polls.ts';
import { conditionProblems, knownDevice, refusalOf } from './refusal.ts';

const DAY_MS = 86_400_000;
const USUAL_PREVIEW_MS = 7 * DAY_MS;
const MAX_PREVIEW_DAYS = 31;
const MAX_ALARMS_LISTED = 100;
/** The newest readings are still on their way. */
const DELIVERY_MS = 10_000;

const pastAlarmSchema = z.object({
  time: z.string(),
  transition: z.enum(['trigger', 'reset']),
  repeat: z.boolean(),
  summary: z.string().describe('Each rule with its result and the value it saw'),
  command: z.string().nullable().describe('What its action asks for'),
});

export const devicePreviewSchema = z.object({
  device_id: z.string(),
  refusal: z.string().nullable().describe('Why its gateway would refuse the rule'),
  polls: z.number(),
  judged_ms: z.number().describe('The time that those polls cover'),
  triggers: z.number(),
  repeats: z.number(),
  commands: z.number(),
  active_ms: z.number().describe('From each trigger to its reset, or to the last poll'),
  active_at_end: z.boolean(),
  alarms: z.array(pastAlarmSchema).describe(`The last ${MAX_ALARMS_LISTED}, oldest first`),
  alarms_left_out: z.number(),
  not_judged: z.object({
    no_readings_ms: z.number().describe('Time for which no poll is stored'),
    unknown_polls: z.number().describe('Polls that left the rule unknown, mostly for lack of a good value'),
    unsynced_polls: z.number().describe('Polls that were judged, but whose times may be wrong'),
    unrecorded_polls: z
      .number()
      .describe('Polls that `record_every` left out. Each was taken to be like the last that is stored'),
    from: z.string().nullable().describe('The preview ran out of time here'),
  }),
});
export type DevicePreview = z.infer<typeof devicePreviewSchema>;

export interface PreviewRange {
  fromMs: number;
  toMs: number;
}

export interface Pace {
  /** For one device. */
  limitMs: number;
  /** Awaited after each page of polls. */
  rest?(): Promise<void>;
}

/** The future has no readings, and is not a gap in them. */
export function previewRange({ fromMs, toMs }: Partial<PreviewRange>, nowMs: number): PreviewRange {
  const to = Math.min(toMs ?? nowMs, nowMs);
  const from = fromMs ?? to - USUAL_PREVIEW_MS;
  if (from >= to) throw new UsageError('"from" must be in the past, and before "to".');
  if (to - from > MAX_PREVIEW_DAYS * DAY_MS) throw new UsageError(`A preview covers at most ${MAX_PREVIEW_DAYS} days.`);
  return { fromMs: from, toMs: to };
}

/** What the preview of this group assumes or leaves out, on any device. */
export function previewNotes({ enabled, valid_from, valid_to, when, on_trigger, on_reset }: Group): string[] {
  return [
    !enabled && 'The rule is disabled. It was tried as if enabled.',
    (valid_from !== null || valid_to !== null) && 'It was tried on the whole period, whatever its dates of validity.',
    when.some(({ type }) => type === 'stream_gap') && 'Only a silent meter was judged. A silent gateway raises this alarm too.',
    (on_trigger.command !== null || on_reset.command !== null) &&
      'A command would have changed the readings that followed it, and another alarm may have held its output. Neither is shown.',
  ].filter((note) => note !== false);
}

function emptyPreview(device_id: string, refusal: string | null): DevicePreview {
  return {
    device_id,
    refusal,
    ...{
      polls: 0,
      judged_ms: 0,
      triggers: 0,
      repeats: 0,
      commands: 0,
      active_ms: 0,
      active_at_end: false,
      alarms: [],
      alarms_left_out: 0,
    },
    not_judged: { no_readings_ms: 0, unknown_polls: 0, unsynced_polls: 0, unrecorded_polls: 0, from: null },
  };
}

function count(preview: DevicePreview, { time, transition, repeat, causes, command }: PastAlarm): void {
  if (transition === 'trigger') preview[repeat ? 'repeats' : 'triggers']++;
  if (command !== null) preview.commands++;
  // Each trigger's time is taken away and its reset's added, which leaves the time between them.
  if (!repeat) preview.active_ms += (transition === 'reset' ? 1 : -1) * Date.parse(time);
  preview.alarms.push({ time, transition, repeat, command, summary: summarise(causes) });
  if (preview.alarms.length <= MAX_ALARMS_LISTED) return;
  preview.alarms.shift();
  preview.alarms_left_out++;
}

/** Zero when the two are no further apart than polls usually are. */
function holeMs(fromMs: number, toMs: number, everyMs: number): number {
  return toMs - fromMs > MAX_SPACINGS_UNBROKEN * everyMs ? toMs - fromMs - everyMs : 0;
}

export async function previewOnDevice(
  sql: Sql,
  group: Group,
  device: string,
  range: PreviewRange,
  nowMs: number,
  pace: Pace,
): Promise<DevicePreview> {
  const deadlineMs = performance.now() + pace.limitMs;
  const metadata = await metadataOf(sql, device);
  const layouts = await layoutsOf(sql, metadata);
  const known = await knownDevice(sql, metadata.deviceKey, new Date(nowMs));
  const preview = emptyPreview(device, refusalOf(group, known));
  if (conditionProblems(group, known).length > 0) return preview;

  const { not_judged } = preview;
  const variables = variablesOf([group]);
  const replay = startReplay({
    definitions: [{ ...group, enabled: true, valid_from: null, valid_to: null }],
    variables,
    unitOf: (name) => metadata.points.find(({ variable }) => variable === name)?.unit ?? '',
    stateOf: stateNamer(known.layout?.points ?? []),
    onAlarm: (alarm) => count(preview, alarm),
  });
  const lacksPolls = missingPollFinder(sql, device);
  let last: RuleInput | undefined;
  for await (const page of ruleInputs(sql, metadata, layouts, { ...range, variables })) {
    if (last && page.length > 0 && performance.now() > deadlineMs) {
      not_judged.from = new Date(last.timeMs).toISOString();
      break;
    }
    for (const poll of page) {
      // A failed poll is stored too. So a hole is no silent meter, but a time of which nothing is known.
      let missingMs = holeMs(last?.timeMs ?? range.fromMs, poll.timeMs, Math.max(poll.everyMs, last?.everyMs ?? 0));
      if (last && missingMs > 0 && !(await lacksPolls(last, poll))) missingMs = 0;
      const after = missingMs > 0 || poll.epochKey !== last?.epochKey ? 'restart' : 'poll';
      if (!replay.take({ ...poll, isScheduled: true, after })) not_judged.unknown_polls++;
      if (poll.isUnsynced) not_judged.unsynced_polls++;
      if (last && poll.pollEveryMs && after === 'poll')
        not_judged.unrecorded_polls += Math.max(0, Math.round((poll.timeMs - last.timeMs) / poll.pollEveryMs) - 1);
      not_judged.no_readings_ms += missingMs;
      preview.judged_ms += last ? poll.timeMs - last.timeMs - missingMs : poll.everyMs;
      last = poll;
    }
    preview.polls += page.length;
    await pace.rest?.();
  }
  if (!last) not_judged.no_readings_ms = range.toMs - range.fromMs;
  else if (!not_judged.from)
    not_judged.no_readings_ms += holeMs(last.timeMs, Math.min(range.toMs, nowMs - DELIVERY_MS), last.everyMs);
  preview.active_at_end = replay.active().length > 0;
  if (last && preview.active_at_end) preview.active_ms += last.timeMs;
  return preview;
}
