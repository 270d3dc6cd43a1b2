// A real gateway, diagnosed through a replica that it is not connected to: from the command line, and in Chromium.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, hasTools, run, until } from '../../scripts/rigs/processes.ts';
import { isOpen } from '../../shared/diagnosis/states.ts';
import { goTo, openPage, startBrowser } from '../support/browser.ts';
import { startTestCloud } from '../support/cloud.ts';
import { meteredGateway } from '../support/daemon.ts';
import { suiteScope } from '../support/scope.ts';

describe.skipIf(!hasTools('chromium', postgresTool('postgres')))('remote diagnosis', () => {
  const scope = suiteScope();
  let site: Awaited<ReturnType<typeof meteredGateway>>;
  let other: Awaited<ReturnType<typeof startTestCloud>>;
  let env: NodeJS.ProcessEnv;
  beforeAll(async () => {
    const databaseUrl = await (await startPostgres(scope, { fsync: 'off' })).createDatabase();
    const cloud = await startTestCloud(scope, { databaseUrl });
    other = await startTestCloud(scope, { databaseUrl });
    env = { DATABASE_URL: databaseUrl };
    site = await meteredGateway(scope, cloud, { remote: { diagnose: true, configure: true } });
    site.simulator.addMeter(7, 'eastron-sdm120');
    site.gateway.configure({ ...site.config, devices: [{ ...site.device, every: '1s' }] });
    await site.gateway.start();
    await until(
      'the cloud knows its buses',
      async () => (await other.api(`gateways/${site.id}/diagnosis-choices`)).body.buses[0],
    );
  });
  const remote = (...args) => run(HOLDFAST_CLOUD, ['remote', site.id, ...args], { env });

  async function restart() {
    const path = `gateways/${site.id}/diagnoses`;
    const { id } = (await other.api(path, { method: 'POST', body: { operation: 'restart' } })).body;
    return async () => (await other.api(`${path}/${id}`)).body;
  }

  test('the command prints what it prints at the gateway, and saves a bundle', async () => {
    site.simulator.addUnit(9).setWords('holding', 0, [0x4366, 0x199a]);
    const args = ['probe', '--unit', '9', '--count', '2', '--expect', '230.1'];
    const [here, there] = [await remote(...args), await site.gateway.cli(...args)];
    expect(here.stdout).toContain('type: f32');
    expect([here.status, here.stdout]).toEqual([there.status, there.stdout]);

    const path = join(scope.folder(), 'support.tar.gz');
    expect(await remote('doctor', '--bundle', path)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Unit 1 answers'),
    });
    const contents = execFileSync('tar', ['-xzO'], { input: readFileSync(path), encoding: 'utf8' });
    expect(contents).toContain('The cloud asked for: probe');
    expect(contents).not.toContain(site.setup.cloud.token);
  });

  test('a meter is found by a scan, added with one click and charted', async () => {
    const page = await openPage(await startBrowser(scope), `${other.httpUrl}/#token=${other.tokens.admin}`);
    await goTo(page, `#/gateways/${site.id}`);
    await page.getByRole('link', { name: 'Diagnose' }).click();
    await page.getByLabel('Ask it to').selectOption('scan');
    await page.getByLabel('Unit ids').fill('7-<b>');
    await page.getByRole('button', { name: 'Run' }).click();
    await page.getByRole('alert').getByText("'7-<b>' is invalid").waitFor();
    await page.getByLabel('Unit ids').fill('7');
    await page.getByRole('button', { name: 'Run' }).click();
    await page.getByRole('button', { name: 'Add meter-7' }).click();
    await page.getByRole('link', { name: 'Show its readings' }).click();
    await page.locator('.uplot canvas').first().waitFor();
    expect(await page.locator('h1').textContent()).toContain('meter-7');

    const [scan] = (await other.api(`gateways/${site.id}/diagnoses`)).body.diagnoses;
    const again = await other.api(`gateways/${site.id}/diagnoses/${scan.id}/add`, { method: 'POST' });
    expect([again.status, again.body.error]).toEqual([409, 'That is in the configuration already.']);
    await until('it is confirmed', async () => (await other.api(`gateways/${site.id}/diagnosis-choices`)).body.devices[1]);
  });

  test('a restart loses nothing, within the process or through a supervisor', async () => {
    const { gateway } = site;
    const [before, first] = [await gateway.status(), await restart()];
    await until('it is back', async () => !isOpen(await first()));
    expect(await first()).toMatchObject({ state: 'done' });
    const after = await gateway.status();
    expect([after.epoch === before.epoch, after.devices.length]).toEqual([false, before.devices.length]);

    await gateway.process.stop();
    await gateway.start({ HOLDFAST_SUPERVISED: '1' });
    await gateway.accepts(2);
    const second = await restart();
    expect((await gateway.process.finished).status).toBe(0);
    expect(await second()).toMatchObject({ state: 'restarting' });
    const accepted = await gateway.identities();
    await gateway.start();
    await until('it is back', async () => (await second()).state === 'done');
    await gateway.drained();
    expect(await site.stored()).toEqual(expect.arrayContaining(accepted));
    expect((await remote('logs')).stdout).toMatch(/Stopped, to start again\n-- This run/);
  });
});
