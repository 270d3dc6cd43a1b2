// Remote diagnosis between real daemons and the real cloud, on virtual time and a link that misbehaves.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { addApiToken } from '../../../../cloud/access/api-tokens.ts';
import { Budget } from '../../../../gateway/budget/budget.ts';
// Loaded here, since virtual time would run on while the daemon loads them.
import '../../../../gateway/commission/probe.ts';
import '../../../../gateway/commission/read.ts';
import '../../../../gateway/commission/scan.ts';
import '../../../../gateway/remote/diagnosis/requests.ts';
import { restartRequested } from '../../../../gateway/platform/restart.ts';
import { isOpen } from '../../../../shared/diagnosis/states.ts';
import { createLog } from '../../../../shared/log.ts';
import { suiteScope } from '../../../support/scope.ts';
import { polled, startVirtualFleet } from '../../../support/virtual-fleet.ts';

const TOKEN = 'a-token-of-this-gateway';
const scope = suiteScope();
let fleet: Awaited<ReturnType<typeof startVirtualFleet>>;
let operator: string;
let sites = 0;
beforeAll(async () => {
  fleet = await startVirtualFleet(scope);
  operator = await addApiToken(fleet.db, 'olga', 'operator', 'test');
});
afterEach(() => fleet.stopAll());

async function pass(seconds) {
  for (let second = 0; second < seconds; second++) {
    await fleet.cloud.database.handOverNotices();
    await fleet.pass(1);
  }
}

const textOf = ({ output }, stream = 'stdout') => output.flatMap((part) => (part.stream === stream ? part.text : [])).join('');

async function enrol(remote = { diagnose: true }, every = '10s') {
  const id = `site-${++sites}`;
  await fleet.api('gateways', 'POST', { id });
  const logged = [];
  const { run } = fleet.link;
  run.logOf = () => createLog({ write: (line) => logged.push(line), nowMs: run.timers.nowMs });
  const gateway = fleet.start(id, [polled('main', 2, { every })]);
  gateway.run.witness = { noteCrash() {} };
  gateway.site.remote = remote;
  writeFileSync(join(gateway.folder, 'token'), TOKEN);
  async function restart(how = 'clean') {
    gateway.stop(how);
    while (!gateway.mayStart) await pass(1);
    gateway.start();
    await pass(3);
  }
  await gateway.reload();
  await pass(3);
  const path = `gateways/${id}/diagnoses`;
  const show = (asked) => fleet.api(`${path}/${asked.id}`);
  const ask = (line, more = {}) => {
    const [operation, ...args] = line.split(' ');
    return fleet.api(path, 'POST', { operation, arguments: args, ...more });
  };
  /** With `restMs`, virtual time waits for what runs outside it. */
  async function ended(asked, restMs = 0) {
    for (let seconds = 0; seconds < 200 && isOpen(await show(asked)); seconds++) await pass(1).then(() => sleep(restMs));
    return show(asked);
  }
  return {
    ...{ id, gateway, path, restart, show, ask, ended },
    run: (line) => ask(line).then(ended),
    cancel: (asked) => fleet.api(`${path}/${asked.id}/cancel`, 'POST'),
    started: () => logged.flatMap((line) => /The cloud asked for: (.*)/.exec(line)?.[1] ?? []),
  };
}

/** Moves the cloud's record of a site's requests into the past. */
const age = ({ id }, interval) =>
  fleet.db.query(
    `update holdfast.diagnoses set heard_at = heard_at - $2::interval, expires_at = expires_at - $2::interval
     where gateway_key = (select key from holdfast.gateways where id = $1)`,
    [id, interval],
  );

test('over a link that loses, doubles and delays frames, each request runs once and its output arrives whole', async () => {
  const site = await enrol({ diagnose: true }, '100ms');
  const { run } = fleet.link;
  fleet.link.lossRate = 0.15;
  const faults = vi.spyOn(run, 'fault').mockImplementation((share) => share > 0.02 && run.random() < share);
  const lines = ['trace --frames 120 --json', 'read main --json', 'probe --unit 2'];
  const asked = [];
  for (const line of lines) asked.push(await site.ask(line, { key: line }));
  expect(await site.ask(lines[0], { key: lines[0] })).toMatchObject({ id: asked[0].id });
  await expect(site.ask('status', { key: lines[0] })).rejects.toThrow('409');
  await expect(site.ask('status')).rejects.toThrow('429');
  await pass(4);
  fleet.link.dropConnections();
  const [trace, read, probe] = [await site.ended(asked[0]), await site.ended(asked[1]), await site.ended(asked[2])];
  faults.mockRestore();
  expect([trace, read, probe]).toMatchObject(lines.map(() => ({ state: 'done', exit_status: 0 })));
  expect(site.started()).toEqual(lines);
  const times = textOf(trace)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).at_ms);
  expect(times).toHaveLength(120);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(trace.parts).toBeGreaterThan(1);
  expect((await fleet.api(`${site.path}/${trace.id}?after=1`)).output).toEqual(trace.output.slice(1));
  expect(JSON.parse(textOf(read)).values.v0.quality).toBe('good');
});

