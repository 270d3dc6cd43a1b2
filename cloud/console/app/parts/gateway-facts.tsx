// A gateway's vital signs, as both the fleet and its own page show them.
import type { ComponentChildren } from 'preact';
import { linkTo } from '../address.ts';
import type { Gateway } from '../answers.ts';
import { DELIVERY_MS, formatCount, formatLength, HOUR_MS, SECOND_MS } from '../format.ts';
import { CLOCKS, LINKS } from '../words.ts';
import { Age, Badge, Light } from './basics.tsx';
import type { Column } from './table.tsx';

type Vitals = Omit<Gateway, 'devices'>;

export function isOutOfTouch({ link }: Pick<Gateway, 'link'>): boolean {
  return link === 'offline' || link === 'silent';
}

function link(gateway: Vitals): ComponentChildren {
  const since = gateway.disconnected_at ?? gateway.last_seen_at;
  return (
    <>
      <Light of={LINKS[gateway.link]} />
      {isOutOfTouch(gateway) && since && (
        <small>
          last heard <Age of={since} />
        </small>
      )}
    </>
  );
}

function backlog(gateway: Vitals): ComponentChildren {
  const { pending, drain_seconds, problems } = gateway;
  if (pending === null) return null;
  if (isOutOfTouch(gateway)) return <span class="faint">Unknown until it is back</span>;
  if (pending === 0 || (gateway.oldest_pending_age_ms ?? Number.POSITIVE_INFINITY) < DELIVERY_MS)
    return <span class="faint">None</span>;
  const drain = drain_seconds === null ? null : `drains in ${formatLength(Math.max(1, drain_seconds) * SECOND_MS)}`;
  return (
    <>
      {formatCount(pending, 'record')}
      <small>{problems.includes('never_drains') ? 'growing' : drain}</small>
      {gateway.last_seen_at && (
        <small>
          reported <Age of={gateway.last_seen_at} />
        </small>
      )}
    </>
  );
}

function buffer(gateway: Vitals): ComponentChildren {
  if (gateway.hours_left === null) return null;
  return (
    <>
      {gateway.hours_left > 2 * 365 * 24 ? 'Years' : formatLength(gateway.hours_left * HOUR_MS)}
      {isOutOfTouch(gateway) && <small>when last heard</small>}
    </>
  );
}

function alarms({ id, active_alarms }: Vitals): ComponentChildren {
  if (!active_alarms) return active_alarms === null ? null : <span class="faint">None</span>;
  return (
    <a href={linkTo('alarms', '', { gateway: id, show: 'active' })}>
      <Badge of={[`${formatCount(active_alarms)} active`, 'bad']} />
    </a>
  );
}

export const VITALS: Column<Vitals>[] = [
  ['Link', link],
  ['Newest data', ({ newest_data_at }) => newest_data_at && <Age of={newest_data_at} />],
  ['Backlog', backlog],
  ['Buffer left', buffer],
  ['Clock', ({ clock }) => clock && (clock === 'unsynced' ? <Badge of={CLOCKS[clock]} /> : CLOCKS[clock][0])],
  ['Alarms', alarms],
];
