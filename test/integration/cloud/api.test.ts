import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { ROLES } from '../../../cloud/platform/http/roles.ts';
import { addGateway } from '../../../cloud/registry/gateways.ts';
import { auditGateways } from '../../../cloud/reports/audit.ts';
import { GOOD_HEALTH } from '../../../demo/good-health.ts';
import { event, layoutOf, reading } from '../../../scripts/rigs/scripted-gateway.ts';
import { packagePath } from '../../../shared/package.ts';
import { onEachDatabase } from '../../support/databases.ts';
import { DAY, HOUR, meter, rollUp, T, times } from '../../support/history.ts';

// What the API must do.
onEachDatabase((cloudOf) => {
  test('no route answers without its role, and none that changes anything is open to a viewer', async () => {
    const cloud = cloudOf();
    const { paths } = (await cloud.api('openapi.json')).body;
    const { token: gatewayToken } = await cloud.gateway();
    expect(Object.keys(paths)).toContain('/api/v1/devices/{id}/readings');
    for (const [path, operations] of Object.entries(paths)) {
      for (const [method, { 'x-role': needed, summary }] of Object.entries(operations)) {
        const statusWith = async (token, url = path.replace(/{\w+}/g, 'absent')) => {
          const headers = token ? { authorization: `Bearer ${token}` } : {};
          const response = await fetch(cloud.httpUrl + url, { method: method.toUpperCase(), headers });
          await response.body?.cancel();
          return response.status;
        };
        const where = `${method} ${path}`;
        expect(summary, where).toBeTruthy();
        expect(method === 'get' ? ROLES : ROLES.slice(1), where).toContain(needed);
        for (const token of [null, 'hfa_wrong', gatewayToken]) expect(await statusWith(token), where).toBe(401);
        for (const role of ROLES.slice(0, ROLES.indexOf(needed))) expect(await statusWith(cloud.tokens[role]), where).toBe(403);
        expect([401, 403, 500], where).not.toContain(await statusWith(cloud.tokens[needed]));
      }
    }
  });

  test('a token works until it is removed', async () => {
    const cloud = cloudOf();
    const { token } = (await cloud.api('tokens', { method: 'POST', body: { name: 'Zoë <b>', role: 'operator' } })).body;
    const me = () => fetch(`${cloud.httpUrl}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } });
    expect(await (await me()).json()).toEqual({ name: 'Zoë <b>', role: 'operator' });
    expect(JSON.stringify((await cloud.api('tokens')).body)).not.toContain(token);
    expect((await cloud.api(`tokens/${encodeURIComponent('Zoë <b>')}`, { method: 'DELETE' })).status).toBe(204);
    expect((await me()).status).toBe(401);
  });

  test('the fleet comes worst first', async () => {
    const cloud = cloudOf();
    const healths = {
      well: {},
      alarmed: { active_alarms: 2 },
      full: { outbox: { ...GOOD_HEALTH.outbox, full: true, hours_left: 0 } },
      mute: {},
      revoked: { active_alarms: 1 },
    };
    for (const [name, health] of Object.entries(healths)) {
      await (await cloud.gateway(`fleet-${name}`)).heartbeat({ health: { ...GOOD_HEALTH, ...health } });
    }
    await addGateway(cloud.db, 'fleet-new');
    await cloud.db.query(`update holdfast.gateways set last_seen_at = now() - interval '3 minutes' where id = 'fleet-mute'`);
    await cloud.db.query(`update holdfast.gateways set revoked_at = now() where id = 'fleet-revoked'`);
    const { gateways } = (await cloud.api('gateways?search=FLEET-')).body;
    expect(gateways.map(({ id, link, problems }) => [id, link, ...problems])).toEqual([
      ['fleet-full', 'online', 'outbox_full', 'low_space'],
      ['fleet-mute', 'silent', 'out_of_touch'],
      ['fleet-alarmed', 'online', 'alarms'],
      ['fleet-new', 'never_connected', 'never_connected'],
      ['fleet-well', 'online'],
      ['fleet-revoked', 'revoked'],
    ]);
  });

  test.each([
    ['gateways', 'search=paged', 'offset'],
    ['devices', 'project=paged', 'after'],
    ['deliveries', 'contact=paged', 'before'],
  ])('%s are paged by `cursor`, and by its former name', async (list, filter, formerName) => {
    const cloud = cloudOf();
    await cloud.api('contacts/paged', { method: 'PUT', body: { channel: 'email', address: 'p@example.com', roles: ['admin'] } });
    for (const n of [1, 2, 3]) {
      if (list === 'gateways') await cloud.gateway(`paged-${n}`);
      else if (list === 'deliveries') await cloud.api('contacts/paged/test', { method: 'POST' });
      else {
        const { id, send } = await meter(cloud);
        await send([[0, 1]]);
        await cloud.api(`devices/${id}`, { method: 'PATCH', body: { project_id: 'paged' } });
      }
    }
    async function page(query) {
      const { body } = await cloud.api(`${list}?${filter}&${query}`);
      return { ids: body[list].map((item) => item.id ?? item.device_id), next: body.next };
    }
    const [all, first] = [await page('limit=3'), await page('limit=2')];
    expect([all.ids.length, all.next, first.ids]).toEqual([3, null, all.ids.slice(0, 2)]);
    for (const name of ['cursor', formerName])
      expect(await page(`limit=2&${name}=${first.next}`)).toEqual({ ids: all.ids.slice(2), next: null });
    const { parameters } = (await cloud.api('openapi.json')).body.paths[`/api/v1/${list}`].get;
    expect(parameters.map(({ name }) => name)).toEqual(expect.arrayContaining(['limit', 'cursor', formerName]));
  });

  test('a gateway shows its devices, epochs and conflicts', async () => {
    const cloud = cloudOf();
    const { gateway, id, send } = await meter(cloud);
    await send([[0, 1]]);
    await send([[0, 2]], { firstSeq: 1 });
    await gateway.heartbeat({ health: { ...GOOD_HEALTH, troubled_devices: [{ id, state: 'silent' }] } });
    expect((await cloud.api(`gateways/${gateway.id}`)).body).toMatchObject({
      newest_data_at: new Date(T).toISOString(),
      devices: [{ id, trouble: 'silent' }],
      epochs: [{ id: gateway.epoch, accepted_seq: 1 }],
    });
    expect((await cloud.api(`gateways/${gateway.id}/conflicts`)).body).toMatchObject({ total: 1, conflicts: [{ seq: 1 }] });
  });

  test('neither a backlog nor a wrong clock replaces the latest value, nor does a long silence hide it', async () => {
    const m = await meter(cloudOf());
    const latest = async () => (await m.get('latest')).values.V.value;
    await m.send([[HOUR, 3]], { firstSeq: 3 });
    await m.send(
      [
        [9000 * DAY, 1, { synced: false }],
        [0, 2],
      ],
      { firstSeq: 1 },
    );
    expect(await latest()).toBe(3);
    const layouts = [...m.layouts, layoutOf(`${m.id}2`, [{ name: 'V' }])];
    await m.gateway.send(
      times(5100, (n) => reading(2, T + 2 * HOUR + n, [0])),
      { layouts },
    );
    expect(await latest()).toBe(3);
    await m.send([[-DAY, 4, { synced: false }]]);
    expect(await latest()).toBe(4);
  });

  test.each(['asc', 'desc'])('pages of any size give every reading once, %s', async (order) => {
    const m = await meter(cloudOf(), [{ name: 'a' }, { name: 'b' }, { name: 'c' }]);
    await m.send(times(6, (n) => [n >> 1, [n, n, n]]));
    const polls = times(4, (n) => [`a${n}`, `c${n}`]);
    for (const limit of [1, 3, 8]) {
      const seen = [];
      for (let cursor = undefined; cursor !== null; ) {
        const page = await m.get('readings', 0, 2, { order, limit, variable: 'a,c', ...(cursor && { cursor }) });
        expect(page.readings.length).toBe(Math.min(limit, 8 - seen.length));
        seen.push(...page.readings.map(({ variable, value }) => variable + value));
        cursor = page.next;
      }
      expect(seen).toEqual((order === 'asc' ? polls : polls.toReversed()).flat());
    }
  });

  test('the API gives the very readings of the SQL view', async () => {
    const cloud = cloudOf();
    const m = await meter(
      cloud,
      [
        { name: 'I', type: 'f32', ct: true },
        { name: 'P', type: 'f32', ct: true, vt: true },
      ],
      { vtRatio: 3.3 },
    );
    const qualities = (n) => ({ qualities: Uint8Array.of(n % 7 ? 0 : 16, n % 4) });
    await m.send(times(50, (n) => [n * 1000, [Math.fround(n / 10), Math.fround(-(n + 1) / 7)], qualities(n)]));
    await m.setRatio(20_000, 1.2);
    const columns = 'variable, value, raw_value, quality';
    const shown = await cloud.db.query(`select ${columns} from readings where device_id = $1 order by seq, variable`, [m.id]);
    expect((await m.get('readings')).readings).toMatchObject(shown);
  });

  test('an export holds every reading, and a unit stays text', async () => {
    const cloud = cloudOf();
    const m = await meter(
      cloud,
      times(20, (n) => ({ name: `v${n}`, unit: '=1+1' })),
    );
    await m.send(times(300, (n) => [n * 1000, times(20, () => -n - 0.5)]));
    const rows = parse((await cloud.api(`export?gateway=${m.gateway.id}`)).body, { columns: true });
    expect(new Set(rows.map(({ seq, variable }) => seq + variable)).size).toBe(6000);
    expect([rows.length, rows.at(-1)]).toMatchObject([
      6000,
      { value: '-299.5', unit: "'=1+1", event_time: '2026-03-10T00:04:59.000Z' },
    ]);
    const line = (await cloud.api(`export?device=${m.id}&variable=v3&format=jsonl&to=${T + 1}`)).body;
    expect(JSON.parse(line)).toMatchObject({ variable: 'v3', value: -0.5, unit: '=1+1' });
  });

  test('a wrong request is told what is wrong', async () => {
    const cloud = cloudOf();
    const m = await meter(cloud, [{ name: 'V' }, { name: 'E', counter: true }]);
    await m.send([[0, [1, 1]]]);
    for (const [path, status, words] of [
      ['gateways/nobody/audit', 404, 'no gateway nobody'],
      ['devices/nobody/latest', 404, 'no device nobody'],
      ['devices/a%00/series', 400, 'id: must be'],
      ['export?variable=nothing', 404, 'variable nothing'],
      [`devices/${m.id}/series?variable=W`, 404, 'no variable W'],
      [`devices/${m.id}/series?varible=V`, 400, 'varible'],
      [`devices/${m.id}/series?points=1e6`, 400, 'points'],
      [`devices/${m.id}/readings?cursor=x`, 400, 'cursor'],
      [`devices/${m.id}/readings?from=soon`, 400, 'not a time'],
      [`devices/${m.id}/coverage?from=2026-02-01&to=2026-01-01`, 400, 'before'],
      [`devices/${m.id}/consumption?tz=Mars/Olympus`, 400, 'not a time zone'],
      [`devices/${m.id}/consumption?variable=V`, 400, 'not a counter'],
      [`devices/${m.id}/consumption?per=hour&from=2020-01-01&to=2026-01-01`, 400, 'shorter range'],
    ]) {
      expect(await cloud.api(path), path).toEqual({ status, body: { error: expect.stringContaining(words) } });
    }
    for (const what of ['series', 'coverage', 'readings']) {
      expect((await cloud.api(`devices/${m.id}/${what}?from=1970-01-01&to=2999-01-01`)).status).toBe(200);
    }
  });

  test('the audit accounts for every seq, and notices rows changed behind its back', async () => {
    const cloud = cloudOf();
    const { gateway, send } = await meter(cloud);
    await send([
      [0, 1],
      [1, 1],
      [2, 1, { synced: false }],
    ]);
    await gateway.send([event('config', T, {}), reading(1, T, [1, 2])]);
    await gateway.ask({ type: 'loss', range: [5, 7], reason: 'corrupt_block' });
    await send([[3, 1]], { firstSeq: 1e9 });
    const audit = async (...limit) => (await auditGateways(cloud.db, gateway.id, ...limit)).epochs[0];
    const sound = { accepted: 1e9, stored: 5, parked: 1, lost: 2, pending: 1e9 - 8, unexplained: 0 };
    expect(await audit()).toMatchObject({ ...sound, lost_by_reason: { corrupt_block: 2 }, uncertain_times: 1, not_compared: 0 });
    expect(await audit(1)).toMatchObject({ ...sound, not_compared: 4 });

    const ofEpoch = `epoch_key = (select key from holdfast.epochs where id = '${gateway.epoch}')`;
    await cloud.db.query(`update holdfast.polls set seq = 20 where seq = 2 and ${ofEpoch}`);
    await cloud.db.query(`delete from holdfast.events where ${ofEpoch}`);
    await cloud.db.query(`delete from holdfast.declared_losses where ${ofEpoch}`);
    expect(await audit()).toMatchObject({
      accepted: 1e9,
      unexplained_ranges: [
        [2, 2],
        [4, 4],
        [6, 7],
        [20, 20],
      ],
    });
  });

  test('every query of the Grafana dashboard runs under the role that the manual gives it', async () => {
    const cloud = cloudOf();
    const m = await meter(cloud);
    await m.send([
      [0, 1],
      [1000, 3],
    ]);
    await rollUp(cloud);
    const chosen = { gateway: m.gateway.id, device: m.id, variable: 'V' };
    await m.gateway.ask({ type: 'loss', range: [3, 4], reason: 'corrupt_block' });
    const [, grants] = /```sql\n(create role[^`]*)/.exec(readFileSync(packagePath('docs/sql.md'), 'utf8'));
    await cloud.db.transaction((tx) => tx.script(grants));
    const expanded = (query) =>
      query
        .replace(/\$\{(\w+):sqlstring}/g, (_, name) => `'${chosen[name]}'`)
        .replace(/\$__timeFilter\((\w+)\)/g, `$1 between '2026-03-09T00:00:00Z' and '2026-03-11T00:00:00Z'`)
        .replace(/\$__timeGroupAlias\((\w+),.*?\)/g, 'floor(extract(epoch from $1) / 3600) * 3600 as "time"');
    const run = (query) =>
      cloud.db.transaction((tx) => tx.script('set local role grafana').then(() => tx.query(expanded(query))));
    const { templating, panels } = JSON.parse(readFileSync(packagePath('cloud/deploy/grafana-dashboard.json'), 'utf8'));
    for (const { name, query } of templating.list.filter(({ type }) => type === 'query')) {
      expect((await run(query)).flatMap(Object.values)).toContain(chosen[name] ?? '2s');
    }
    for (const { type, targets } of panels) {
      const rows = await run(targets[0].rawSql);
      if (type === 'timeseries') expect(rows).toEqual([{ time: T / 1000, min: 1, mean: 2, max: 3 }]);
    }
  });
});
