import { beforeAll, describe, expect, test } from 'vitest';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../scripts/rigs/processes.ts';
import { startRedis } from '../../scripts/rigs/redis.ts';
import { eventually, startSite } from '../support/alarms/rig.ts';
import { startTestCloud } from '../support/cloud.ts';
import { meter, T } from '../support/history.ts';
import { hurried } from '../support/hurried.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres'), 'redis-server'))('one bad item', () => {
  const scope = suiteScope();
  let cloud: unknown;
  let redis: unknown;
  beforeAll(async () => {
    const postgres = await startPostgres(scope, { fsync: 'off' });
    redis = await startRedis(scope);
    cloud = await startTestCloud(scope, {
      databaseUrl: postgres.url,
      redisUrl: redis.url,
      schedule: hurried,
      driftCheckEveryMs: 1000,
    });
  });
  const setAsideBy = (worker) => eventually(() => cloud.metric(`holdfast_worker_items_set_aside{worker="${worker}"}`));

  /** Makes the database refuse what a gateway's rows in `table` would become. Returns how to end that. */
  async function refuse(table, { id }, condition = 'true') {
    const [{ key }] = await cloud.db.query('select key from holdfast.gateways where id = $1', [id]);
    await cloud.db.query(
      `alter table holdfast.${table} add constraint refused check (not (gateway_key = ${key} and ${condition})) not valid`,
    );
    const mend = () => cloud.db.query(`alter table holdfast.${table} drop constraint if exists refused`);
    testScope().defer(mend);
    return mend;
  }

  test("holds up no other epoch's correction", async () => {
    const [bad, good] = [await meter(cloud), await meter(cloud)];
    const mend = await refuse('polls', bad.gateway, 'corrected is true');
    for (const m of [bad, good]) {
      await m.send([[0, 1, { synced: false }]]);
      await cloud.db.query('update holdfast.epochs set true_offset_ms = $2 where id = $1', [m.gateway.epoch, T]);
    }
    await cloud.db.query('insert into holdfast.pending_corrections select gateway_key, key, stored, 0 from holdfast.epochs');
    await eventually(() => good.get('latest')).toMatchObject({ clock: 'corrected' });
    await setAsideBy('correct times').toBe(1);
    await mend();
    await eventually(() => bad.get('latest')).toMatchObject({ clock: 'corrected' });
    await setAsideBy('correct times').toBe(0);
  });

  test("holds up no other gateway's commands, rule results or summary", async () => {
    const sites = [await startSite(cloud), await startSite(cloud)];
    const [bad, good] = sites;
    const contact = await good.contact({ gateways: sites.map(({ id }) => id) });
    await refuse('commands', bad, 'handed_at is not null');
    await refuse('group_reports', bad);
    await refuse('deliveries', bad);
    for (const site of sites) {
      const group = site.fileGroup();
      const commands = site.list('commands', [{ device: site.device, name: 'stop', idempotent: true }]);
      await site.gateway.send([site.list('rules', [group]), commands, site.alarm('trigger', {}, T)]);
      await cloud.api(`devices/${site.device}/commands`, { method: 'POST', body: { name: 'stop' } });
      await site.gateway.heartbeat({ rules: [[site.device, group.name, 'file', group.hash, Date.now(), 't', []]] });
    }
    for (const worker of ['send commands', 'store rule results', 'gather summaries']) await setAsideBy(worker).toBe(1);
    await eventually(() => good.gateway.received.map(({ type }) => type)).toContain('command');
    await eventually(() => cloud.db.query('select device_id from holdfast.group_reports')).toEqual([{ device_id: good.device }]);
    expect((await contact.got(1))[0].body).toMatchObject({ type: 'summary', gateway_id: good.id });
  });

  test("keeps no other device's cached detail from being mended, and its own is removed", async () => {
    const [bad, good] = [await startSite(cloud), await startSite(cloud)];
    const cached = async ({ device }) => JSON.parse(await redis.client.get(`device:${device}:detail`));
    for (const site of [bad, good])
      await until('it is cached', async () => (await site.get(`devices/${site.device}`)) && cached(site));
    await cloud.db.transaction((tx) =>
      tx.script(`set local session_replication_role = replica;
        update holdfast.devices set created_at = 'infinity' where id = '${bad.device}'; update holdfast.devices set firmware = 'new'`),
    );
    await eventually(() => cached(good)).toMatchObject({ identity: { firmware: 'new' } });
    await eventually(() => cached(bad)).toBeNull();
  });
});
