import { beforeAll, describe, expect, test } from 'vitest';
import { until } from '../../../../scripts/rigs/processes.ts';
import { event, layoutOf, reading, ScriptedGateway } from '../../../../scripts/rigs/scripted-gateway.ts';
import { decodeEnrolment } from '../../../../shared/enrolment.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { suiteScope, testScope } from '../../../support/scope.ts';

const T = Date.UTC(2026, 0, 1);
const iso = (ms) => new Date(ms).toISOString();
const scope = suiteScope();
let cloud: Awaited<ReturnType<typeof startTestCloud>>;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});

/** A gateway with one device that has sent a reading of 2 at T. */
async function site(rest = {}, point = { name: 'I', ct: true }, deviceId = '') {
  const gateway = await cloud.gateway();
  const id = deviceId || `${gateway.id}.main`;
  const layouts = [layoutOf(id, [point], rest)];
  const send = (...times) =>
    gateway.send(
      times.map((ms) => reading(1, ms, [2])),
      { layouts },
    );
  return {
    gateway,
    id,
    layouts,
    send,
    firstAck: await send(T),
    detail: async () => (await cloud.api(`devices/${id}`)).body,
    patch: (body) => cloud.api(`devices/${id}`, { method: 'PATCH', body }),
    putRatio: (body) => cloud.api(`devices/${id}/ratios`, { method: 'PUT', body: { kind: 'ct', ...body } }),
    values: async () =>
      (await cloud.db.query('select value from readings where gateway_id = $1 order by event_time', [gateway.id])).map(
        ({ value }) => value,
      ),
    settings: () => gateway.received.filter(({ type }) => type === 'settings').map(({ settings }) => settings),
    replay: async () => (await cloud.api('parked/replay', { method: 'POST', body: { gateway: gateway.id } })).body,
  };
}

/** Settings are sent in turn, so once another gateway has been answered, earlier heartbeats have been too. */
async function settingsSettled() {
  const other = await site();
  await other.patch({ command_policy: { max_retry: 1 } });
  await until('the change is announced', () => other.settings().length === 1);
  await other.gateway.heartbeat();
  await until('the heartbeat is answered', () => other.settings().length === 2);
}

describe('devices', () => {
  test('register themselves, with the documented defaults', async () => {
    const { gateway, id, detail, send } = await site({ ctRatio: 40, profile: 'acme', name: 'main' });
    await send(T + 5000, T - 5000);
    expect(await detail()).toMatchObject({
      ...{ device_id: id, gateway_id: gateway.id, name: 'main', status: 'active', project_id: null, device_type: 'acme' },
      last_data_at: iso(T + 5000),
      identity: { firmware: null, iccid: null, imei: null },
      calibration: { ct_ratio: 40, vt_ratio: 1 },
      buffer_policy: { stream_buffer_ttl_sec: 172_800, max_payload_bytes: 65_535, duplicate_window_sec: 120 },
      command_policy: { default_timeout_ms: 20_000, max_retry: 3 },
      publish: 0xffffffff,
      warnings: [],
    });
  });

  test('rise in version with a change, and not with a restart of their gateway', async () => {
    const { gateway, layouts, detail, patch } = await site();
    const { version } = (await detail()).cache_meta;
    const restarted = await ScriptedGateway.connect(cloud.mqttUrl, gateway.id, gateway.token);
    testScope().defer(() => restarted.close());
    await restarted.send([reading(1, T + 1, [1])], { layouts });
    expect((await detail()).cache_meta.version).toBe(version);
    const { body } = await patch({ identity: { iccid: '0089' }, publish: 6, project_id: "o'; --" });
    expect(body).toMatchObject({
      identity: { iccid: '0089' },
      publish: 6,
      project_id: "o'; --",
      cache_meta: { version: version + 1 },
    });
  });

  test.each([
    {},
    { status: 'gone' },
    { ct_ratio: 5 },
    { identity: { imei: 'a\0' } },
    { buffer_policy: { max_payload_bytes: 1 } },
    { calibration: { ct_ratio: 0 } },
    { calibration: { valid_from: '2026-01-01' } },
    { project_id: 'kept out', calibration: { vt_ratio: 3 } },
  ])('refuse %j and stay as they were', async (body) => {
    const { patch, detail } = await site();
    const before = await detail();
    expect((await patch(body)).status).toBe(400);
    expect((await detail()).cache_meta.version).toBe(before.cache_meta.version);
  });

  test('are listed in pages and by gateway', async () => {
    const gateway = await cloud.gateway();
    const ids = ['a', 'b', 'c'].map((name) => `${gateway.id}.${name}`);
    await gateway.send([reading(1, T, [1])], { layouts: ids.map((id) => layoutOf(id, [{ name: 'V' }])) });
    const first = (await cloud.api(`devices?gateway=${gateway.id}&limit=2`)).body;
    const second = (await cloud.api(`devices?gateway=${gateway.id}&limit=2&after=${first.next}`)).body;
    expect([...first.devices, ...second.devices].map(({ device_id }) => device_id)).toEqual(ids);
    expect(second.next).toBeNull();
  });

  test('count a resend as a retry inside the duplicate window and a replay outside it, and store neither', async () => {
    const { gateway, layouts, patch, values } = await site({ ctRatio: 1 });
    const resends = (kind) => cloud.metric(`holdfast_ingest_resends_total{kind="${kind}"}`);
    await gateway.send([reading(1, T, [2])], { layouts, firstSeq: 1 });
    await until('a retry is counted', async () => (await resends('retry')) === 1);
    await patch({ buffer_policy: { duplicate_window_sec: 0 } });
    await gateway.send([reading(1, T, [2])], { layouts, firstSeq: 1 });
    await until('a replay is counted', async () => (await resends('replay')) === 1);
    expect([await resends('retry'), await values()]).toEqual([1, [2]]);
  });
});