test('a request waits for an offline gateway, unless it has expired or was cancelled', async () => {
  const site = await enrol();
  site.gateway.stop('clean');
  await pass(3);
  const asked = [await site.ask('status'), await site.ask('logs', { expires_in: '2s' }), await site.ask('read main')];
  expect(asked[0]).toMatchObject({ state: 'waiting', detail: 'The gateway is not connected.' });
  await site.cancel(asked[2]);
  await pass(3);
  site.gateway.start();
  expect(textOf(await site.ended(asked[0]))).toContain(`Gateway  ${site.id}`);
  expect((await fleet.api(site.path)).diagnoses.map(({ state }) => state)).toEqual(['cancelled', 'expired', 'done']);
  expect(site.started()).toEqual(['status']);
  await expect(site.cancel(asked[0])).rejects.toThrow('409');
  const { changes } = await fleet.api(`changes?subject=${site.id}&kind=diagnosis`);
  expect(changes.map(({ action }) => action)).toEqual(['cancelled', 'requested', 'requested', 'requested']);
});

test('a scan shows its progress, allows no second one, and keeps what it found when it is cancelled', async () => {
  const site = await enrol();
  site.gateway.run.plant.simulator.addMeter(4, 'eastron-sdm120');
  const scan = await site.ask('scan --units 4-247');
  for (let seconds = 0; seconds < 200 && !textOf(await site.show(scan), 'stderr').includes('sdm120'); seconds++) await pass(1);
  expect(await site.show(scan)).toMatchObject({ state: 'running', progress: { total: 244, found: 1 } });
  expect(textOf(await site.run('scan'), 'stderr')).toContain('running a scan already');
  await site.cancel(scan);
  const additions = {
    bus: 'lan',
    devices: [{ name: 'meter-4', unit: 4, profile: 'eastron-sdm120', flow: expect.stringContaining('every: 10s') }],
  };
  expect(await site.ended(scan)).toMatchObject({ state: 'cancelled', progress: null, additions });
  await expect(fleet.api(`${site.path}/${scan.id}/add`, 'POST')).rejects.toThrow('remote.configure');

  await fleet.stopAll();
  const [{ key }] = await fleet.db.query(
    `update holdfast.gateways set remote_state = jsonb_set(remote_state, '{allows,configure}', 'true') where id = $1 returning key`,
    [site.id],
  );
  const noteEdit = (version) =>
    fleet.db.query('update holdfast.config_sites set edit_version = $2 where gateway_key = $1', [key, version]);
  await noteEdit(1);
  await expect(fleet.api(`${site.path}/${scan.id}/add`, 'POST')).rejects.toThrow(/409.*Settle that first/);
  await noteEdit(null);
  await fleet.db.query(`insert into holdfast.site_templates values ('pumps', 1, '', '{}', '{}', '{}', 'test')`);
  await fleet.db.query(`insert into holdfast.site_template_uses values ($1, 1, 'pumps', 1)`, [key]);
  expect(await fleet.api(`${site.path}/${scan.id}/add`, 'POST')).toMatchObject({
    added: ['meter-4'],
    notes: [expect.stringContaining('template pumps, whose rollouts now skip it')],
  });
});

test('a request that a crash, a silence or a restored database cut short says so, and is not run again', async () => {
  const site = await enrol({ diagnose: true }, '1s');
  const crashed = await site.ask('trace');
  await pass(4);
  await site.restart('crash');
  expect(await site.show(crashed)).toMatchObject({ state: 'interrupted', detail: expect.stringContaining('started again') });

  const unheard = await site.ask('trace --frames 99');
  await pass(4);
  await age(site, '3 minutes');
  const { parts } = await site.show(unheard);
  await pass(4);
  expect(await site.show(unheard)).toMatchObject({ state: 'interrupted', exit_status: null, parts });

  const holed = await site.ask('trace --frames 20');
  await pass(4);
  await fleet.db.query('delete from holdfast.diagnosis_parts where id = $1', [holed.id]);
  await fleet.db.query('update holdfast.diagnoses set parts = 0 where id = $1', [holed.id]);
  expect(await site.ended(holed)).toMatchObject({ state: 'interrupted', output: [] });

  // As after a restore, the next request gets an id that this daemon has seen.
  await fleet.db.query('delete from holdfast.diagnoses where id = $1', [holed.id]);
  await fleet.db.query(`alter table holdfast.diagnoses alter id restart with ${holed.id}`);
  expect(await site.run('status')).toMatchObject({ id: holed.id, state: 'done' });
  expect(site.started()).toEqual(['trace', 'trace --frames 99', 'trace --frames 20', 'status']);
});

