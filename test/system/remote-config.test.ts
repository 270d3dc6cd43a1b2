// Remote configuration as people use it: both CLIs and the console, with a real daemon and PostgreSQL.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, hasTools, run, until } from '../../scripts/rigs/processes.ts';
import { goTo, openPage, startBrowser } from '../support/browser.ts';
import { startTestCloud } from '../support/cloud.ts';
import { meteredGateway } from '../support/daemon.ts';
import { testScope } from '../support/scope.ts';

test.skipIf(!hasTools(postgresTool('postgres'), 'chromium'))(
  'a site is changed from the CLI, at the site and in the console',
  async () => {
    const scope = testScope();
    const { url } = await startPostgres(scope, { fsync: 'off' });
    const cloud = await startTestCloud(scope, { databaseUrl: url });
    const { id, gateway, config, device } = await meteredGateway(scope, cloud, { remote: { configure: true } });
    const polledEvery = (every) => gateway.configure({ ...config, devices: [{ ...device, every }] });
    const cli = (command, ...args) => run(HOLDFAST_CLOUD, ['config', command, id, ...args], { env: { DATABASE_URL: url } });
    const overview = async () => (await cloud.api(`gateways/${id}/config`, { role: 'viewer' })).body;
    polledEvery('1s');
    await gateway.start();
    await until('the cloud has a copy', async () => (await overview()).current);

    // What was shown counts as seen, so an edit at the site that it includes is no conflict.
    polledEvery('2s');
    gateway.process.signal('SIGHUP');
    await until('the edit is recorded', async () => (await overview()).running_version === 2);
    const path = join(scope.folder(), 'site.yaml');
    writeFileSync(path, `\uFEFF${(await cli('show')).stdout.replace('every: 2s', 'every: 3s').replaceAll('\n', '\r\n')}`);
    const other = await run(HOLDFAST_CLOUD, ['config', 'set', 'other', path], { env: { DATABASE_URL: url } });
    expect(other).toMatchObject({ status: 2, stderr: expect.stringContaining(`was shown from ${id}, not other`) });
    const set = await cli('set', path, '--wait');
    expect(set).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^-\s+every: 2s\n\+\s+every: 3s\n[^+]*Version 3 is running/m),
    });
    expect(
      (await cloud.api(`gateways/${id}/config`, { method: 'PUT', role: 'operator', body: { text: 'devices: []' } })).status,
    ).toBe(403);

    polledEvery('4s');
    gateway.process.signal('SIGHUP');
    const page = await openPage(await startBrowser(scope), `${cloud.httpUrl}/#token=${cloud.tokens.admin}`);
    await goTo(page, `#/config/${id}`);
    await page.getByRole('button', { name: 'Take the edit…' }).waitFor();
    expect(await gateway.cli('config', 'use', 'cloud')).toMatchObject({ status: 0 });
    await page.getByRole('button', { name: 'Take the edit…' }).waitFor({ state: 'detached' });
    expect((await gateway.status()).configuration).toMatchObject({ source: 'file', conflict: false });

    const area = page.getByRole('textbox', { name: 'Configuration' });
    const text = await area.inputValue();
    const line = text.split('\n').findIndex((content) => content.includes('every: 3s')) + 1;
    await area.fill(text.replace('3s', '<b>often</b>'));
    await page
      .getByRole('list', { name: 'Problems' })
      .getByRole('button', { name: `Line ${line}` })
      .waitFor();
    await area.fill(text.replace('3s', '5s'));
    await page.getByRole('button', { name: 'Review and set…' }).click();
    expect(await page.locator('dialog .diff .added').innerText()).toContain('every: 5s');
    await page.getByLabel('Note').fill('<i>Slower</i>');
    await page.getByRole('button', { name: 'Set', exact: true }).click();
    await page.getByRole('row').filter({ hasText: '<i>Slower</i>' }).waitFor();
    expect((await overview()).current).toMatchObject({ version: 5, based_on: 3, text: text.replace('3s', '5s') });
  },
);