describe('calibration', () => {
  test('with no ratio: a warning in the API, the log and the metrics, until one is set', async () => {
    const lacking = () => cloud.metric('holdfast_devices_ct_config_miss');
    const { id, detail, values, putRatio } = await site();
    expect([(await detail()).warnings, await values()]).toEqual([['CT_CONFIG_MISS'], [null]]);
    await until('it is logged', () => cloud.logged.some((line) => line.includes('CT_CONFIG_MISS') && line.includes(id)));
    const before = await lacking();
    await putRatio({ ratio: 200, valid_from: '2025-01-01' });
    expect([(await detail()).warnings, await values()]).toEqual([[], [400]]);
    await until('the metric falls', async () => (await lacking()) === before - 1);
  });

  test('a backlog gets the ratio of its own time, and a wrong one is mended afterwards', async () => {
    const { id, send, values, putRatio, detail } = await site({ ctRatio: 10 });
    await putRatio({ ratio: 20, valid_from: iso(T + 1000) });
    await putRatio({ ratio: 30, valid_from: iso(T + 2000) });
    await send(T + 999, T + 1000, T + 2000);
    expect(await values()).toEqual([20, 20, 40, 60]);
    expect((await putRatio({ ratio: 25, valid_from: iso(T + 1000) })).body.ratios).toEqual([
      { kind: 'ct', ratio: 25, valid_from: iso(T + 1000), valid_to: iso(T + 2000) },
      { kind: 'ct', ratio: 30, valid_from: iso(T + 2000), valid_to: null },
    ]);
    const unset = () => cloud.api(`devices/${id}/ratios?kind=ct&valid_from=${iso(T + 1000)}`, { method: 'DELETE' });
    expect([(await unset()).status, (await unset()).status, await values()]).toEqual([200, 404, [20, 20, 20, 60]]);
    await putRatio({ ratio: 5, valid_from: iso(T), replace_later: true });
    await putRatio({ ratio: 7, valid_from: '2190-01-01' });
    expect([await values(), (await detail()).calibration.ct_ratio]).toEqual([[10, 10, 10, 10], 5]);
  });

  test('a ratio without a start leaves the past alone', async () => {
    const { values, patch } = await site({ ctRatio: 10 });
    expect((await patch({ calibration: { ct_ratio: 99 } })).body.calibration.ct_ratio).toBe(99);
    expect(await values()).toEqual([20]);
  });

  test('a ratio that would apply to no point is an error', async () => {
    const { putRatio } = await site({}, { name: 'V' });
    expect(await putRatio({ ratio: 200 })).toMatchObject({ status: 400, body: { error: expect.stringContaining('no point') } });
  });
});

