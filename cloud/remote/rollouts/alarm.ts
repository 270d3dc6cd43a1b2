// The default alarm for a rollout that has halted by itself. It is one alarm, of the gateway whose failure halted it.
import {
  addGatewayTransition,
  type DefaultAlarm,
  endOfWatch,
  findDefaultAlarm,
  type GatewayEvent,
  isOnSql,
} from '../../alarms/defaults.ts';
import type { Sql } from '../../platform/db/database.ts';
import { AHEAD_MS } from '../../platform/workers/future-times.ts';
import type { TargetRow } from './status.ts';

type Ending = Pick<GatewayEvent, 'reason' | 'detail'>;

interface Halt {
  gatewayKey: number;
  transitionKey: number | null;
  since: Date;
  now: Date;
  id: number;
  subject: string;
  failure: string | null;
  isHalted: boolean;
  later: number | null;
  seenBy: string | null;
  isOn: boolean;
  isRevoked: boolean;
}

const OF_GATEWAY = "gateway_key = $1 and kind = 'rollout'";
const HALTS_SQL = `
  select w.key as "gatewayKey", a.transition_key as "transitionKey", a.since, (select holdfast.now()) as now, r.key as id, r.subject,
    t.detail as failure, r.halted_at is not null as "isHalted", ${isOnSql('rollout')} as "isOn", w.revoked_at is not null as "isRevoked",
    (select min(l.key) from holdfast.rollouts l join holdfast.rollout_targets u on u.rollout_key = l.key
     where l.kind = r.kind and l.key > r.key and u.gateway_key = w.key and u.state <> 'skipped') as later,
    (select acknowledged_by from holdfast.acknowledgements where transition_key = a.transition_key) as "seenBy"
  from holdfast.gateway_alarms a join holdfast.gateways w on w.key = a.gateway_key join holdfast.rollouts r on r.key = a.rollout_key
  join holdfast.rollout_targets t on (t.rollout_key, t.gateway_key) = (r.key, w.key)`;

function endOf(halt: Halt): Ending | null {
  const { id, isHalted, later, seenBy } = halt;
  if (!isHalted) return { reason: 'halt_settled', detail: `Rollout ${id} was resumed` };
  if (later !== null) return { reason: 'halt_settled', detail: `Rollout ${later} took its place` };
  if (seenBy !== null) return { reason: 'halt_settled', detail: `Seen by ${seenBy}. Rollout ${id} stays halted` };
  return endOfWatch(halt);
}

async function end(tx: Sql, alarm: DefaultAlarm, { gatewayKey, transitionKey, now }: Halt, ending: Ending): Promise<void> {
  await tx.query(`delete from holdfast.gateway_alarms where ${OF_GATEWAY}`, [gatewayKey]);
  if (transitionKey !== null)
    await addGatewayTransition(tx, alarm, { gatewayKey, transition: 'reset', ...ending, isTold: false }, now);
}

async function raise(tx: Sql, alarm: DefaultAlarm, { gatewayKey, id, subject, failure, now }: Halt): Promise<void> {
  const detail = `Rollout ${id} (${subject}) halted after it failed here${failure ? `: ${failure}` : ''}`;
  const event = { gatewayKey, transition: 'trigger', reason: 'rollout_halted', detail, isTold: true } as const;
  const key = await addGatewayTransition(tx, alarm, event, now);
  await tx.query(`update holdfast.gateway_alarms set transition_key = $2 where ${OF_GATEWAY}`, [gatewayKey, key]);
}

/** With the rollouts locked. */
export async function noteHalt(tx: Sql, id: number, { key }: TargetRow): Promise<void> {
  const [former] = await tx.query<Halt>(`${HALTS_SQL} where w.key = $1`, [key]);
  const ending = { reason: 'halt_settled', detail: `Rollout ${id} has halted here since` } as const;
  if (former) await end(tx, await findDefaultAlarm(tx, 'rollout'), former, ending);
  await tx.query(
    "insert into holdfast.gateway_alarms (gateway_key, kind, since, rollout_key) values ($1, 'rollout', holdfast.now(), $2)",
    [key, id],
  );
}

export async function hasHalts(sql: Sql): Promise<boolean> {
  return (await sql.query("select from holdfast.gateway_alarms where kind = 'rollout' limit 1")).length > 0;
}

/** With the rollouts locked. */
export async function judgeHalts(tx: Sql): Promise<void> {
  const alarm = await findDefaultAlarm(tx, 'rollout');
  for (const halt of await tx.query<Halt>(HALTS_SQL)) {
    const [ending, waitedMs] = [endOf(halt), halt.now.getTime() - halt.since.getTime()];
    if (ending) await end(tx, alarm, halt, ending);
    else if (halt.transitionKey === null && (waitedMs >= alarm.after_ms || waitedMs < -AHEAD_MS)) await raise(tx, alarm, halt);
  }
}
