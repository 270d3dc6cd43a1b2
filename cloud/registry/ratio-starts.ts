// A ratio set for the future changes its device when it starts, and nothing is written then. This makes it a change like any other.
import type { CloudContext } from '../module.ts';
import { type Rounds, startRounds } from '../rules/rounds.ts';

const SHORTEST_WAIT_MS = 50;
const LONGEST_WAIT_MS = 3_600_000;

// A device that ingest has locked is left for the next round, so that neither waits for the other.
const RAISE_VERSIONS = `
  with waiting as (
    select d.key, r.valid_from from holdfast.ratios r join holdfast.devices d on d.key = r.device_key
    where r.valid_from >= $1 and r.valid_from > d.updated_at
  ), raised as (
    update holdfast.devices set version = version + 1 where key in (
      select key from holdfast.devices where key in (select key from waiting where valid_from <= now()) for no key update skip locked)
  )
  select least(min(valid_from), now()) as since, extract(epoch from min(valid_from) - now()) * 1000 as "waitMs" from waiting`;

/** Wake it whenever a device has changed. */
export function watchRatioStarts({ db, log }: CloudContext): Rounds {
  let since = new Date(0);
  return startRounds('look for ratios that have started', log, async () => {
    const [next] = (await db.query(RAISE_VERSIONS, [since])) as [{ since: Date; waitMs: number | null }];
    since = next.since;
    return Math.min(Math.max(next.waitMs ?? LONGEST_WAIT_MS, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
  });
}
