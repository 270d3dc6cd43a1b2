// A long history, written by SQL as ingest would have written it, and rolled up by the product's own code.

import { updateHistory } from '../../../cloud/history/rollups/worker.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { givenClock } from '../../../demo/given-clock.ts';
import { queryOnce } from '../../rigs/postgres.ts';
import { reading, ScriptedGateway } from '../../rigs/scripted-gateway.ts';
import type { Cloud } from '../holdfast.ts';
import { millisecondsOf } from '../usage.ts';
import { DEVICES, VALUES_PER_POLL } from '../workload.ts';
import { layoutsOf, registerGateways } from './gateways.ts';

export interface Site {
  gateway: string;
  devices: number;
  everyMs: number;
  /** Of each device. */
  polls: number;
}

export interface Store {
  /** One device that holds most of the values. */
  large: Site;
  /** One of the gateways of the reference workload, whose devices' rows are interleaved. */
  fleet: Site;
  /** A meter with a year of history for every 100 million values. */
  slow: Site;
  endMs: number;
  rollupMs: number;
}

const FLEET_GATEWAYS = 5;
const SLOW_EVERY_MS = 300_000;
const SHARES = { large: 0.6, slow: 0.0127 };
const FIRST_VALUES = [230, 230, 230, 2, 2, 2, 1300, 400, 0.9, 50, 0, 0];

// In the order of FIRST_VALUES: noise around each, and two counters that rise.
const VALUES = [...FIRST_VALUES.slice(0, -2).map((usual) => `${usual} * (0.99 + random() / 50)`), 'n * 0.0004', 'n * 0.00001'];
const FILL = `
  with site as (
    select e.gateway_key, e.key as epoch_key, array_agg(d.key order by d.key) as devices, array_agg(d.layout_key order by d.key) as layouts
    from holdfast.gateways g join holdfast.epochs e on e.gateway_key = g.key join holdfast.devices d on d.gateway_key = g.key
    where g.id = $1 group by e.key
  ), filled as (
    insert into holdfast.polls (seq, event_time, received_time, digest, gateway_key, epoch_key, device_key, layout_key, singles)
    select seq, at, at + interval '5 seconds', seq, gateway_key, epoch_key, devices[device], layouts[device], array[${VALUES}]::real[]
    from (select *, generate_series($2::integer + 1, $3::integer) as seq from site) seqs,
      lateral (select (seq - 1) / $2 as n, (seq - 1) % $2 + 1 as device) poll,
      lateral (select $4::timestamptz + n * $5::interval as at) timed
  )
  update holdfast.epochs set stored = int8multirange(int8range(1, $3 + 1)), accepted_seq = $3 from site where key = epoch_key`;

export function startMsOf({ polls, everyMs }: Site, endMs: number): number {
  return endMs - (polls - 1) * everyMs;
}

/** Through ingest, which registers the epoch, the layouts and the devices. */
async function sendFirstPolls({ rig }: Cloud, site: Site, token: string, endMs: number): Promise<void> {
  const gateway = await ScriptedGateway.connect(`mqtt://127.0.0.1:${rig.mqttPort}`, site.gateway, token);
  const layouts = layoutsOf(site.gateway, site.devices, site.everyMs);
  const records = layouts.map((_, index) => reading(index + 1, startMsOf(site, endMs), FIRST_VALUES.map(Math.fround)));
  await gateway.send(records, { layouts });
  await gateway.heartbeat();
  await gateway.close();
}

/** The history ends now, so its last hour is not rolled up, as on a live system. */
export async function fillStore(cloud: Cloud, values: number): Promise<Store> {
  const siteOf = (gateway: string, share: number, devices: number, everyMs = 1000): Site => {
    return { gateway, devices, everyMs, polls: Math.ceil((values * share) / VALUES_PER_POLL / devices) };
  };
  const [large, slow] = [siteOf('large', SHARES.large, 1), siteOf('slow', SHARES.slow, 1, SLOW_EVERY_MS)];
  const fleet = Array.from({ length: FLEET_GATEWAYS }, (_, index) =>
    siteOf(`site-${index + 1}`, (1 - SHARES.large - SHARES.slow) / FLEET_GATEWAYS, DEVICES),
  );
  const sites = [large, slow, ...fleet];
  const endMs = Date.now();
  const tokens = await registerGateways(
    cloud,
    sites.map(({ gateway }) => gateway),
  );
  for (const [index, site] of sites.entries()) await sendFirstPolls(cloud, site, tokens[index] as string, endMs);
  await cloud.rig.process.stop();
  const { url } = cloud.postgres;
  const fill = (site: Site): Promise<unknown> =>
    queryOnce(url, FILL, [
      site.gateway,
      site.devices,
      site.devices * site.polls,
      new Date(startMsOf(site, endMs)),
      `${site.everyMs} ms`,
    ]);
  const fillOthers = async (): Promise<void> => {
    for (const site of [slow, ...fleet]) await fill(site);
  };
  await Promise.all([fill(large), fillOthers()]);
  // Autovacuum would have come by during so long a history.
  await queryOnce(url, 'vacuum analyze');
  const db = connectPostgres(url);
  const rollupMs = await millisecondsOf(async () => {
    while ((await updateHistory(db, givenClock())) === 'worked');
  }).finally(() => db.close());
  await queryOnce(url, 'vacuum analyze holdfast.rollups, holdfast.stale_hours, holdfast.follower_positions');
  await cloud.rig.start();
  return { large, slow, fleet: fleet[0] as Site, endMs, rollupMs };
}
