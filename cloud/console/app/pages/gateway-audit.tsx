import type { VNode } from 'preact';
import type { Address } from '../address.ts';
import type { Audit, GatewayDetail } from '../answers.ts';
import { ofGateway } from '../api.ts';
import { formatClock, formatCount, formatTime } from '../format.ts';
import { SELDOM_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Loaded, Notice } from '../parts/basics.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { type Column, Table } from '../parts/table.tsx';

const EPOCHS_PER_PAGE = 10;
const SHARES = [
  ['stored', 'Stored', 'measured'],
  ['pending', 'Still on the gateway', 'on_its_way'],
  ['lost', 'Lost, with a reason', 'lost'],
  ['parked', 'Parked', 'parked'],
  ['expired', 'Removed by retention', 'not_measured'],
  ['unexplained', 'Unexplained', 'not_answering'],
] as const;

function Totals({ audit: { totals, epochs } }: { audit: Audit }): VNode {
  if (totals.accepted === 0) return <Empty title="No records yet" />;
  return (
    <div class="padded">
      <div class="shares" aria-hidden="true">
        {SHARES.filter(([key]) => totals[key] > 0).map(([key, , pattern]) => (
          <span key={key} class={`state ${pattern}`} style={{ flexGrow: totals[key] }} />
        ))}
      </div>
      <dl class="facts">
        <div>
          <dt>Accepted</dt>
          <dd>{formatCount(totals.accepted)}</dd>
        </div>
        {SHARES.map(([key, label, pattern]) => (
          <div key={key}>
            <dt>
              <span class={`swatch state ${pattern}`} /> {label}
            </dt>
            <dd class={totals[key] > 0 ? undefined : 'faint'}>{formatCount(totals[key])}</dd>
          </div>
        ))}
      </dl>
      {epochs.some(({ open_ended_loss }) => open_ended_loss) && (
        <Notice tone="warn">The end of an epoch is not known, so more may be lost than is counted.</Notice>
      )}
      {totals.uncertain_times > 0 && (
        <Notice tone="warn">{formatCount(totals.uncertain_times, 'record')} stored with a time that cannot be trusted.</Notice>
      )}
      {totals.not_compared > 0 && (
        <p class="faint">
          The oldest {formatCount(totals.not_compared)} are counted from the ledger alone. <code>holdfast-cloud audit</code>{' '}
          compares them all.
        </p>
      )}
    </div>
  );
}

/** The audit, and the epochs with their part of it. */
export function AuditCards({ gateway, query }: { gateway: GatewayDetail; query: Address['query'] }): VNode {
  const live = useAnswer<Audit>(ofGateway(gateway.id, 'audit'), SELDOM_MS);
  const audited = new Map(live.data?.epochs.map((epoch) => [epoch.epoch, epoch]));
  const page = pageOf(query.epochs);
  const counted = (label: string, key: 'accepted' | 'stored' | 'pending' | 'lost'): Column<{ id: string }> => [
    label,
    ({ id }) => (audited.has(id) ? formatCount(audited.get(id)?.[key] ?? 0) : null),
    'number',
  ];
  const verdict = live.data && (
    <span class="badges">
      <span class="faint">as of {formatClock(live.atMs ?? 0)}</span>
      <Badge of={live.data.ok ? ['Every record is accounted for', 'good'] : ['Some records are unexplained or doubled', 'bad']} />
    </span>
  );
  return (
    <>
      <Card title="Audit" aside={verdict}>
        <Loaded live={live}>{(audit) => <Totals audit={audit} />}</Loaded>
      </Card>
      <Card title="Epochs" aside={<span class="faint">One for each start of the daemon</span>}>
        {gateway.epochs.length === 0 ? (
          <Empty title="It has not connected yet" />
        ) : (
          <Table
            rows={gateway.epochs.slice(page * EPOCHS_PER_PAGE, (page + 1) * EPOCHS_PER_PAGE)}
            columns={[
              ['Epoch', ({ id }) => <code>{id}</code>],
              ['State', ({ ended_at }) => <Badge of={ended_at ? ['ended', 'plain'] : ['current', 'good']} />, 'wide'],
              ['First heard', ({ first_alive_at }) => first_alive_at && formatTime(first_alive_at)],
              ['Last heard', ({ last_alive_at }) => last_alive_at && formatTime(last_alive_at)],
              counted('Accepted', 'accepted'),
              counted('Stored', 'stored'),
              counted('To come', 'pending'),
              counted('Lost', 'lost'),
            ]}
          />
        )}
        <Pager name="epochs" page={page} size={EPOCHS_PER_PAGE} total={gateway.epochs.length} />
      </Card>
    </>
  );
}