test("the gateway's file decides what the cloud may look at, whatever the cloud believes", async () => {
  const site = await enrol({});
  await expect(site.ask('status')).rejects.toThrow('does not have remote.diagnose: true');
  await fleet.db.query(`update holdfast.gateways set remote_state = '{}' where id = $1`, [site.id]);
  expect(textOf(await site.run('status'), 'stderr')).toContain('does not have remote.diagnose');
  expect(site.started()).toEqual([]);

  site.gateway.site.remote = { diagnose: true };
  await site.gateway.reload();
  await pass(2);
  for (const [line, refusal] of [
    ['probe --tcp 127.0.0.1:1', 'needs remote.configure'],
    [`scan --rtu ${site.gateway.dataDir}/outbox.db`, 'must be a serial port'],
    ['probe --direction rts', 'needs remote.configure'],
    ['probe --timeout 30s', 'would hold up alarms and commands'],
    ['read nothing', 'nothing'],
  ]) {
    const result = await site.run(line);
    expect([result.state, textOf(result, 'stderr')], line).toEqual(['failed', expect.stringContaining(refusal)]);
  }
  for (const line of ['status --config x', 'scan --units x', 'read', 'shell', 'logs -n 1\n2'])
    await expect(site.ask(line), line).rejects.toThrow('400');

  const trace = await site.ask('trace');
  await pass(2);
  site.gateway.site.remote = {};
  await site.gateway.reload();
  expect(textOf(await site.ended(trace), 'stderr')).toContain("the gateway's configuration changed");
});

test('an operator may look at the configured buses, and only an admin elsewhere or restart', async () => {
  const site = await enrol();
  const statusOf = async (operation, ...args) => {
    const request = { url: `/api/v1/${site.path}`, headers: { authorization: `Bearer ${operator}` } };
    return (await fleet.http.inject({ ...request, method: 'POST', payload: { operation, arguments: args } })).statusCode;
  };
  expect([await statusOf('restart'), await statusOf('probe', '--tcp=127.0.0.1:1'), await statusOf('probe')]).toEqual([
    403, 403, 202,
  ]);
  expect(await statusOf('read', 'main', '--trace')).toBe(202);
  expect(await statusOf('probe', '--direction', 'rts_inverted')).toBe(403);
});

test('a restart happens only once the cloud has heard of it, and is done when the gateway is back', async () => {
  const site = await enrol();
  const onRestart = vi.fn();
  void restartRequested().then(onRestart);
  const asked = await site.ask('restart');
  for (let seconds = 0; seconds < 30 && onRestart.mock.calls.length === 0; seconds++) await pass(1);
  expect(onRestart).toHaveBeenCalledOnce();
  expect(await site.show(asked)).toMatchObject({ state: 'restarting' });
  await site.restart();
  expect(await site.show(asked)).toMatchObject({ state: 'done' });
  expect(site.started()).toEqual(['restart']);
});

test('output stops where the data budget ends, and a short answer is always sent', async () => {
  const site = await enrol({ diagnose: true }, '20ms');
  const refusal = vi.spyOn(Budget.prototype, 'refusalOf').mockReturnValue('the data budget is spent');
  const [status, trace] = [await site.run('status'), await site.run('trace --frames 20000')];
  refusal.mockRestore();
  expect(status.state).toBe('done');
  expect([trace.state, textOf(trace, 'stderr')]).toEqual(['failed', 'Stopped: the data budget is spent.\n']);
  expect(textOf(trace).length).toBeLessThan(11_000);
});

test('the log and the bundle hold no token, and output cannot steer a terminal', async () => {
  const site = await enrol();
  site.gateway.daemon.log.warn(`pasted by mistake: ${TOKEN} and ${operator}`);
  site.gateway.daemon.log.recent.push('a device said \x1b[2J\0');
  const logs = textOf(await site.run('logs'));
  expect(logs).toContain('pasted by mistake: [removed] and [removed]\na device said \uFFFD[2J\uFFFD\n');

  const bundle = await site.ended(await site.ask('bundle'), 200);
  const headers = { authorization: `Bearer ${operator}` };
  const { rawPayload } = await fleet.http.inject({ url: `/api/v1/${site.path}/${bundle.id}/bundle`, headers });
  const contents = execFileSync('tar', ['-xzO'], { input: rawPayload, encoding: 'utf8' });
  expect(contents).toContain('pasted by mistake: [removed] and [removed]');
  expect(contents).not.toContain(TOKEN);
});
