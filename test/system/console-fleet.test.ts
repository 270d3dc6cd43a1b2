// The fleet's and a gateway's page in real Chromium: what an operator does there without a shell.
import type { Browser } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import { GOOD_HEALTH } from '../../demo/good-health.ts';
import { hasTools, until } from '../../scripts/rigs/processes.ts';
import { layoutOf, reading, ScriptedGateway } from '../../scripts/rigs/scripted-gateway.ts';
import { GatewayRig } from '../../scripts/rigs/site.ts';
import { decodeEnrolment } from '../../shared/enrolment.ts';
import { goTo, openPage, startBrowser } from '../support/browser.ts';
import { startTestCloud } from '../support/cloud.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools('chromium'))('the fleet in the console', () => {
  const scope = suiteScope();
  let cloud: Awaited<ReturnType<typeof startTestCloud>>;
  let browser: Browser;
  beforeAll(async () => {
    [cloud, browser] = [await startTestCloud(scope), await startBrowser(scope)];
  });
  const signedIn = (role, options = {}) => openPage(browser, `${cloud.httpUrl}/#token=${cloud.tokens[role]}`, options);
  const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
  const changesOf = async (subject) =>
    (await cloud.api(`changes?subject=${subject}`)).body.changes.map(({ action }) => action).reverse();

  test('a gateway is added, rotated and revoked, and each string works until the next', async () => {
    const page = await signedIn('admin');
    const connect = (token) => ScriptedGateway.connect(cloud.mqttUrl, 'well-3', token);
    async function takeToken() {
      const { token } = decodeEnrolment(await page.getByLabel('Enrolment string').inputValue());
      await press(page, 'Close');
      return token;
    }
    await press(page, 'Add a gateway…');
    await page.getByLabel('Id', { exact: true }).fill('well 3');
    await press(page, 'Add');
    await page.getByRole('alert').getByText('must be 1 to 64 letters').waitFor();
    await page.getByLabel('Id', { exact: true }).fill('well-3');
    await press(page, 'Add');
    const first = await takeToken();
    await press(page, 'Add a gateway…');
    await page.getByLabel('Id', { exact: true }).fill('well-3');
    await press(page, 'Add');
    expect(await page.getByRole('alert').innerText()).toBe('Gateway well-3 exists.');
    await press(page, 'Close');
    await (await connect(first)).close();

    await page.getByRole('link', { name: 'well-3' }).click();
    await page.getByText('Accounted for until it was last heard').waitFor();
    await press(page, 'Rotate token…');
    await press(page, 'Rotate');
    const gateway = await connect(await takeToken());
    await expect(connect(first)).rejects.toThrow();
    await gateway.heartbeat({ health: { ...GOOD_HEALTH, active_alarms: 2 } });
    expect((await cloud.api('gateways/well-3')).body.active_alarms).toBe(2);
    await gateway.close();
    await until(
      'an abandoned id has no alarms of its own',
      async () => (await cloud.api('gateways/well-3')).body.active_alarms === 0,
    );

    await press(page, 'Revoke…');
    await press(page, 'Revoke');
    await page.getByRole('button', { name: 'Admit again…' }).waitFor();
    expect(await cloud.db.query(`select active_alarms from gateway_health where gateway_id = 'well-3'`)).toEqual([
      { active_alarms: 0 },
    ]);
    expect(await changesOf('well-3')).toEqual(['added', 'rotated', 'revoked']);
  });

  test('on a phone: a device is found, its parked records are stored, a loss is marked, and settings say why', async () => {
    const gateway = await cloud.gateway('mill');
    const layouts = [layoutOf('grinder-7', [{ name: 'rpm' }])];
    const poll = () => gateway.send([reading(1, Date.now(), [1])], { layouts });
    await gateway.hello({ capabilities: ['sections'] });
    await poll();
    await cloud.api('devices/grinder-7', { method: 'PATCH', body: { status: 'inactive', command_policy: { max_retry: 1 } } });
    await poll();
    await gateway.ask({ type: 'loss', range: [3, 10_261], reason: 'dropped_oldest' });
    const { version, sections } = await until('settings arrive', () =>
      gateway.received.findLast(({ type }) => type === 'sections'),
    );
    const answers = sections.map(({ name, version }) => ({ name, version, refusal: 'does not know <b>', needsUpgrade: true }));
    await gateway.heartbeat({ settingsVersion: version, sections: answers });

    const page = await signedIn('operator', { viewport: { width: 390, height: 800 } });
    await page.getByRole('searchbox').fill('GRINDER');
    await page.getByRole('link', { name: 'grinder-7' }).waitFor();
    expect(await page.locator('.tallies').innerText()).toMatch(
      /^1 All gateways\s+0 Live and well[\s\S]*1 Lost data\s+1 Parked data/,
    );
    await page.getByLabel('State').selectOption('needs_upgrade');
    expect(await page.locator('tbody tr').innerText()).toMatch(
      /Readings lost\s+Records parked\s+Needs an upgrade\s+10,259 records/,
    );

    await goTo(page, '#/gateways/mill');
    await page.getByText('10,259 records were lost').waitFor();
    expect(await page.getByRole('region', { name: 'Settings' }).innerText()).toMatch(
      /command policy[\s\S]*Needs an upgrade[\s\S]*does not know <b>/,
    );
    expect(await page.getByRole('region', { name: 'Epochs' }).isVisible()).toBe(false);
    expect(await page.getByRole('button', { name: 'Revoke…' }).count()).toBe(0);
    await press(page, 'Activate and store…');
    await press(page, 'Activate and store');
    await page.getByText('Stored 1 record.').waitFor();
    await page.getByText('Nothing is parked').waitFor();
    await press(page, 'Mark as seen…');
    await press(page, 'Mark as seen');
    await page.getByText('Readings lost.').waitFor({ state: 'detached' });
    expect(await page.evaluate(() => document.activeElement.tagName)).toBe('MAIN');
    await page.getByRole('region', { name: 'Losses' }).getByText('10,259 records').waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect(await changesOf('mill')).toEqual(['replayed parked records', 'marked a loss as seen']);
  });

  test('the records of a device that is inactive and removed are marked as seen, and stored after all', async () => {
    const gateway = await cloud.gateway('quarry');
    const poll = () => gateway.send([reading(1, Date.now(), [1])], { layouts: [layoutOf('crusher', [{ name: 'rpm' }])] });
    await poll();
    await cloud.api('devices/crusher', { method: 'PATCH', body: { status: 'inactive' } });
    await cloud.api('devices/crusher', { method: 'DELETE' });
    await poll();
    const page = await signedIn('admin');
    await goTo(page, '#/gateways/quarry');
    await press(page, 'Mark as seen…');
    await press(page, 'Mark as seen');
    await page.getByText('Records parked.').waitFor({ state: 'detached' });
    await page.getByText('Seen', { exact: true }).waitFor();
    expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe('Parked records');
    await press(page, 'Restore, activate and store…');
    await press(page, 'Restore, activate and store');
    await page.getByText('Stored 1 record.').waitFor();
  });

  test('a real gateway is tagged, and takes a template after a dry run has shown its error and then its change', async () => {
    const { token } = (await cloud.api('gateways', { method: 'POST', body: { id: 'depot' } })).body;
    const config = { remote: { configure: true }, devices: [] };
    const gateway = await new GatewayRig(testScope(), { id: 'depot', cloud: { port: cloud.mqttPort, token }, config }).start();
    await until('its configuration is known', async () => (await cloud.api('gateways/depot/config')).body.current);
    const page = await signedIn('admin');
    await goTo(page, '#/gateways/depot');
    await press(page, 'Name and tags…');
    await page.getByLabel('Tags', { exact: true }).fill('Depots, north');
    await press(page, 'Save');
    await page.getByRole('link', { name: 'depots' }).waitFor();

    await goTo(page, '#/site-templates');
    await page.getByLabel('Name', { exact: true }).fill('depots');
    await page.getByLabel('Template', { exact: true }).fill('devices: []\noutbox: { max_size: {{size}} }\n');
    async function dryRun(size) {
      await page.getByLabel('Values', { exact: true }).fill(`Gateway\tSize\ndepot\t${size}\n`);
      await press(page, 'Roll out…');
      await page.getByLabel('Tag', { exact: true }).selectOption('depots');
      await press(page, 'Dry run');
    }
    await dryRun('<b>1');
    await page.getByText(/^depots:2: outbox.max_size: .*\(at depot\)$/).waitFor();
    expect(await page.getByRole('button', { name: 'Start the rollout' }).isDisabled()).toBe(true);
    await press(page, 'Cancel');
    await dryRun('64MiB');
    await page.getByText('+outbox: { max_size: 64MiB }').waitFor();
    await press(page, 'Start the rollout');
    await page.getByText('1 succeeded').waitFor();
    expect((await gateway.status()).configuration).toMatchObject({ source: 'cloud', on_trial: false });
  });
});
