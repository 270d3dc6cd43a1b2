// Every route and command that changes something is in the record of changes. A new one fails here until it has a step, or is listed as one that only reads.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { actor } from '../../cloud/cli/options.ts';
import { cloudProgram } from '../../cloud/cli/program.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { layoutOf, reading } from '../../scripts/rigs/scripted-gateway.ts';
import { eventually, OVER, SECRET, startReceiver, startSite, unique } from '../support/alarms/rig.ts';
import { startTestCloud } from '../support/cloud.ts';
import { changeConfig } from '../support/config-changes.ts';
import { changeCredentials } from '../support/credentials.ts';
import { changeDiagnoses } from '../support/diagnosis.ts';
import { changeReleases } from '../support/releases.ts';
import { suiteScope } from '../support/scope.ts';

const FROM = '2026-01-01T00:00:00.000Z';
const ROUTES_THAT_READ = ['POST rules/preview', 'POST gateways/{id}/config/check'];
const COMMANDS_THAT_READ = [
  ...[
    'changes',
    'audit',
    'export',
    'gateway show',
    'gateway settings',
    'gateway ca',
    'gateway tokens',
    'ca status',
    'ca show',
    'device show',
    'retention show',
    'clock show',
    'alarms inbox',
    'alarms show',
    'alarms defaults',
    'rules preview',
    ...['list', 'show', 'values', 'sites', 'history'].map((name) => `site-template ${name}`),
    ...['config show', 'config history', 'config diff'],
    ...['rollout list', 'rollout show'],
    ...['release list', 'release sign'],
  ],
  ...['gateway', 'device', 'parked', 'token', 'rules', 'alarms', 'contact', 'template', 'delivery'].map(
    (group) => `${group} list`,
  ),
];
/** The database keeps its own list of migrations. */
const COMMANDS_OF_THE_SERVER = ['serve', 'migrate'];

function commandsOf(command, path = []) {
  return command.commands.length === 0
    ? [path.join(' ')]
    : command.commands.flatMap((one) => commandsOf(one, [...path, one.name()]));
}

