// The records of a gateway that are not simply stored.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Address } from '../address.ts';
import type { Conflict, Loss, ParkedGroup } from '../answers.ts';
import { ask, ofGateway, withQuery } from '../api.ts';
import { formatCount, formatSpan, formatTime } from '../format.ts';
import { SELDOM_MS, useAnswer } from '../live.ts';
import { Card, Empty, Loaded, Notice } from '../parts/basics.tsx';
import { useMayOperate } from '../parts/caller.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { inWords } from '../words.ts';

const PAGE_SIZE = 10;

type Props = Omit<Address, 'page'>;

function pathOf(id: string, list: string, page: number): string {
  return withQuery(ofGateway(id, list), { limit: PAGE_SIZE, cursor: page * PAGE_SIZE });
}

function whenLost({ from_time, to_time }: Loss): string {
  if (from_time && to_time) return formatSpan(from_time, to_time);
  return from_time ? `After ${formatTime(from_time)}` : to_time ? `Before ${formatTime(to_time)}` : 'Time not known';
}

function seqsLost({ first_seq, last_seq }: Loss): string {
  if (first_seq === null) return 'never accepted';
  return `${formatCount(first_seq)} to ${last_seq === null ? 'an unknown end' : formatCount(last_seq)}`;
}

export function Losses({ id, query }: Props): VNode {
  const page = pageOf(query.losses);
  const live = useAnswer<{ total: number; losses: Loss[] }>(pathOf(id, 'losses', page), SELDOM_MS);
  return (
    <Card title="Losses">
      <Loaded live={live}>
        {({ total, losses }) =>
          total === 0 ? (
            <Empty title="Nothing has been lost" />
          ) : (
            <Table
              rows={losses}
              columns={[
                ['When', whenLost],
                ['Reason', ({ reason }) => inWords(reason)],
                ['Epoch', ({ epoch }) => <code>{epoch}</code>],
                ['Sequence numbers', seqsLost],
                [
                  'Records',
                  ({ records, first_seq, last_seq }) => `${formatCount(records)}${first_seq && !last_seq ? ' or more' : ''}`,
                  'number',
                ],
              ]}
            />
          )
        }
      </Loaded>
      {live.data && <Pager name="losses" page={page} size={PAGE_SIZE} total={live.data.total} />}
    </Card>
  );
}

export function Conflicts({ id, query }: Props): VNode {
  const page = pageOf(query.conflicts);
  const live = useAnswer<{ total: number; conflicts: Conflict[] }>(pathOf(id, 'conflicts', page), SELDOM_MS);
  return (
    <Card title="Conflicts">
      <Loaded live={live}>
        {({ total, conflicts }) =>
          total === 0 ? (
            <Empty title="No conflicts">A record that came again with other content would be listed here.</Empty>
          ) : (
            <Table
              rows={conflicts}
              columns={[
                ['Received', ({ received_time }) => formatTime(received_time)],
                ['Epoch', ({ epoch }) => <code>{epoch}</code>],
                ['Sequence number', ({ seq }) => formatCount(seq), 'number'],
              ]}
            />
          )
        }
      </Loaded>
      {live.data && <Pager name="conflicts" page={page} size={PAGE_SIZE} total={live.data.total} />}
    </Card>
  );
}

export function Parked({ id }: { id: string }): VNode {
  const live = useAnswer<{ parked: ParkedGroup[] }>(withQuery('parked', { gateway: id }), SELDOM_MS);
  const [isAsking, setAsking] = useState(false);
  const [outcome, setOutcome] = useState('');

  async function replay(): Promise<void> {
    const body = { gateway: id };
    const { stored, more } = await ask<{ stored: number; more: boolean }>('parked/replay', { method: 'POST', body });
    setOutcome(`Stored ${formatCount(stored, 'record')}.${more ? ' There are more to try.' : ''}`);
  }

  const button = useMayOperate() && Boolean(live.data?.parked.length) && (
    <button type="button" onClick={() => setAsking(true)}>
      Try to store…
    </button>
  );
  return (
    <Card title="Parked records" aside={button}>
      {outcome && <Notice tone="info">{outcome}</Notice>}
      <Loaded live={live}>
        {({ parked }) =>
          parked.length === 0 ? (
            <Empty title="Nothing is parked">A record that the cloud cannot store would wait here, with the reason.</Empty>
          ) : (
            <Table
              rows={parked}
              columns={[
                ['Device', ({ device_id }) => device_id],
                ['Reason', ({ reason, owner_id }) => `${inWords(reason)}${owner_id ? ` (it belongs to ${owner_id})` : ''}`],
                ['Last received', ({ last_received }) => formatTime(last_received)],
                ['Records', ({ records }) => formatCount(records), 'number'],
              ]}
            />
          )
        }
      </Loaded>
      {isAsking && (
        <Dialog title="Store parked records?" verb="Store them" onConfirm={replay} onClose={() => setAsking(false)}>
          <p>Records whose cause has been fixed are stored. The others stay parked.</p>
        </Dialog>
      )}
    </Card>
  );
}
