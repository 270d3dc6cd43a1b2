// Releases from the command line that signs them to the console that rolls them out.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { HOLDFAST_CLOUD, hasTools, mustRun, run } from '../../../scripts/rigs/processes.ts';
import { goTo, openPage, startBrowser } from '../../support/browser.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { makeDebOf } from '../../support/releases.ts';
import { testScope } from '../../support/scope.ts';

describe.skipIf(!hasTools('chromium', 'openssl', 'dpkg-deb'))('a release', () => {
  test('is signed with an openssl key, verified by openssl, and added, rolled out, halted and removed in the console', async () => {
    const scope = testScope();
    const cwd = scope.folder();
    const openssl = (line) => mustRun('openssl', line.split(' '), { cwd });
    const starting = Promise.all([startTestCloud(scope), startBrowser(scope)]);
    await openssl('genpkey -algorithm ed25519 -aes256 -pass pass:secret -out release.key');
    await openssl('pkey -in release.key -passin pass:secret -pubout -out release.pub');
    const args = ['release', 'sign', makeDebOf(scope, '1.1.0~rc1+b-1'), '--key', 'release.key', '--out', 'new.release'];
    const sign = (HOLDFAST_KEY_PASSPHRASE) => run(HOLDFAST_CLOUD, args, { cwd, env: { HOLDFAST_KEY_PASSPHRASE } });
    expect(await Promise.all([sign('wrong'), sign('secret')])).toMatchObject([
      { status: 2, stderr: expect.stringContaining('passphrase') },
      { status: 0 },
    ]);
    for (const [name, bytes] of Object.entries(unzipSync(readFileSync(join(cwd, 'new.release')))))
      writeFileSync(join(cwd, name), bytes);
    await openssl('pkeyutl -verify -rawin -pubin -inkey release.pub -in manifest.json -sigfile manifest.sig');

    const [cloud, browser] = await starting;
    await cloud.api('gateways', { method: 'POST', body: { id: 'pump-07' } });
    const page = await openPage(browser, `${cloud.httpUrl}/#token=${cloud.tokens.admin}`);
    await goTo(page, '#/releases');
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    await press('Add a release…');
    await page.getByLabel('Release file').setInputFiles(args[2]);
    await press('Add');
    await page.getByRole('alert').getByText('The release file is refused').waitFor();
    await page.getByLabel('Release file').setInputFiles(join(cwd, 'new.release'));
    await press('Add');
    await press('Roll out…');
    await page.getByLabel('Gateways by id').fill('pump-07');
    await press('Dry run');
    await press('Start the rollout');
    await page.getByRole('heading', { name: 'Rollout 1: release 1.1.0~rc1+b-1' }).waitFor();
    await goTo(page, '#/releases');
    await page.getByText('1.1.0~rc1+b-1 for arm64').waitFor();
    for (const name of ['Halt…', 'Halt', 'Remove…', 'Remove']) await press(name);
    await page.getByText('No releases yet').waitFor();
  });
});
