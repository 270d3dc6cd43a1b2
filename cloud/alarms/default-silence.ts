// The alarm for a silent gateway. It stays on beside any silence rule, which may wait longer or tell other people.
import { formatLength } from '../../shared/text/length.ts';
import { mergeMessages } from '../notify/summaries.ts';
import type { Sql } from '../platform/db/database.ts';
import { addGatewayTransition, type DefaultAlarm, endOfWatch, findDefaultAlarm, isOnSql } from './defaults.ts';
import { IS_QUIET, OUTAGES, PRESENCE, silentMsSql } from './outages.ts';

const MAX_RAISED_PER_STEP = 500;

const ENDED_SQL = `
  delete from holdfast.gateway_alarms a using holdfast.gateways w cross join lateral ${PRESENCE} p
  where a.kind = 'silence' and w.key = a.gateway_key and w.id = any($1::text[])
    and (p.heard_at > a.since or a.transition_key is not null and (w.revoked_at is not null or not ${isOnSql('silence')}))
  returning w.key as "gatewayKey", a.transition_key is not null as "wasRaised", a.since, p.heard_at as "heardAt",
    w.revoked_at is not null as "isRevoked", ${isOnSql('silence')} as "isOn"`;

// A site whose devices have all been deactivated or removed was shut down on purpose.
const IS_IN_USE = `coalesce((select bool_or(status = 'active' and removed_at is null) from holdfast.devices where gateway_key = w.key), true)`;

const DUE_SQL = `
  with ${OUTAGES}, quiet as materialized (
    select w.key, p.heard_at, coalesce(p.token_refused_at >= p.heard_at, false) as is_refused,
      case when p.held_for_ms > 0 and p.disconnected_at is null then p.silent_after_ms end as least_ms
    from holdfast.gateways w cross join lateral ${PRESENCE} p
    where w.id = any($2::text[]) and ${IS_QUIET} and ${isOnSql('silence')} and p.heard_at <= $1::timestamptz - $3::bigint * interval '1 millisecond'
      and not exists (select from holdfast.gateway_alarms a where (a.gateway_key, a.kind) = (w.key, 'silence'))
  )
  select w.key as "gatewayKey", w.heard_at as "heardAt", w.is_refused as "isRefused" from quiet w
  where ${silentMsSql('w.heard_at')} >= greatest($3, w.least_ms) and ${IS_IN_USE} order by w.key limit ${MAX_RAISED_PER_STEP}`;

interface Heard {
  gatewayKey: number;
  heardAt: Date;
}

async function end(tx: Sql, alarm: DefaultAlarm, now: Date, gateways: string[]): Promise<void> {
  const keys: number[] = [];
  const rows = await tx.query<Heard & { wasRaised: boolean; since: Date; isOn: boolean; isRevoked: boolean }>(ENDED_SQL, [
    gateways,
  ]);
  for (const ended of rows.filter(({ wasRaised }) => wasRaised)) {
    const unwatched = endOfWatch(ended);
    const detail = `The gateway is back after ${formatLength(ended.heardAt.getTime() - ended.since.getTime())}`;
    const why = unwatched ?? ({ reason: 'gateway_back', detail } as const);
    keys.push(
      await addGatewayTransition(
        tx,
        alarm,
        { gatewayKey: ended.gatewayKey, transition: 'reset', ...why, isTold: !unwatched },
        now,
      ),
    );
  }
  await mergeMessages(tx, keys);
}

async function raise(tx: Sql, alarm: DefaultAlarm, now: Date, gateways: string[]): Promise<void> {
  const keys: number[] = [];
  const due = await tx.query<Heard & { isRefused: boolean }>(DUE_SQL, [now, gateways, alarm.after_ms]);
  for (const { gatewayKey, heardAt, isRefused } of due) {
    // Whoever is told would otherwise look for the fault in the site's power or modem.
    const cause = isRefused ? ', and a token had been refused in its name' : '';
    const detail = `Nothing had been heard from the gateway for ${formatLength(now.getTime() - heardAt.getTime())}${cause}`;
    const key = await addGatewayTransition(
      tx,
      alarm,
      { gatewayKey, transition: 'trigger', reason: 'gateway_silent', detail, isTold: true },
      now,
    );
    // A Date drops microseconds, and the time must not look older than the one it was read from.
    await tx.query("insert into holdfast.gateway_alarms values ($1, 'silence', $2, $3)", [
      gatewayKey,
      key,
      new Date(heardAt.getTime() + 1),
    ]);
    keys.push(key);
  }
  await mergeMessages(tx, keys);
}

export async function judgeDefaultSilences(tx: Sql, now: Date, gateways: string[]): Promise<void> {
  const alarm = await findDefaultAlarm(tx, 'silence');
  await end(tx, alarm, now, gateways);
  await raise(tx, alarm, now, gateways);
}
