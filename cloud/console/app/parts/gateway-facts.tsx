// A gateway's vital signs, as both the fleet and its own page show them.
import type { ComponentChildren } from 'preact';
import { linkTo } from '../address.ts';
import type { Gateway } from '../answers.ts';
import { DELIVERY_MS, formatCount, formatLength, HOUR_MS, SECOND_MS } from '../format.ts';
import { CLOCKS, linkInWords } from '../words.ts';
import { Age, Badge, Light } from './basics.tsx';
import type { Column } from './table.tsx';

type Vitals = Omit<Gateway, 'devices'>;

function link({ link, problems, last_heard_at }: Vitals): ComponentChildren {
  return (
    <>
      <Light of={linkInWords({ link, problems })} />
      {link !== 'online' && last_heard_at && (
        <small>
          last heard <Age of={last_heard_at} />
        </small>
      )}
    </>
  );
}

function newest({ newest_data_at, held_for_ms }: Vitals): ComponentChildren {
  return (
    newest_data_at && (
      <>
        <Age of={newest_data_at} />
        {held_for_ms > 0 && <small>sent every {formatLength(held_for_ms)}</small>}
      </>
    )
  );
}

function backlog({ pending, oldest_pending_age_ms, drain_seconds, problems, send_every_ms }: Vitals): ComponentChildren {
  if (problems.includes('out_of_touch') || problems.includes('cloud_outage'))
    return <span class="faint">Unknown until it is back</span>;
  if (pending === null) return null;
  const isOnItsUsualWay = (oldest_pending_age_ms ?? Number.POSITIVE_INFINITY) < DELIVERY_MS + (send_every_ms ?? 0);
  if (pending === 0 || (isOnItsUsualWay && !problems.includes('backlog') && !problems.includes('over_budget')))
    return <span class="faint">None</span>;
  const drain = drain_seconds ? `drains in ${formatLength(drain_seconds * SECOND_MS)}` : null;
  return (
    <>
      {formatCount(pending, 'record')}
      <small>{problems.includes('never_drains') ? 'growing' : drain}</small>
    </>
  );
}

function buffer(gateway: Vitals): ComponentChildren {
  if (gateway.hours_left === null) return null;
  return (
    <>
      {gateway.hours_left > 2 * 365 * 24 ? 'Years' : formatLength(gateway.hours_left * HOUR_MS)}
      {gateway.link !== 'online' && <small>when last heard</small>}
    </>
  );
}

function alarms({ id, link, active_alarms }: Vitals): ComponentChildren {
  if (!active_alarms)
    return active_alarms === null ? null : <span class="faint">{link === 'online' ? 'None' : 'None known'}</span>;
  return (
    <a href={linkTo('alarms', '', { gateway: id, show: 'active' })}>
      <Badge of={[`${formatCount(active_alarms)} active`, 'bad']} />
    </a>
  );
}

export const VITALS: Column<Vitals>[] = [
  ['Link', link],
  ['Newest data', newest],
  ['Backlog', backlog],
  ['Buffer left', buffer],
  ['Clock', ({ clock }) => clock && (clock === 'unsynced' ? <Badge of={CLOCKS[clock]} /> : CLOCKS[clock][0])],
  ['Alarms', alarms],
];