describe.skipIf(!hasTools(postgresTool('postgres')))('the record of changes', () => {
  const scope = suiteScope();
  let cloud: Awaited<ReturnType<typeof startTestCloud>>;
  let databaseUrl: string;
  let runs = 0;
  beforeAll(async () => {
    databaseUrl = await (await startPostgres(scope, { fsync: 'off' })).createDatabase();
    cloud = await startTestCloud(scope, { databaseUrl });
  });
  const changes = async (query = '', role = 'admin') => (await cloud.api(`changes?${query}`, { role })).body;

  /** Runs a command in this process, and returns what it printed. */
  async function cli(...args) {
    const printed = [];
    const spies = ['log', 'error'].map((name) => vi.spyOn(console, name).mockImplementation((line) => printed.push(line)));
    try {
      await cloudProgram().parseAsync([...args, '--database-url', databaseUrl], { from: 'user' });
    } finally {
      for (const spy of spies) spy.mockRestore();
      process.exitCode = undefined;
    }
    return printed.join('\n');
  }

  /** Makes every change once. `step` takes the kind, then [route, its parameters, its body] and [command, ...arguments]. */
  async function changeEverything(step) {
    const site = await startSite(cloud);
    const { id, device, gateway } = site;
    const [other, name, receiver] = [unique('gateway'), unique('name'), await startReceiver()];
    const layouts = [layoutOf(device, [{ name: 'V', unit: 'V' }]), layoutOf(device, [{ name: 'V' }, { name: 'I', ct: true }])];
    const poll = () => gateway.send([reading(2, Date.now(), [230, 1])], { layouts });
    await poll();

    await step('gateway', ['POST gateways', [], { id: other }], ['gateway add', other]);
    await step('gateway', ['PATCH gateways/{id}', [other], { tags: [name] }], ['gateway set', other, '--tag', name]);
    const [template, text] = [join(scope.folder(), 'site.yaml'), 'devices: []'];
    writeFileSync(template, text);
    await step(
      ['rollout', 'config'],
      ['POST site-templates/{name}/apply', [name], { text, tags: [name] }],
      ['site-template apply', name, template, '--tag', name],
    );
    const [{ id: rollout }] = (await site.get(`rollouts?gateway=${other}`)).rollouts;
    await step('rollout', ['POST rollouts/{id}/halt', [rollout]], ['rollout halt', rollout]);
    await step('config', ['DELETE site-templates/{name}', [name]], ['site-template remove', name]);
    await step('rollout', ['POST rollouts/{id}/resume', [rollout]], ['rollout resume', rollout]);
    await changeReleases(step, scope, other);
    await changeDiagnoses(step, cloud);
    await changeConfig(step, scope, cloud.db, other);
    await step('gateway', ['POST gateways/{id}/rotate', [other]], ['gateway rotate', other]);
    await changeCredentials(step, cloud.db, other);
    await gateway.ask({ type: 'loss', range: [1000, 1009], reason: 'dropped_oldest' });
    await step('gateway', ['POST gateways/{id}/losses/seen', [id]], ['gateway loss-seen', id]);

    const [ct, entry] = [{ kind: 'ct', valid_from: FROM }, [device, '--from', FROM]];
    await step(
      'ratio',
      ['PUT devices/{id}/ratios', [device], { ...ct, ratio: 2000 }],
      ['device set', ...entry, '--ct-ratio', '2000'],
    );
    await step(
      'ratio',
      ['PUT devices/{id}/ratios', [device], { kind: 'ct', ratio: 200, replaces: FROM }],
      ['device edit-ratio', ...entry, '--ratio', '200'],
    );
    await step('ratio', [`DELETE devices/{id}/ratios?${new URLSearchParams(ct)}`, [device]], ['device unset-ratio', ...entry]);

    await gateway.heartbeat({ cadence: { sendEveryMs: 900_000, aliveEveryMs: 285_000 } });
    await step('device', ['PUT devices/{id}/live', [device], {}], ['device live', device, '--no-wait']);
    await step('device', ['DELETE devices/{id}/live', [device]], ['device live', device, '--end']);

    await gateway.send([site.list('commands', [{ device, name: 'stop', idempotent: true }])]);
    await gateway.send([...['Dry run', 'Flood', 'Heat'].map((name) => site.alarm('trigger', { name }))]);
    const [first, second, third] = (await site.inbox()).map((alarm) => alarm.id);
    await step('alarm', ['POST alarms/{id}/acknowledge', [first], {}], ['alarms ack', first]);
    await step('alarm', ['POST alarms/acknowledge', [], { ids: [second] }], ['alarms ack', second]);
    await step('alarm', ['POST inbox/acknowledge', [], { ids: [third] }], ['alarms ack', third]);
    const silence = (body) => ['PATCH default-alarms/{kind}', ['silence'], body];
    const after = `${++runs}h`;
    await step('alarm', silence({ after }), ['alarms set', 'silence', '--after', after]);
    await step('alarm', silence({ enabled: false }), ['alarms off', 'silence']);
    await step('alarm', silence({ enabled: true }), ['alarms on', 'silence']);

    const [rule, file] = [{ name, when: [OVER], devices: [device] }, join(scope.folder(), 'rules.yaml')];
    writeFileSync(file, JSON.stringify({ rules: [rule] }));
    await step('rule', ['POST rules', [], rule], ['rules apply', file]);
    const ruleId = (await site.get('rules')).rules.find((one) => one.name === name).id;
    await step('rule', ['PATCH rules/{id}/devices', [ruleId], { remove: [device] }], ['rules remove', name, '--device', device]);
    await step('rule', ['DELETE rules/{id}', [ruleId]], ['rules remove', name]);

    await step('device', ['DELETE devices/{id}', [device]], ['device remove', device]);
    await poll();
    await step('gateway', ['POST parked/seen', [], { gateway: id }], ['parked seen', '--gateway', id]);
    await step('device', ['POST devices/{id}/restore', [device]], ['device restore', device]);
    await step('gateway', ['POST parked/replay', [], { gateway: id }], ['parked replay', '--gateway', id]);
    await site.disconnect();
    await step(
      'command',
      ['POST devices/{id}/commands', [device], { name: 'stop', id: name }],
      ['command', device, 'stop', '--id', name, '--no-wait'],
    );
    await step(
      'command',
      ['POST devices/{id}/command-results/{command}/cancel', [device, name]],
      ['command', device, '--cancel', name],
    );
    await step(
      'device',
      ['PATCH devices/{id}', [device], { status: 'inactive' }],
      ['device set', device, '--status', 'inactive'],
    );
    await step('device', ['POST devices/{id}/move', [device], { gateway: other }], ['device move', device, other]);
    await step('gateway', ['POST gateways/{id}/revoke', [other]], ['gateway revoke', other]);

    receiver.answer = (response) => response.writeHead(500).end();
    const address = `${receiver.url}/secret-path`;
    const set = ['contact set', name, '--webhook', address, '--gateway', other, '--role'];
    await step(
      'contact',
      ['PUT contacts/{name}', [name], { channel: 'webhook', address, secret: SECRET, roles: ['owner'], gateways: [other] }],
      [...set, 'owner'],
    );
    await step('contact', ['PATCH contacts/{name}', [name], { roles: ['admin'] }], [...set, 'admin']);
    await step('contact', ['POST contacts/{name}/test', [name]], ['contact test', name]);
    const delivery = async () => (await site.get(`deliveries?contact=${name}`)).deliveries[0];
    await eventually(delivery).toMatchObject({ status: 'failed' });
    await step('delivery', ['POST deliveries/{id}/retry', [(await delivery()).id]], ['delivery retry', (await delivery()).id]);
    await eventually(delivery).toMatchObject({ status: 'failed' });
    await step('delivery', ['POST contacts/{name}/retry', [name]], ['delivery retry-all', name]);
    await step('contact', ['DELETE contacts/{name}', [name]], ['contact remove', name]);

    await step(
      'template',
      ['PUT templates/{name}', [name], { title: 'a', body: 'b' }],
      ['template set', name, '--title', 'a', '--body', 'b'],
    );
    await step('template', ['DELETE templates/{name}', [name]], ['template remove', name]);
    await step('token', ['POST tokens', [], { name }], ['token add', name]);
    await step('token', ['DELETE tokens/{name}', [name]], ['token remove', name]);
    await step('retention', ['PUT retention', [], { keep_days: 400 }], ['retention set', '400d']);
    await step('retention', ['PUT retention', [], { keep_days: null }], ['retention off']);
    await step('clock', ['POST clock/confirm', []], ['clock confirm']);
  }

  async function expectRecorded(what, expected, change) {
    const [{ id: last = 0 } = {}] = (await changes('limit=1')).changes;
    await change();
    const added = (await changes('limit=5')).changes.filter(({ id }) => id > last);
    expect(added, what).toMatchObject([expected.kind].flat().map((kind) => ({ ...expected, kind })));
    expect(JSON.stringify(added), 'a secret').not.toMatch(new RegExp(`hf[a-z]\\d?_|secret-path|${SECRET}`));
  }

  test('has each change made over the API, under the name of its token', async () => {
    const [taken, { name: actor }] = [new Set(ROUTES_THAT_READ), (await cloud.api('me')).body];
    await changeEverything((kind, [route, parameters, body]) =>
      expectRecorded(route, { kind, actor }, async () => {
        taken.add(route.split('?')[0]);
        const [method, path] = route.replace(/{\w+}/g, () => parameters.shift()).split(' ');
        const answer = await cloud.api(path, { method, body });
        expect(answer.status, `${route}: ${answer.body.error}`).toBeLessThan(300);
      }),
    );
    const routes = Object.entries((await cloud.api('openapi.json')).body.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.replace('/api/v1/', '')}`),
    );
    expect(routes.filter((route) => !route.startsWith('GET')).sort()).toEqual([...taken].sort());
  });

  test("has each change made on the command line, under its user's name", async () => {
    const taken = new Set([...COMMANDS_THAT_READ, ...COMMANDS_OF_THE_SERVER]);
    await changeEverything((kind, _, [command, ...args]) => {
      taken.add(command);
      return expectRecorded(command, { kind, actor: actor() }, () => cli(...command.split(' '), ...args.map(String)));
    });
    expect(commandsOf(cloudProgram()).sort()).toEqual([...taken].sort());
  });

  test('shows tokens and contacts only to those who may list them', async () => {
    await cli(
      'contact',
      'set',
      'maria',
      '--email',
      'maria@example.com',
      '--role',
      'admin',
      '--gateway',
      (await cloud.gateway()).id,
    );
    const { changes: all } = await changes('limit=1000');
    const hiddenFrom = async (role) => {
      const seen = (await changes('limit=1000', role)).changes.map(({ kind }) => kind);
      return [...new Set(all.map(({ kind }) => kind))].filter((kind) => !seen.includes(kind)).sort();
    };
    expect([await hiddenFrom('viewer'), await hiddenFrom('operator')]).toEqual([['contact', 'token'], ['token']]);
  });

  test('is filtered and paged, and has nothing of a dry run or of a change that was refused', async () => {
    const { id, device, gateway } = await startSite(cloud);
    await gateway.send([reading(2, Date.now(), [1])], {
      layouts: [layoutOf(device, [{ name: 'V', unit: 'V' }]), layoutOf(device, [{ name: 'I', ct: true }])],
    });
    const later = '2026-01-02T00:00:00.000Z';
    await cli('device', 'set', device, '--ct-ratio', '2000', '--from', later);
    const correct = ['device', 'set', device, '--ct-ratio', '200', '--from', FROM];
    expect(await cli(...correct, '--dry-run')).toContain(`CT 2000 still takes over at ${later}`);
    await expect(cli(...correct, '--vt-ratio', '5', '--firmware', '2')).rejects.toThrow('no point');
    expect(await cli(...correct, '--replace-later')).toContain('CT ratio of new readings: 200.');

    const first = await changes(`subject=${device}&kind=ratio&actor=${actor()}&limit=1`);
    expect(first.changes).toMatchObject([{ action: 'corrected', detail: `CT 2000 from ${later} → CT 200 from ${FROM}` }]);
    expect(await changes(`subject=${device}&cursor=${first.next}`)).toMatchObject({ changes: [{ action: 'set' }], next: null });
    const since = first.changes[0].changed_at;
    expect(JSON.parse(await cli('changes', '--subject', device, '--from', since, '--json'))).toEqual(first.changes);
    expect((await changes(`subject=${device}&to=${since}`)).changes).toMatchObject([{ action: 'set' }]);
    expect((await changes(`subject=${id}&kind=ratio`)).changes).toEqual([]);
  });

  test('two admins cannot remove each other at once, nor can a token pass for the command line', async () => {
    const { name } = (await cloud.api('me')).body;
    expect((await cloud.api('tokens', { method: 'POST', body: { name: 'cli:root' } })).status).toBe(400);
    cloud.tokens.rival = (await cloud.api('tokens', { method: 'POST', body: { name: 'rival', role: 'admin' } })).body.token;
    await Promise.all([
      cloud.api('tokens/rival', { method: 'DELETE' }),
      cloud.api(`tokens/${name}`, { method: 'DELETE', role: 'rival' }),
    ]);
    const left = await cloud.db.query("select name from holdfast.api_tokens where role = 'admin'");
    expect(left).toHaveLength(1);
    const refused = await cloud.api(`tokens/${left[0].name}`, {
      method: 'DELETE',
      role: left[0].name === name ? 'admin' : 'rival',
    });
    expect(refused).toMatchObject({ status: 400, body: { error: expect.stringContaining('last admin') } });
    expect(await cli('token', 'remove', left[0].name)).toContain('Removed');
  });
});
