// A board under systemd that takes updates, with its meter, its cloud and its operator's key.
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { startLink } from '../../../demo/link.ts';
import { Simulator } from '../../../gateway/simulate/simulator.ts';
import { insertCard } from '../../../scripts/rigs/card.ts';
import { startPostgres } from '../../../scripts/rigs/postgres.ts';
import { HOLDFAST_CLOUD, mustRun, Scope, until } from '../../../scripts/rigs/processes.ts';
import { CloudRig } from '../../../scripts/rigs/site.ts';
import { VERSION } from '../../../shared/package.ts';
import { newKey, publicPemOf } from '../../support/releases.ts';
import { bootGuest, type Guest } from './guest.ts';
import { makeDeb } from './inputs.ts';
import { startSandbox } from './sandbox.ts';

const METER_PORT = 5020;
/** Has the update unit stop itself just after the step that /run/stop-after names. */
const STOPPER = `
const { existsSync, readFileSync } = require('node:fs');
const { log } = console;
console.log = (step) => {
  log(step);
  if (existsSync('/run/stop-after') && step.includes(readFileSync('/run/stop-after', 'utf8'))) process.kill(process.pid, 'SIGSTOP');
};`;

/** Node takes seconds to sign, store and copy, so releases borrow the package's. SQLite's binding is then the large file that stays the same. */
async function unpack(scope, deb, keepsNode) {
  const root = join(scope.folder(), 'root');
  await mustRun('dpkg-deb', ['--raw-extract', deb, root]);
  if (!keepsNode)
    writeFileSync(join(root, 'usr/lib/holdfast/runtime/node'), '#!/bin/sh\nexec /usr/lib/holdfast/runtime/node "$@"\n');
  return root;
}

/** The same package under another revision. Every file of its bundle differs, as after a change to shared code. */
async function signRevision(scope, unpacked, keyOptions, revision, change = () => {}) {
  const folder = scope.folder();
  const [root, revised, file] = ['root', 'revised.deb', 'revised.release'].map((name) => join(folder, name));
  const program = (...path) => join(root, 'usr/lib/holdfast', ...path);
  const version = `${VERSION}-${revision}`;
  await mustRun('cp', ['-a', unpacked, root]);
  writeFileSync(program('build.json'), JSON.stringify({ ...JSON.parse(readFileSync(program('build.json'))), version }));
  for (const name of readdirSync(program('dist'))) appendFileSync(program('dist', name), `\n// ${version}\n`);
  change(program);
  await mustRun('dpkg-deb', ['-Znone', '--build', root, revised]);
  await mustRun(HOLDFAST_CLOUD, ['release', 'sign', revised, ...keyOptions, '--trial', '1m', '--out', file]);
  return { version, file };
}

/** It measures for a moment first. */
function makeCrash(program) {
  appendFileSync(program('bin/holdfast.js'), "if (process.argv[2] === 'run') setTimeout(() => process.exit(1), 1000);\n");
}

/** With `isOnCard`, releases hold the real Node, and all that the board writes is on an ext4 image, whose power can be cut. */
export async function startBoard(scope, isOnCard) {
  const card = isOnCard ? await insertCard(scope, 2048) : null;
  const [folder, key] = [card?.path ?? scope.folder(), join(scope.folder(), 'release.key')];
  const spare = `${key}.spare`;
  writeFileSync(spare, publicPemOf(newKey()));
  await mustRun('openssl', ['genpkey', '-algorithm', 'ed25519', '-out', key]);
  const [built, { url: databaseUrl }] = await Promise.all([makeDeb(scope, 'amd64'), startPostgres(scope, { fsync: 'off' })]);
  const unpacked = await unpack(scope, built, isOnCard);
  const [good, crashing, cloud] = await Promise.all([
    signRevision(scope, unpacked, ['--key', key, '--trust', spare], 2),
    signRevision(scope, unpacked, ['--key', key], 3, makeCrash),
    CloudRig.start(scope, { DATABASE_URL: databaseUrl }),
  ]);
  const link = await startLink(scope, () => cloud.mqttPort);
  const simulator = new Simulator();
  simulator.addMeter(1, 'eastron-sdm120');
  const meterPort = await simulator.listen();
  scope.defer(() => simulator.close());

  let guest: Guest;
  let powered: Scope;
  async function powerOn() {
    powered = new Scope();
    const sandbox = await startSandbox(powered);
    await Promise.all([sandbox.forward(cloud.mqttPort, link.port), sandbox.forward(METER_PORT, meterPort)]);
    guest = await bootGuest(sandbox, folder);
  }
  scope.defer(() => powered.close());
  await powerOn();

  async function cli(...args) {
    const { status, stdout, stderr } = await cloud.cli(...args, '--json');
    if (status !== 0) throw new Error(`${args.join(' ')} ended with status ${status}:\n${stderr}${stdout}`);
    return JSON.parse(stdout);
  }
  const sh = (script) => guest.sh(script);
  const deb = guest.copyIn(built);
  const [{ enroll }] = await Promise.all([cli('gateway', 'add', 'board'), sh(`dpkg -i ${deb}`)]);
  await Promise.all([good, crashing].map(({ file }) => cli('release', 'add', file)));
  const site = {
    id: 'board',
    remote: { update: true },
    outbox: { commit_every: '200ms' },
    buses: { lan: { tcp: `127.0.0.1:${METER_PORT}` } },
    devices: [{ name: 'main', bus: 'lan', unit: 1, every: '200ms', profile: 'eastron-sdm120' }],
  };
  guest.write('/etc/holdfast/gateway.yaml', stringify(site));
  guest.write('/root/release.pub', await mustRun('openssl', ['pkey', '-in', key, '-pubout']));
  guest.write('/etc/stopper.cjs', STOPPER);
  guest.write('/etc/systemd/system/holdfast.service.d/test.conf', '[Service]\nRestartSec=200ms\n');
  guest.write(
    '/etc/systemd/system/holdfast-update.service.d/test.conf',
    '[Service]\nRestartSec=200ms\nEnvironment=NODE_OPTIONS=--require=/etc/stopper.cjs\n',
  );
  await sh(`holdfast enroll ${enroll} && holdfast update trust /root/release.pub`);
  await sh('sync && systemctl daemon-reload && systemctl start holdfast');

  return {
    ...{ deb, good, crashing, databaseUrl, link, cli, sh },
    stopUnitAfter: (step) => guest.write('/run/stop-after', step),
    /** Waits for a script to succeed. */
    until: (what, script) =>
      until(what, () => sh(script).then(Array, (error) => sleep(250).then(() => Promise.reject(error))), 120_000).catch(
        async (error) => {
          throw new Error(`${error.message}\n${await sh('journalctl --unit=holdfast* --lines=80 --output=short')}`);
        },
      ),
    async cutPower() {
      await card.cutPower();
      await powered.close();
      await card.restorePower();
      await powerOn();
    },
  };
}
