import { chownSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CARD_TOOLS, insertCard } from '../../scripts/rigs/card.ts';
import { hasTools, isRoot, mustRun, until } from '../../scripts/rigs/processes.ts';
import { GatewayRig } from '../../scripts/rigs/site.ts';
import { startTestCloud } from '../support/cloud.ts';
import { meteredGateway } from '../support/daemon.ts';
import { testScope } from '../support/scope.ts';

describe.skipIf(!hasTools('openssl'))('with TLS that cannot be verified, measuring goes on', () => {
  async function certificate(folder, startDate) {
    const openssl = (...args) => mustRun('openssl', args, { cwd: folder });
    const settings = 'database=index\nnew_certs_dir=.\nrand_serial=yes\ndefault_md=sha256\npolicy=any\ncopy_extensions=copy';
    writeFileSync(join(folder, 'ca.conf'), `[ca]\ndefault_ca=own\n[own]\n${settings}\n[any]\ncommonName=supplied\n`);
    writeFileSync(join(folder, 'index'), '');
    const name = ['-subj', '/CN=cloud', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await openssl('req', '-new', '-newkey', 'rsa:2048', '-nodes', '-keyout', 'key', '-out', 'request', ...name);
    const dates = ['-startdate', startDate, '-enddate', '21000101000000Z'];
    await openssl(
      'ca',
      '-batch',
      '-config',
      'ca.conf',
      '-selfsign',
      '-keyfile',
      'key',
      '-in',
      'request',
      '-out',
      'cert',
      ...dates,
    );
    return { cert: readFileSync(join(folder, 'cert'), 'utf8'), key: readFileSync(join(folder, 'key'), 'utf8') };
  }

  test.each([
    ["a clock before the certificate's start", '20990101000000Z', true, 'clock'],
    ['a certificate that it has no reason to trust', '20200101000000Z', false, 'tls'],
  ])('and status and doctor name %s', async (_, startDate, isTrusted, check) => {
    const scope = testScope();
    const folder = scope.folder();
    const cloud = await startTestCloud(scope, { tls: await certificate(folder, startDate) });
    const { setup, link } = await meteredGateway(scope, cloud);
    const trust = { url: `mqtts://127.0.0.1:${link.port}`, ca_file: isTrusted ? join(folder, 'cert') : undefined };
    const gateway = await new GatewayRig(scope, { ...setup, cloud: { ...setup.cloud, ...trust } }).start();
    await gateway.until('the cause shows', (status) => status.link.problem?.includes(isTrusted ? 'clock' : 'not trusted'));
    await gateway.accepts(10);
    const { findings } = JSON.parse((await gateway.cli('doctor', '--json')).stdout);
    expect(findings.filter(({ level }) => level === 'problem').map((finding) => finding.check)).toEqual([check]);
  });
});

test.skipIf(!isRoot())("a run as root leaves its files to the data directory's owner", async () => {
  const scope = testScope();
  const dataDir = scope.folder();
  chownSync(dataDir, 65_534, 65_534);
  await (await new GatewayRig(scope, { dataDir }).start()).process.stop();
  const owners = Object.fromEntries(readdirSync(dataDir).map((name) => [name, statSync(join(dataDir, name)).uid]));
  expect(owners).toMatchObject({ 'outbox.db': 65_534, 'outbox.db-wal': 65_534, 'epochs.jsonl': 65_534, lock: 65_534 });
});

describe.skipIf(!isRoot() || !hasTools(...CARD_TOOLS))('on a card that has turned read-only', () => {
  test('the gateway starts, polls and delivers its backlog, and says that it cannot write', async () => {
    const scope = testScope();
    const [card, cloud] = await Promise.all([insertCard(scope, 32), startTestCloud(scope)]);
    const site = await meteredGateway(scope, cloud);
    const gateway = new GatewayRig(scope, { ...site.setup, dataDir: join(card.path, 'data') });
    site.link.set('down');
    await (await gateway.start()).accepts(20);
    await gateway.process.stop();
    const accepted = (await gateway.identities()).sort();
    await mustRun('mount', ['-o', 'remount,ro', card.path]);

    site.link.set('up');
    const { requests } = site.meter;
    const { output } = gateway.launch();
    await until('it polls', () => site.meter.requests > requests + 20 || output.status !== null);
    expect(output).toMatchObject({ status: null, stderr: expect.stringContaining('Cannot write to the outbox') });
    await until('the backlog has arrived', async () => (await site.stored()).length === accepted.length);
    expect(await site.stored()).toEqual(accepted);
  });
});
