import type { VNode } from 'preact';
import { change, linkWith } from '../address.ts';
import type { Consumption, Device, GatewayDetail } from '../answers.ts';
import { ask, nowMs, ofDevice, ofGateway, withQuery } from '../api.ts';
import { DAY_MS, formatDay, formatUnit, formatValue, TIME_ZONE } from '../format.ts';
import { SELDOM_MS, useLoaded } from '../live.ts';
import { Card, Empty, Loaded } from '../parts/basics.tsx';
import { fixedRange } from './range.ts';

type Counter = Consumption['counters'][number];

const DAYS = 14;
const FLAGS: Record<Counter['periods'][number]['flags'][number], string> = {
  partial: 'part of the day',
  estimated: 'estimated across a gap',
  glitch: 'a glitch was left out',
  reset: 'the counter was reset',
  jump: 'a jump was left out',
  uncalibrated: 'needs a CT ratio',
};

function Days({ counter: { periods, unit } }: { counter: Counter }): VNode {
  const first = periods.findIndex(({ value, flags }) => value !== null || flags.includes('uncalibrated'));
  if (first < 0) return <Empty title={`Fewer than two readings of this counter in the last ${DAYS} days`} />;
  const most = Math.max(...periods.map(({ value }) => value ?? 0)) || 1;
  return (
    <ol class="days padded">
      {periods
        .slice(first)
        .reverse()
        .map(({ start, end, value, flags }) => (
          <li key={start}>
            <a href={linkWith(fixedRange(Date.parse(start), Date.parse(end)))}>
              {formatDay(start.slice(0, 'YYYY-MM-DDTHH:mm'.length))}
            </a>
            <span class="track">
              <span
                class={flags.length > 0 ? 'bar flagged' : 'bar'}
                style={{ width: `${(100 * Math.max(0, value ?? 0)) / most}%` }}
              />
              {flags.length > 0 && <small>{flags.map((flag) => FLAGS[flag]).join(', ')}</small>}
            </span>
            <span>{value === null ? 'not known' : `${formatValue(value)} ${formatUnit(unit)}`}</span>
          </li>
        ))}
    </ol>
  );
}

/** A site's days are those of its own time zone, where it has one. */
async function zoneOf(id: string): Promise<string> {
  const { gateway_id } = await ask<Device>(ofDevice(id));
  return (await ask<GatewayDetail>(ofGateway(gateway_id))).timezone ?? TIME_ZONE;
}

export function ConsumptionCard({ id, counters, chosen }: { id: string; counters: string[]; chosen?: string }): VNode {
  const variable = chosen ?? counters[0];
  const load = async (): Promise<Consumption> => {
    const query = { per: 'day', tz: await zoneOf(id), variable, from: nowMs() - (DAYS - 1) * DAY_MS };
    return ask(withQuery(ofDevice(id, 'consumption'), query));
  };
  const live = useLoaded(`consumption ${variable}`, load, SELDOM_MS);
  const picker = (
    <select
      aria-label="Counter"
      value={variable}
      onChange={({ currentTarget }) => change({ counter: currentTarget.value }, { replace: true })}
    >
      {counters.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
  return (
    <Card title="Daily consumption" aside={picker}>
      <Loaded live={live}>
        {({ counters: found, tz }) => (
          <>
            {found.map((counter) => (
              <Days key={counter.unit} counter={counter} />
            ))}
            {tz !== TIME_ZONE && <p class="padded faint">Days are those of the site, in {tz}.</p>}
          </>
        )}
      </Loaded>
    </Card>
  );
}