describe('settings', () => {
  test('are not sent when nothing that a gateway is told has been set', async () => {
    const { gateway, patch, settings } = await site();
    await patch({ project_id: 'p', command_policy: { max_retry: 3 }, buffer_policy: { duplicate_window_sec: 9 } });
    await gateway.heartbeat();
    await settingsSettled();
    expect(settings()).toEqual([]);
  });

  test('go in sections to a gateway that gains the capability, and its answers are shown until it gives others', async () => {
    const { gateway, patch, settings } = await site();
    const shown = async () => {
      const { problems, capabilities, settings } = (await cloud.api(`gateways/${gateway.id}`)).body;
      return {
        problems,
        capabilities,
        ...Object.fromEntries(settings.map(({ section, status, reason }) => [section, reason ?? status])),
      };
    };
    await patch({
      calibration: { ct_ratio: 200, valid_from: iso(T) },
      command_policy: { max_retry: 0 },
      buffer_policy: { max_payload_bytes: 4096 },
    });
    const flat = await until('they arrive', () => settings()[0]);
    expect(await shown()).toMatchObject({ capabilities: [], ratios: 'pending' });
    await gateway.heartbeat({ settingsVersion: flat.version });
    expect(await shown()).toMatchObject({ ratios: 'applied' });

    await gateway.hello({ settingsVersion: flat.version, capabilities: ['sections', 'later'] });
    await gateway.heartbeat({ settingsVersion: flat.version });
    const { version, sections } = await until('sections arrive', () => gateway.received.find(({ type }) => type === 'sections'));
    expect(sections).toMatchObject([
      { name: 'ratios' },
      { name: 'command_policy' },
      { name: 'uplink', content: { maxPayloadBytes: 4096 } },
    ]);
    const refusals = [{}, { refusal: 'not valid' }, { refusal: 'not known', needsUpgrade: true }];
    const answers = sections.map(({ name, version }, index) => ({ name, version, ...refusals[index] }));
    await gateway.heartbeat({ settingsVersion: version, sections: answers });
    await gateway.heartbeat({ settingsVersion: version });
    expect(await shown()).toEqual({
      problems: ['settings_refused', 'needs_upgrade'],
      capabilities: ['sections', 'later'],
      ...{ ratios: 'applied', rules: 'applied', command_policy: 'not valid', uplink: 'not known' },
    });
    await gateway.heartbeat({ settingsVersion: 0, sections: null });
    expect(await shown()).toMatchObject({ problems: [], ratios: 'pending', uplink: 'pending' });
  });

  test('carry ratios and policies at once, and again until a heartbeat shows them', async () => {
    const { gateway, id, patch, settings } = await site();
    await patch({
      calibration: { ct_ratio: 200, valid_from: iso(T) },
      command_policy: { default_timeout_ms: 500, max_retry: 0 },
      buffer_policy: { max_payload_bytes: 4096 },
    });
    const sent = await until('they arrive', () => settings()[0]);
    expect(sent).toMatchObject({
      maxPayloadBytes: 4096,
      devices: [{ id, ct: [{ fromMs: T, ratio: 200 }], vt: [], commandTimeoutMs: 500, commandMaxRetry: 0, groups: [] }],
    });
    await gateway.heartbeat({ settingsVersion: 0 });
    await until('they come again', () => settings().length === 2);
    await gateway.heartbeat({ settingsVersion: sent.version });
    await settingsSettled();
    expect(settings()).toEqual([sent, sent]);
  });

  test('name the smallest batch limit, also when a new device brings it', async () => {
    const { gateway, layouts, patch, settings } = await site();
    await patch({ buffer_policy: { max_payload_bytes: 200_000 } });
    const { version, maxPayloadBytes } = await until('they arrive', () => settings()[0]);
    expect(maxPayloadBytes).toBe(200_000);
    await gateway.send([reading(2, T, [1])], { layouts: [...layouts, layoutOf(`${gateway.id}.new`, [{ name: 'V' }])] });
    await gateway.heartbeat({ settingsVersion: version });
    expect((await until('new ones arrive', () => settings()[1])).maxPayloadBytes).toBe(65_535);
  });

  test('of a restored cloud are not pushed over newer ones, and its next change wins', async () => {
    const { gateway, putRatio, settings } = await site();
    await putRatio({ ratio: 1 });
    const held = (await until('they arrive', () => settings()[0])).version + 86_400_000;
    await gateway.heartbeat({ settingsVersion: held });
    await settingsSettled();
    expect(settings()).toHaveLength(1);
    await putRatio({ ratio: 2 });
    expect((await until('the change arrives', () => settings()[1])).version).toBeGreaterThan(held);
  });
});

