// Makes the rollups of stale hours afresh: many small hours in one step, and a large one some points at a time.
import type { Sql } from '../../platform/db/database.ts';
import { idsFrom, type Step } from './step.ts';
import { GIVEN_HOURS, HOUR_MS, type Part, POINTS_PER_ROW, summarise } from './summarise.ts';

/** No step summarises more values than this, unless they are all of one point. */
export const VALUES_PER_STEP = 400_000;
const HOURS_PER_STEP = 500;
/** The hour that is still filling is cheap to read from its polls, and is rolled once, when its stragglers are in. */
const CLOSES_AFTER = '62 minutes';

type Hour = Pick<Part, 'device_key' | 'start'>;
type Measured = Hour & { polls: number; width: number };

const IS_GIVEN = '(s.device_key, s.start) = (h.device_key, h.start)';
const IS_CLOSED = `(s.start < $2::timestamptz - interval '${CLOSES_AFTER}' or s.start > $2::timestamptz + interval '1 hour')`;
const STALE = 'holdfast.stale_hours s join holdfast.devices d on d.key = s.device_key';

/** A device's newest layout is only a guess at the size of an old hour. */
function measure(tx: Sql, hours: Hour[]): Promise<Measured[]> {
  return tx.query(
    `select h.device_key, h.start, m.* from ${GIVEN_HOURS} cross join lateral (
       select coalesce(sum(polls), 0) as polls, coalesce(max(width), 0) as width
       from holdfast.layouts_within(h.device_key, holdfast.hour_from(h.start))
     ) m`,
    [JSON.stringify(hours)],
  );
}

/** The first hours that fit into a step together, and those that would not fit alone. */
function sortBySize(hours: Measured[]): { fitting: Measured[]; large: Measured[] } {
  const isLarge = ({ polls, width }: Measured): boolean => polls * width > VALUES_PER_STEP;
  let values = 0;
  const fits = ({ polls, width }: Measured): boolean => {
    values += polls * width;
    return values <= VALUES_PER_STEP;
  };
  return { fitting: hours.filter((hour) => !isLarge(hour) && fits(hour)), large: hours.filter(isLarge) };
}

async function markRolled(tx: Sql, hours: Hour[]): Promise<void> {
  await tx.query(`delete from holdfast.stale_hours s using ${GIVEN_HOURS} where ${IS_GIVEN}`, [JSON.stringify(hours)]);
}

async function continueAt(tx: Sql, hours: Hour[], position: number): Promise<void> {
  const text = `update holdfast.stale_hours s set next_position = $2 from ${GIVEN_HOURS} where ${IS_GIVEN}`;
  if (hours.length > 0) await tx.query(text, [JSON.stringify(hours), position]);
}

export function rollSmallHours(now: Date): Step {
  const oldest = (devices: string): string =>
    `where ${devices} and ${IS_CLOSED} and next_position is null order by s.start limit ${HOURS_PER_STEP}`;
  return {
    name: 'the rollups of',
    find: (sql, skipped) => idsFrom(sql, `select d.id from ${STALE} ${oldest('d.id <> all($1::text[])')}`, [skipped, now]),
    async run(tx, ids) {
      const guessed = sortBySize(
        await tx.query<Measured>(
          `select s.device_key, s.start, coalesce(${HOUR_MS} / l.every_ms, 0) as polls, coalesce(l.width, 0) as width
           from ${STALE} left join holdfast.layouts l on l.key = d.layout_key ${oldest('d.id = any($1::text[])')}`,
          [ids, now],
        ),
      );
      const { fitting, large } = sortBySize(await measure(tx, guessed.fitting));
      await continueAt(tx, [...guessed.large, ...large], 1);
      if (fitting.length === 0) return;
      await summarise(
        tx,
        fitting.map((hour) => ({ ...hour, first: 1, last: hour.width })),
      );
      await markRolled(tx, fitting);
    },
  };
}

/** Large hours have a queue of their own, so that a wide device's backlog delays no small one. An hour is stale until its last part. */
export function rollLargeHours(): Step {
  const oldest = (devices: string): string =>
    `from ${STALE} where ${devices} and next_position is not null order by s.start, s.device_key limit 1`;
  return {
    name: 'the large rollups of',
    find: (sql, skipped) => idsFrom(sql, `select d.id ${oldest('d.id <> all($1::text[])')}`, [skipped]),
    async run(tx, ids) {
      const [hour] = await tx.query<Hour & { first: number }>(
        `select s.device_key, s.start, next_position as first ${oldest('d.id = any($1::text[])')}`,
        [ids],
      );
      if (!hour) return;
      const [{ polls, width }] = (await measure(tx, [hour])) as [Measured];
      const room = Math.max(1, Math.floor(VALUES_PER_STEP / Math.max(1, polls)));
      const last = hour.first - 1 + (room < POINTS_PER_ROW ? room : room - (room % POINTS_PER_ROW));
      await summarise(tx, [{ ...hour, last }]);
      await (last >= width ? markRolled(tx, [hour]) : continueAt(tx, [hour], last + 1));
    },
  };
}
