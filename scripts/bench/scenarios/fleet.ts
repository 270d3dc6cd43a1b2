// One ingest process under a whole fleet, and that fleet's return after all its connections have dropped at once.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Layout } from '../../../shared/records/layout.ts';
import type { Reading } from '../../../shared/records/record.ts';
import { HEARTBEAT_EVERY_MS } from '../../../shared/wire/health.ts';
import { queryOnce } from '../../rigs/postgres.ts';
import type { Scope } from '../../rigs/processes.ts';
import { reading, ScriptedGateway } from '../../rigs/scripted-gateway.ts';
import { spreadOf } from '../../rigs/statistics.ts';
import { apiOf, routeMs } from '../cloud/api.ts';
import { layoutsOf, registerGateways } from '../cloud/gateways.ts';
import type { Figure, Settings } from '../figure.ts';
import { type Cloud, startCloud } from '../holdfast.ts';
import { cpuPercent, millisecondsOf, usageOf } from '../usage.ts';
import { DEVICES, meterValues, VALUES_PER_POLL } from '../workload.ts';

const GATEWAYS = 2000;
const BATCH_EVERY_MS = 10_000;
const POLLS_PER_BATCH = (DEVICES * BATCH_EVERY_MS) / 1000;
const MAX_STEADY_SECONDS = 60;
/** An answer that takes longer than this counts as none. */
const TIMEOUT_MS = 60_000;

interface Member {
  id: string;
  token: string;
  layouts: Layout[];
  gateway?: ScriptedGateway;
  nextSeq: number;
}

/** The values are made once, since the load shares its cores with what it measures. */
function batchMaker(): () => Reading[] {
  const valuesOf = meterValues();
  const offsetMsOf = (poll: number): number => 1000 * Math.floor(poll / DEVICES);
  const values = Array.from({ length: POLLS_PER_BATCH }, (_, poll) => valuesOf(poll % DEVICES, offsetMsOf(poll)));
  return () => {
    const startMs = Date.now() - BATCH_EVERY_MS;
    return values.map((ofPoll, poll) => reading((poll % DEVICES) + 1, startMs + offsetMsOf(poll), ofPoll));
  };
}

/** Whether it was acknowledged in time. */
function send(member: Member, records: Reading[], layouts?: Layout[]): Promise<boolean> {
  const answer = (member.gateway as ScriptedGateway).send(records, { firstSeq: member.nextSeq, layouts });
  member.nextSeq += records.length;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, TIMEOUT_MS, false);
    void answer.then((message) => {
      clearTimeout(timer);
      resolve(message.type === 'ack' && !message.parked);
    });
  });
}

/** All in the same instant, without the jitter of real gateways. Each sends what a real one does on a new connection. */
async function connectAll({ rig }: Cloud, members: Member[], nextBatch: () => Reading[]): Promise<void> {
  const url = `mqtt://127.0.0.1:${rig.mqttPort}`;
  await Promise.all(
    members.map(async (member) => {
      const options = { epoch: member.gateway?.epoch, connectTimeout: TIMEOUT_MS };
      member.gateway = await ScriptedGateway.connect(url, member.id, member.token, options);
      void member.gateway.heartbeat();
      if (!(await send(member, nextBatch(), member.layouts))) throw new Error(`${member.id} was not acknowledged.`);
    }),
  );
}

/** How long each batch waited for its ack, counted from when it was due. Null where none came. */
async function steadyLoad(members: Member[], rounds: number, nextBatch: () => Reading[]): Promise<(number | null)[]> {
  const waits: Promise<number | null>[] = [];
  const startMs = performance.now();
  for (let round = 0; round < rounds; round++) {
    for (const [index, member] of members.entries()) {
      const dueMs = startMs + (round + index / members.length) * BATCH_EVERY_MS;
      while (performance.now() < dueMs) await sleep(dueMs - performance.now());
      waits.push(send(member, nextBatch()).then((acked) => (acked ? performance.now() - dueMs : null)));
      if ((round + index) % (HEARTBEAT_EVERY_MS / BATCH_EVERY_MS) === 0) void member.gateway?.heartbeat();
    }
  }
  return Promise.all(waits);
}

async function bytesAValue({ postgres }: Cloud): Promise<number> {
  const [row] = await queryOnce<{ bytes: number }>(
    postgres.url,
    `select pg_total_relation_size('holdfast.polls')::double precision / count(*) / ${VALUES_PER_POLL} as bytes from holdfast.polls`,
  );
  return row?.bytes ?? Number.NaN;
}

export async function fleet(scope: Scope, { seconds, progress }: Settings): Promise<Figure[]> {
  const cloud = await startCloud(scope);
  const { pid } = cloud.rig.process;
  const ids = Array.from({ length: GATEWAYS }, (_, index) => `site-${index + 1}`);
  const tokens = await registerGateways(cloud, ids);
  const members = ids.map(
    (id, index): Member => ({ id, token: tokens[index] as string, layouts: layoutsOf(id, DEVICES), nextSeq: 1 }),
  );
  const dropAll = (): void => {
    for (const { gateway } of members) gateway?.client.stream.destroy();
  };
  scope.defer(dropAll);
  const nextBatch = batchMaker();

  progress(`${GATEWAYS} new gateways connect`);
  const enrolMs = await millisecondsOf(() => connectAll(cloud, members, nextBatch));
  progress('steady load');
  const before = usageOf(pid);
  const waits = await steadyLoad(members, Math.ceil((1000 * Math.min(seconds, MAX_STEADY_SECONDS)) / BATCH_EVERY_MS), nextBatch);
  const steady = usageOf(pid);
  const acks = spreadOf(waits.filter((ms) => ms !== null));
  progress('all reconnect');
  dropAll();
  const recoveryMs = await millisecondsOf(() => connectAll(cloud, members, nextBatch));
  const figures: Figure[] = [
    { what: `${GATEWAYS} new gateways at once, until all are acknowledged, s`, holdfast: enrolMs / 1000 },
    { what: 'Batches acknowledged, %', holdfast: (100 * acks.count) / waits.length, atLeast: 100 },
    { what: 'Ack, median, ms', holdfast: acks.median },
    { what: 'Ack, 99th percentile, ms', holdfast: acks.p99, atMost: BATCH_EVERY_MS },
    { what: 'Ingest CPU, % of a core', holdfast: cpuPercent(before, steady) },
    { what: 'Ingest peak memory, MiB', holdfast: steady.peakMiB },
    { what: 'All reconnect at once, until all are acknowledged, s', holdfast: recoveryMs / 1000 },
    { what: 'Ingest peak memory after that, MiB', holdfast: usageOf(pid).peakMiB },
    { what: 'PostgreSQL, bytes a value with indexes', holdfast: await bytesAValue(cloud), atMost: 22 },
  ];
  const get = await apiOf(cloud);
  for (const path of ['gateways', 'devices', 'devices/site-1.m1/latest', 'devices/site-1.m1/series']) {
    figures.push({ what: `GET ${path} in this fleet, ms`, holdfast: await routeMs(get, path) });
  }
  return figures;
}
