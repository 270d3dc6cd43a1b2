import { beforeAll, expect, test } from 'vitest';
import { readFleetRules } from '../../../../cloud/rules/rules-file.ts';
import { layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { eventually, OVER, startSite, unique } from '../../../support/alarms/rig.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { suiteScope } from '../../../support/scope.ts';

const scope = suiteScope();
let cloud: Awaited<ReturnType<typeof startTestCloud>>;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});
const label = (id, body, role = 'admin') => cloud.api(`gateways/${id}`, { method: 'PATCH', body, role });

test('a gateway has a name, tags and a time zone, by which the fleet is searched', async () => {
  const { id, device, get } = await startSite(cloud);
  const labels = { name: 'Değirmen <b>', tags: ['North', 'pumps', 'north'], timezone: 'europe/istanbul' };
  expect((await label(id, labels, 'operator')).status).toBe(403);
  expect((await label(id, labels)).body).toEqual({
    id,
    name: labels.name,
    tags: ['north', 'pumps'],
    timezone: 'Europe/Istanbul',
  });
  for (const wrong of [{ timezone: 'Mars/Olympus' }, { tags: ['a b'] }, { name: '\x1b[2J' }, { tags: ['a'], remove_tags: ['a'] }])
    expect((await label(id, wrong)).status).toBe(400);
  for (const query of ['tag=NORTH', 'search=irmen'])
    expect((await get(`gateways?${query}`)).gateways).toMatchObject([{ id, needs_upgrade_by_hand: true }]);
  expect((await get(`devices/${device}/consumption`)).tz).toBe('Europe/Istanbul');
  expect((await label(id, { name: '', remove_tags: ['north'] })).body).toMatchObject({ name: null, tags: ['pumps'] });
  expect((await get(`changes?subject=${id}&limit=1`)).changes[0].detail).toContain('tags: north, pumps → pumps');
  expect((await cloud.api('gateways', { method: 'POST', body: { id: 'new', timezone: 'Nowhere' } })).status).toBe(400);
  expect((await cloud.api('gateways/new')).status).toBe(404);
});

test('a rule by tag and profile follows new devices, changed profiles and changed tags, and keeps those that it names', async () => {
  const [site, other, tag] = [await startSite(cloud), await startSite(cloud), unique('tag')];
  const [meter, name] = [`${site.id}.meter`, unique('Rule')];
  const layouts = ['sdm', 'other'].map((profile) => layoutOf(meter, [{ name: 'V' }], { profile }));
  const poll = (layout) =>
    site.gateway.send([reading(layout + 1, Date.now(), [230])], {
      layouts: [layoutOf(site.device, [{ name: 'V', unit: 'V' }]), ...layouts.slice(0, layout)],
    });
  const rule = { name, when: [OVER], devices: [other.device], tags: [tag], profiles: ['sdm'] };
  const { id } = (await cloud.api('rules', { method: 'POST', body: rule })).body;
  const devices = async () =>
    (await site.get(`rules/${id}`)).devices.flatMap(({ device_id, status }) => (status === 'removing' ? [] : device_id)).sort();
  expect((await site.get(`rules/${id}`)).warnings).toContain(`No gateway has the tag ${tag} yet.`);
  await label(site.id, { tags: [tag] });
  await poll(1);
  await eventually(devices).toEqual([meter, other.device].sort());
  await eventually(() => JSON.stringify(site.gateway.received)).toContain(name);
  expect((await cloud.api(`rules/${id}/devices`, { method: 'PATCH', body: { remove: [meter] } })).status).toBe(409);
  await poll(2);
  await eventually(devices).toEqual([other.device]);
  await cloud.api('rules', { method: 'POST', body: { ...rule, profiles: [] } });
  expect(await devices()).toEqual([meter, site.device, other.device].sort());
  await label(site.id, { remove_tags: [tag] });
  await eventually(devices).toEqual([other.device]);
});

test('a file gives one tag or profile, or a list, and an empty list is a slip', async () => {
  const read = (keys) =>
    readFleetRules(cloud.db, new YamlFile('f', `rules:\n  - { name: a, when: [${JSON.stringify(OVER)}], ${keys} }`));
  expect(await read('tag: North, profiles: [a, b]')).toMatchObject([{ tags: ['north'], profiles: ['a', 'b'], devices: [] }]);
  await expect(read('tags: [], profile: a')).rejects.toThrow('f:2: rules[0].tags: is empty');
  await expect(read('tags: north')).rejects.toThrow('must be a list');
});
