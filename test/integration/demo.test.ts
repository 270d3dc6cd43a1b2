import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { verdictOn } from '../../demo/verdict.ts';
import { HOLDFAST, run, until } from '../../scripts/rigs/processes.ts';
import { packagePath } from '../../shared/package.ts';
import { testScope } from '../support/scope.ts';

const MATCH = 'Every accepted record is stored exactly once';

test('the demo cuts the link, finds both ends equal and leaves nothing behind', async () => {
  const folder = testScope().folder();
  const { status, stdout, stderr } = await run(HOLDFAST, ['demo', '--for', '6s'], { cwd: folder, env: { TMPDIR: folder } });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(
    / up .* V .* kW[\s\S]*The uplink is cut[\s\S]*Accepted by the gateway +(\d+)\nStored in the cloud +\1\n/,
  );
  expect(stdout).toContain(MATCH);
  expect(readdirSync(folder)).toEqual([]);
});

test('a remote scan finds a meter, the controls need the token, and Ctrl-C during an outage still delivers the queue', async () => {
  const scope = testScope();
  const folder = scope.folder();
  const demo = scope.start(HOLDFAST, ['demo'], { env: { TMPDIR: folder } });
  const [, origin, token] = await until('the link is printed', () => /(http:\S+)\/#token=(\S+)/.exec(demo.output.stdout));
  const post = (bearer, body) =>
    fetch(`${origin}/demo/controls`, {
      method: 'POST',
      headers: { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  expect((await post('wrong', { uplink_cut: true })).status).toBe(401);
  expect((await post(token, { uplink_cut: 'yes' })).status).toBe(400);
  await until('the scan has ended', () => demo.output.stdout.includes('It found'));
  expect(demo.output.stdout).toContain('It found a new meter, eastron-sdm630 at unit 5');
  const api = (path, method) => fetch(`${origin}/api/v1/${path}`, { method, headers: { authorization: `Bearer ${token}` } });
  expect((await api('gateways/pump-07/diagnoses/1/add', 'POST')).status).toBe(200);
  await until('the new meter is stored', async () => (await api('devices/pump-07.meter-5')).ok);
  await until('records are queued', async () => (await (await post(token, { uplink_cut: true })).json()).queued >= 8);
  const { status, stdout } = await demo.stop('SIGINT');
  expect(stdout).toContain(MATCH);
  expect(status).toBe(0);
  expect(readdirSync(folder)).toEqual([]);
});

test('a gateway-only installation says why it has no demo', async () => {
  const folder = testScope().folder();
  const filter = (path) => !path.endsWith('demo.js');
  for (const part of ['bin', 'dist', 'package.json']) cpSync(packagePath(part), join(folder, part), { recursive: true, filter });
  const { status, stderr } = await run(join(folder, 'bin/holdfast.js'), ['demo']);
  expect(stderr).toContain('this installation has only the gateway');
  expect(status).toBe(2);
});

test.each([
  ['a missing record', ['e 1 7', 'e 2 8'], ['e 1 7']],
  ['a record stored twice', ['e 1 7'], ['e 1 7', 'e 1 7']],
  ['other content', ['e 1 7'], ['e 1 9']],
  ['a record that was never accepted', ['e 1 7'], ['e 1 7', 'e 2 8']],
  ['nothing to compare', [], []],
])('%s is a mismatch', (_, accepted, stored) => {
  expect(verdictOn(accepted, stored)).toEqual({ ok: false, text: expect.stringContaining('MISMATCH') });
});
