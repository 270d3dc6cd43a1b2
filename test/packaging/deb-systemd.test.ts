// One board's life, in order: each test goes on from where the one before it stopped.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { identityOf } from '../../demo/gateway-process.ts';
import { postgresTool, queryOnce, startPostgres } from '../../scripts/rigs/postgres.ts';
import { until } from '../../scripts/rigs/processes.ts';
import { CloudRig } from '../../scripts/rigs/site.ts';
import { VERSION } from '../../shared/package.ts';
import { suiteScope } from '../support/scope.ts';
import { bootGuest, type Guest } from './rigs/guest.ts';
import { hasRootAnd, makeDeb } from './rigs/inputs.ts';
import { type Sandbox, startSandbox } from './rigs/sandbox.ts';

const CONFIG = '/etc/holdfast/gateway.yaml';
const DROP_IN = '/etc/systemd/system/holdfast.service.d/test.conf';
const SITE = `
buses:
  rs485: { rtu: /dev/ttyUSB0, baud: 9600 }
devices:
  - name: main
    bus: rs485
    unit: 1
    every: 500ms
    profile: eastron-sdm120
    commands:
      reset: { table: holding, address: 0, value: 1 }
`;
/** Longer than the daemon lets a commit be overdue, with the test's watchdog limit on top. */
const LONG_TROUBLE_MS = 45_000;

