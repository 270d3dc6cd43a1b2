// A gateway's use of its data plan.
import type { VNode } from 'preact';
import { formatDataSize } from '../../../../shared/text/units.ts';
import type { DataUse } from '../../../../shared/wire/data-use.ts';
import { formatLength } from '../format.ts';
import { Badge, Card } from '../parts/basics.tsx';
import type { Worded } from '../words.ts';

const STATES: Record<NonNullable<DataUse['budget']>['state'], Worded> = {
  within: ['Within its budget', 'good'],
  at_risk: ['Heading over', 'warn'],
  spacing: ['Sending less often', 'info'],
  holding: ['Holding readings back', 'warn'],
  spent: ['Spent', 'bad'],
  overrun: ['Sending beyond it', 'bad'],
};

/** The plan renews by the date in UTC, whatever the reader's zone. */
const RENEWAL = new Intl.DateTimeFormat(undefined, { day: 'numeric', month: 'short', timeZone: 'UTC' });

export function MobileData({ use, isOnline }: { use: DataUse | null; isOnline: boolean }): VNode | null {
  if (!use) return null;
  const { used_bytes, forecast_bytes, renews_on, budget } = use;
  return (
    <Card title="Mobile data" aside={budget && <Badge of={STATES[budget.state]} />}>
      <dl class="facts padded">
        <div>
          <dt>Used so far</dt>
          <dd>
            {formatDataSize(used_bytes)}
            <small>{isOnline ? 'as of the last hour' : 'when last heard'}</small>
          </dd>
        </div>
        <div>
          <dt>Forecast</dt>
          <dd>
            {forecast_bytes === null ? <span class="faint">Not known yet</span> : formatDataSize(forecast_bytes)}
            <small>by {RENEWAL.format(new Date(renews_on))}</small>
          </dd>
        </div>
        <div>
          <dt>Budget</dt>
          <dd>
            {budget ? formatDataSize(budget.bytes) : <span class="faint">None set</span>}
            {budget && <small>{Math.floor((100 * used_bytes) / budget.bytes)}% used</small>}
          </dd>
        </div>
        {!!budget?.send_every_ms && (
          <div>
            <dt>To fit, it sends every</dt>
            <dd>{formatLength(budget.send_every_ms)}</dd>
          </div>
        )}
      </dl>
    </Card>
  );
}
