// A program: pulls polls from JetStream and writes the rows that Holdfast writes, into the same table, by the same COPY.
// It acknowledges each batch after its commit. It has no ledger and no conflict check, which only makes it faster.

import { copyChunks, POLLS_TARGET, type PollRow } from '../../../cloud/history/store/poll-rows.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { VARIABLES } from '../../../gateway/simulate/electrical.ts';
import { connectNats, type NatsMessage, STREAM } from './nats-client.ts';

const BATCH = 2500;
const EPOCH = {
  key: 1,
  id: '',
  gatewayKey: 1,
  gateway: '',
  bootId: '',
  confirmations: [],
  timeVersion: 0,
  hasTwin: false,
  stored: [],
  lost: [],
};

const [port, databaseUrl] = process.argv.slice(2) as [string, string];
const db = connectPostgres(databaseUrl);
const nats = await connectNats(Number(port));
const text = new TextDecoder();
let rows: PollRow[] = [];
let stored = 0;
let writing = Promise.resolve();

function rowOf({ seq, data }: NatsMessage): PollRow {
  const poll = JSON.parse(text.decode(data)) as Record<string, number> & { d: number; t: number };
  const values = VARIABLES.map((name) => poll[name] as number);
  return {
    seq,
    reading: { kind: 'reading', monoMs: 0, wallMs: poll.t, synced: true, layout: poll.d, values, qualities: null },
    layout: { key: poll.d, deviceKey: poll.d, width: values.length, scaling: null },
  };
}

function receive(message: NatsMessage): void {
  rows.push(rowOf(message));
  if (rows.length < BATCH && message.info.pending > 0) return;
  const batch = rows;
  rows = [];
  // The next batch is fetched and parsed while this one is written.
  writing = writing.then(async () => {
    await db.transaction((tx) => tx.copy(POLLS_TARGET, copyChunks(batch, EPOCH, Date.now())));
    message.ack();
    stored += batch.length;
    console.log(stored);
  });
}

const manager = await nats.jetstreamManager();
await manager.consumers.add(STREAM, { durable_name: 'cloud', ack_policy: 'all', max_ack_pending: 8 * BATCH });
console.error('consuming');
await (await nats.jetstream().consumers.get(STREAM, 'cloud')).consume({ callback: receive, max_messages: 4 * BATCH });