describe.skipIf(!hasRootAnd('debootstrap', 'dpkg-deb', 'socat', 'ip', postgresTool('postgres')))('the .deb under systemd', () => {
  const scope = suiteScope();
  let sandbox: Sandbox;
  let guest: Guest;
  let cloud: CloudRig;
  let databaseUrl: string;
  let firstDeb: string;
  let nextDeb: string;

  const property = (name) => guest.sh(`systemctl show holdfast --value --property=${name}`);
  const status = async () => JSON.parse(await guest.sh('holdfast status --json'));
  const journal = () => guest.sh('journalctl --unit=holdfast --output=cat');
  const untilStatus = (what, holds) =>
    until(what, async () => {
      const now = await status();
      if (now.running && holds(now)) return now;
      await sleep(500);
      throw new Error(`${JSON.stringify(now)}\n${await journal()}`);
    });
  const untilMeasuring = () =>
    untilStatus('the meter is read and its readings accepted', ({ devices, outbox }) => {
      return devices[0]?.state === 'ok' && outbox.accepted_seq >= 5 && outbox.problem === null;
    });

  beforeAll(async () => {
    const folder = scope.folder();
    sandbox = await startSandbox(scope);
    guest = await bootGuest(sandbox, folder);
    firstDeb = guest.copyIn(await makeDeb(scope, 'amd64'));
    nextDeb = guest.copyIn(await makeDeb(scope, 'amd64', '--revision', '2'));
    databaseUrl = (await startPostgres(scope, { fsync: 'off' })).url;
    cloud = await CloudRig.start(scope, { DATABASE_URL: databaseUrl });
  });

  test('installs with no Node, compiler or network, and waits for a configuration', async () => {
    expect(await guest.sh('command -v node cc || true')).toBe('');
    expect(await guest.sh(`dpkg -i ${firstDeb}`)).toContain('Next: sudo holdfast init');
    expect(await guest.sh('holdfast --version')).toBe(VERSION);
    expect(await guest.sh('id -Gn holdfast')).toBe('holdfast dialout');
    expect([await property('UnitFileState'), await property('ActiveState')]).toEqual(['enabled', 'inactive']);
    expect(await guest.sh('dpkg --verify holdfast')).toBe('');
    expect(await guest.sh('dpkg -L holdfast')).not.toMatch(/node_modules\/(pg|fastify|aedes|ioredis)\b|dist\/cloud/);
    expect(await guest.sh('cat /usr/share/doc/holdfast/THIRD-PARTY-LICENSES.txt')).toMatch(/^===== mqtt /m);
  });

  test('the unit is valid and hardened, shuts out no serial port, and waits for neither network nor clock', async () => {
    await guest.sh('systemd-analyze verify --recursive-errors=no holdfast.service');
    await guest.sh('systemd-analyze security --threshold=25 holdfast.service');
    expect([await property('DevicePolicy'), await property('DeviceAllow')]).toEqual(['auto', '']);
    expect(await property('After')).not.toMatch(/network|time-sync/);
    expect(await property('StartLimitIntervalUSec')).toBe('0');
  });

  test('a configuration error stops it for good, with the reason in the journal', async () => {
    guest.write(CONFIG, 'id: board\nbusses: {}\n');
    expect((await guest.try('systemctl start holdfast')).status).toBe(1);
    expect([await property('SubState'), await property('ExecMainStatus')]).toEqual(['failed', '2']);
    await until('the reason is logged', async () => (await journal()).includes('busses'));
    await guest.sh(`rm ${CONFIG}`);
  });

  test('reads a meter on a serial port, after root has used the CLI with the service stopped', async () => {
    await guest.sh(
      'systemd-run --unit=line socat pty,raw,echo=0,link=/dev/ttyUSB0,group=dialout,mode=660 pty,raw,echo=0,link=/dev/meter',
    );
    await until('the line is there', () => guest.sh('ls /dev/ttyUSB0 /dev/meter'));
    await guest.sh('systemd-run --unit=meter holdfast simulate eastron-sdm120 --rtu /dev/meter');
    const { enroll } = JSON.parse((await cloud.cli('gateway', 'add', 'board', '--json')).stdout);
    await guest.sh(`holdfast init && echo '${SITE}' >> ${CONFIG} && holdfast enroll ${enroll}`);
    await until('the meter answers', () => guest.sh('holdfast read main'));
    await guest.try('holdfast command main reset');
    await guest.sh('holdfast status; holdfast outbox export');

    await guest.sh('systemctl start holdfast');
    await untilMeasuring();
    expect(await guest.sh('find /var/lib/holdfast ! -user holdfast')).toBe('');
    expect(await guest.sh(`stat -c %U /proc/${await property('MainPID')}`)).toBe('holdfast');
    expect((await guest.try('setpriv --reuid=nobody --regid=nogroup --clear-groups cat /etc/holdfast/token')).status).toBe(1);
  });

  test('reloads without a restart', async () => {
    const { epoch } = await status();
    await guest.sh(`sed -i 's/name: main/name: mains/' ${CONFIG} && systemctl reload holdfast`);
    expect((await untilStatus('the new name shows', ({ devices }) => devices[0].name === 'mains')).epoch).toBe(epoch);
  });

  test("the sandbox lets it see the boot id and ask about the clock's state", async () => {
    const probe = "sh -c 'cat /proc/sys/kernel/random/boot_id; timedatectl show --property=NTPSynchronized --value'";
    guest.write(DROP_IN, `[Service]\nWatchdogSec=12\nExecStartPre=${probe}\n`);
    await guest.sh('systemctl daemon-reload && systemctl restart holdfast');
    await until('both answers are logged', async () => /^[0-9a-f-]{36}\n(yes|no)$/m.test(await journal()));
  });

  test('the watchdog restarts it after a hang', async () => {
    const { epoch } = await untilMeasuring();
    await guest.sh(`kill -STOP ${await property('MainPID')}`);
    await until('the watchdog has fired', async () => (await property('NRestarts')) === '1');
    expect((await untilMeasuring()).epoch).not.toBe(epoch);
    expect(await journal()).toContain('Watchdog timeout');
  });

  test('a dead meter, a dead link and a full disk together do not trip the watchdog', async () => {
    await guest.sh(
      'systemctl stop holdfast meter && mount -t tmpfs -o size=64m tmpfs /var/lib/holdfast && systemctl start holdfast',
    );
    await guest.try('cat /dev/zero > /var/lib/holdfast/filler');
    const { epoch } = await untilStatus('the disk is full', ({ outbox }) => outbox.full || outbox.problem);
    await sleep(LONG_TROUBLE_MS);
    const after = await status();
    expect(after).toMatchObject({ epoch, running: true, link: { state: 'disconnected' } });
    expect(after.devices[0].state).not.toBe('ok');

    await guest.sh(`systemctl stop holdfast && umount /var/lib/holdfast && rm ${DROP_IN} && systemctl daemon-reload`);
    await guest.sh('systemd-run holdfast simulate eastron-sdm120 --rtu /dev/meter && systemctl start holdfast');
  });

  test('an upgrade restarts it, and the backlog then arrives whole', async () => {
    const before = await untilMeasuring();
    await guest.sh(`dpkg -i ${nextDeb}`);
    const after = await untilMeasuring();
    expect(after.epoch).not.toBe(before.epoch);
    expect(after.outbox.pending).toBeGreaterThan(before.outbox.pending);

    const exported = await guest.sh('holdfast outbox export --records --json');
    const accepted = exported.split('\n').map((line) => identityOf(JSON.parse(line)));
    expect(accepted.length).toBeGreaterThan(before.outbox.pending);
    await sandbox.forward(cloud.mqttPort, cloud.mqttPort);
    // A restart spares us the wait for its next attempt to connect.
    await guest.sh('systemctl restart holdfast');
    await untilStatus('the backlog has drained', ({ link, outbox }) => link.state === 'connected' && outbox.pending === 0);
    const stored = (await queryOnce(databaseUrl, 'select epoch, seq, digest from records')).map(identityOf);
    expect(stored).toEqual(expect.arrayContaining(accepted));
    expect(await queryOnce(databaseUrl, 'select * from losses')).toEqual([]);
  });

  test('removal keeps configuration and outbox, a new install takes them up, and a purge still keeps the outbox', async () => {
    const { epoch } = await status();
    await guest.sh('dpkg --remove holdfast');
    expect(await property('ActiveState')).toBe('inactive');
    await guest.sh(`dpkg -i ${nextDeb}`);
    await untilStatus('it is connected again', ({ link }) => link.state === 'connected');
    expect(await guest.sh('holdfast outbox export --records --json')).toContain(epoch);

    await guest.sh('dpkg --purge holdfast');
    expect(await guest.sh('find /etc /usr /var/lib -name "holdfast*" -not -path "/var/lib/*/*" -o -name outbox.db')).toBe(
      '/var/lib/holdfast\n/var/lib/holdfast/outbox.db',
    );
  });
});
