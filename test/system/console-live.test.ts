// A real gateway that holds its readings, and an operator who wants them now.
import { describe, expect, test } from 'vitest';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools, run, until } from '../../scripts/rigs/processes.ts';
import { GatewayRig } from '../../scripts/rigs/site.ts';
import { packagePath } from '../../shared/package.ts';
import { openPage, startBrowser } from '../support/browser.ts';
import { startTestCloud } from '../support/cloud.ts';
import { meteredGateway } from '../support/daemon.ts';
import { testScope } from '../support/scope.ts';

describe.skipIf(!hasTools('chromium', postgresTool('postgres')))('live data', () => {
  test("is asked for on the device's page and by the CLI, and a stop sends what was held", async () => {
    const scope = testScope();
    const databaseUrl = await (await startPostgres(scope, { fsync: 'off' })).createDatabase();
    const [cloud, browser] = await Promise.all([startTestCloud(scope, { databaseUrl }), startBrowser(scope)]);
    const site = await meteredGateway(scope, cloud);
    const config = { ...site.config, devices: [{ ...site.device, every: '1s' }] };
    const gateway = new GatewayRig(scope, { ...site.setup, cloud: { ...site.setup.cloud, send_every: '24h' }, config });
    const device = `${site.id}.main`;
    const live = (...args) =>
      run(packagePath('bin/holdfast-cloud.js'), ['device', 'live', device, ...args, '--database-url', databaseUrl]);
    const newestSeq = async () => (await cloud.api(`devices/${device}/latest`)).body.seq;
    await gateway.start();
    await until('its first poll is there', newestSeq);
    expect((await cloud.api(`devices/${device}/live`, { method: 'PUT', role: 'viewer', body: {} })).status).toBe(403);

    const page = await openPage(browser, `${cloud.httpUrl}/#token=${cloud.tokens.operator}`);
    await page.getByText('sent every').waitFor();
    await page.evaluate((to) => location.assign(to), `#/devices/${device}`);
    await page.getByText('the gateway holds readings for up to').waitFor();
    const { outbox } = await gateway.until('it holds readings', ({ link }) => link.sending.waiting > 1);
    expect(await newestSeq()).toBeLessThan(outbox.accepted_seq);
    await page.getByRole('button', { name: 'Go live' }).click();
    await page.getByText('Live until').waitFor();
    await until('later polls come', async () => (await newestSeq()) > outbox.accepted_seq + 1);
    await page.getByRole('button', { name: 'End live data' }).click();
    await gateway.until('it holds them again', ({ link }) => link.sending.next_in_ms !== null);

    expect(await live('--for', '1m')).toMatchObject({ status: 0, stdout: expect.stringContaining('at once until') });
    expect(await live('--end')).toMatchObject({ status: 0, stdout: `${site.id} sends its readings every 1d.\n` });
    await gateway.until('it holds readings', ({ link }) => link.sending.waiting > 1);
    expect((await gateway.cli('status')).stdout).toMatch(/Sending +every 1d, next within/);
    await gateway.process.stop();
    expect(await site.stored()).toEqual((await gateway.identities()).sort());
  });
});