describe('parked records', () => {
  test('of an inactive or removed device are acknowledged, stay out of readings, and are stored once by a replay', async () => {
    const { gateway, id, patch, send, values, replay } = await site({ ctRatio: 1 });
    await patch({ status: 'inactive' });
    const times = Array.from({ length: 1200 }, (_, n) => T + 1 + n);
    expect(await send(...times)).toMatchObject({ through: 1201, parked: { count: 1200 } });
    await patch({ status: 'active' });
    await cloud.api(`devices/${id}`, { method: 'DELETE' });
    expect(await send(T + 5000)).toMatchObject({ through: 1202, parked: { reason: `device_removed: ${id}` } });
    expect((await cloud.api(`devices/${id}`)).status).toBe(404);
    expect((await cloud.api(`parked?device=${id}`)).body.parked).toMatchObject([
      { gateway_id: gateway.id, reason: 'device_inactive', records: 1200 },
      { reason: 'device_removed', records: 1 },
    ]);
    expect([await replay(), await values()]).toEqual([{ stored: 0, still_parked: 1201, more: false }, [2]]);

    await cloud.api(`devices/${id}/restore`, { method: 'POST' });
    const replays = await Promise.all([replay(), replay()]);
    expect(replays[0].stored + replays[1].stored).toBe(1201);
    expect(await gateway.send([reading(1, T + 1, [2])], { firstSeq: 2 })).toEqual(expect.not.objectContaining({ conflicts: 1 }));
    expect(await values()).toHaveLength(1202);
  });

  test("under another gateway's id are never mixed in, until the device is moved", async () => {
    const owner = await site({ ctRatio: 1 }, undefined, 'METER-1');
    await owner.putRatio({ ratio: 3, valid_from: iso(T + 1) });
    const rival = await site({ ctRatio: 50 }, undefined, 'METER-1');
    expect(rival.firstAck).toMatchObject({ through: 1, parked: { reason: 'device_of_other_gateway: METER-1' } });
    expect((await cloud.api('parked?device=METER-1')).body.parked).toMatchObject([
      { gateway_id: rival.gateway.id, owner_id: owner.gateway.id },
    ]);
    await rival.gateway.heartbeat();
    await settingsSettled();
    expect([(await rival.replay()).stored, await rival.values(), rival.settings()]).toEqual([0, [], []]);

    const moved = await cloud.api('devices/METER-1/move', { method: 'POST', body: { gateway: rival.gateway.id } });
    expect(moved.body.gateway_id).toBe(rival.gateway.id);
    expect([(await rival.replay()).stored, await rival.values(), await owner.values()]).toEqual([1, [100], [2]]);
    await until('the ratio follows the device', () => rival.settings()[0]?.devices.length === 1);
    expect(await owner.send(T + 9, Date.now() + 60_000)).toMatchObject({ parked: { count: 1 } });
  });

  test('that still cannot be stored keep their reason and their time', async () => {
    const { gateway, replay } = await site();
    await gateway.send([event('alarm', T, { nonsense: true }), reading(1, T, [1, 2])]);
    const before = (await cloud.api(`parked?gateway=${gateway.id}`)).body;
    expect(await replay()).toEqual({ stored: 0, still_parked: 2, more: false });
    expect((await cloud.api(`parked?gateway=${gateway.id}`)).body).toEqual(before);
  });
});

describe('gateways', () => {
  test('are added, rotated and revoked, and each old token stops working at once', async () => {
    const post = (path, body = undefined) => cloud.api(path, { method: 'POST', body });
    const connect = (token) => ScriptedGateway.connect(cloud.mqttUrl, 'pump-07', token);
    const { body: added } = await post('gateways', { id: 'pump-07' });
    expect(decodeEnrolment(added.enroll)).toEqual({ id: 'pump-07', url: added.url, token: added.token, ca: null });
    expect((await post('gateways', { id: 'pump-07' })).status).toBe(400);
    const first = await connect(added.token);

    const { body: rotated } = await post('gateways/pump-07/rotate');
    await until('the old connection ends', () => !first.client.connected);
    await expect(connect(added.token)).rejects.toThrow('Not authorized');
    const second = await connect(rotated.token);

    await post('gateways/pump-07/revoke');
    await until('that one ends too', () => !second.client.connected);
    await expect(connect(rotated.token)).rejects.toThrow('Not authorized');
    await (await connect((await post('gateways/pump-07/rotate')).body.token)).close();
    expect((await post('gateways/nobody/revoke')).status).toBe(404);
    expect(cloud.logged.join()).not.toContain(added.token);
  });
});

test.each([
  ['POST', 'gateways', 'operator'],
  ['POST', 'gateways/g/rotate', 'operator'],
  ['POST', 'gateways/g/revoke', 'operator'],
  ['DELETE', 'devices/d', 'operator'],
  ['POST', 'devices/d/restore', 'operator'],
  ['POST', 'devices/d/move', 'operator'],
  ['PATCH', 'devices/d', 'viewer'],
  ['PUT', 'devices/d/ratios', 'viewer'],
  ['DELETE', 'devices/d/ratios', 'viewer'],
  ['POST', 'parked/replay', 'viewer'],
])('%s %s is refused to the role %s', async (method, path, role) => {
  expect((await cloud.api(path, { method, role })).status).toBe(403);
});
