// What the inbox stops waiting for: the result of a command, and the reset of an alarm that its gateway no longer has.
import type { Database, Sql } from '../platform/db/database.ts';
import { isAhead } from '../platform/workers/future-times.ts';
import { lockOccurrences } from './grouping.ts';
import { PRESENCE } from './outages.ts';
import { commandSql } from './outcomes.ts';
import { addTransition, cloudJudged, type GroupOfDevice, recordsAwaitedSql, sameGroup } from './transitions.ts';

/** A write is tried for seconds, so by then the link has gone or the result is lost. */
const RESULT_WAIT = '2 minutes';
/** A rule that is removed has its reset right behind the list that leaves it out. */
const RESET_WAIT = '5 seconds';
const ROWS_PER_STEP = 500;

// Grouping then counts them and tells the contacts.
const MARK_RESULTS = `
  update holdfast.transitions set result_overdue = true, grouped = false where key = any(array(
    select key from holdfast.transitions t
    where command is not null and command_key is null and not result_overdue and grouped
      and (received_time < $1::timestamptz - interval '${RESULT_WAIT}' or ${isAhead('received_time', '$1')} or (${commandSql('t')}) ->> 'outcome' = 'unknown')
    limit ${ROWS_PER_STEP} for update skip locked))`;

// After a wipe, a gateway's first list of rules is empty. That clears their state, and no reset follows.
const CLEARED = `holdfast.occurrences o
  join holdfast.group_states s on ${sameGroup('s', 'o')} and not s.triggered and o.reset_key is null`;

const WITHOUT_RESET = `
  select o.gateway_key as "gatewayKey", d.key as "deviceKey", d.id as device, o.origin, o.name
  from ${CLEARED}
  join holdfast.watched_devices watched on (watched.key, watched.gateway_key) = (o.device_key, o.gateway_key)
  join holdfast.devices d on d.key = o.device_key
  join holdfast.gateways w on w.key = o.gateway_key cross join lateral ${PRESENCE} p
  left join holdfast.events said on (said.gateway_key, said.epoch_key, said.seq) = (s.gateway_key, s.place[1], s.place[2])
  where o.position[1] > 0 and not ${recordsAwaitedSql('o')}
    and coalesce(p.heard_at not between said.received_time - interval '1 minute' and said.received_time + interval '${RESET_WAIT}', true)
    and not exists (select from holdfast.occurrences later where ${sameGroup('later', 'o')} and later.position > o.position)
    and not exists (select from holdfast.transitions u where ${sameGroup('u', 'o')} and not u.grouped)
  limit ${ROWS_PER_STEP}`;

async function endWithoutReset(tx: Sql, now: Date): Promise<void> {
  // There is seldom one, and the whole query takes 25 ms to plan.
  if ((await tx.query(`select from ${CLEARED} limit 1`)).length === 0) return;
  for (const group of await tx.query<GroupOfDevice>(WITHOUT_RESET))
    await addTransition(tx, cloudJudged(group, 'reset', 'state_lost', now));
}

export function settleOverdue(db: Database, now: Date): Promise<void> {
  return db.transaction(async (tx) => {
    await lockOccurrences(tx);
    await tx.query(MARK_RESULTS, [now]);
    await endWithoutReset(tx, now);
  });
}
