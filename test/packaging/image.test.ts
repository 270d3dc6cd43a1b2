// No Docker engine or image registry is needed: podman runs our image as the compose file describes it,
// on a base made here, with Debian's PostgreSQL and Redis in place of their images.
import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { type Postgres, postgresTool, queryOnce, startPostgres } from '../../scripts/rigs/postgres.ts';
import { HOLDFAST, mustRun, run, until } from '../../scripts/rigs/processes.ts';
import { GatewayRig } from '../../scripts/rigs/site.ts';
import { suiteScope } from '../support/scope.ts';
import { debianTree, freshCheckout, hasRootAnd, unpackedNode } from './rigs/inputs.ts';
import { type Sandbox, startSandbox } from './rigs/sandbox.ts';

const TOOLS = [
  'podman',
  'runc',
  'docker-compose',
  'debootstrap',
  'socat',
  'ip',
  'redis-server',
  'curl',
  postgresTool('postgres'),
];
const LIMITS = ['--ulimit=nofile=1024:1024', '--ulimit=nproc=1024:1024'];
const npmSetting = async (name) => (await mustRun('npm', ['config', 'get', name])).trim();

describe.skipIf(!hasRootAnd(...TOOLS))('the cloud in containers', () => {
  const scope = suiteScope();
  let checkout: string;
  let storage: string;
  let sandbox: Sandbox;
  let postgres: Postgres;
  let databaseUrl: string;
  let services = {};

  const compose = () => run('docker-compose', ['config', '--format', 'json'], { cwd: join(checkout, 'cloud') });
  const podmanCommand = () => [
    ...['podman', `--root=${storage}/root`, '--runtime=runc', '--cgroup-manager=cgroupfs', '--events-backend=file'],
    '--storage-driver=overlay',
  ];
  const podman = async (...args) => (await sandbox.mustRun(...podmanCommand(), ...args)).trim();
  const cloudCli = (...args) => podman('exec', 'cloud', 'holdfast-cloud', ...args);
  const isHealthy = async () => (await sandbox.run(...podmanCommand(), 'healthcheck', 'run', 'cloud')).status === 0;
  const volume = (name) => podman('volume', 'inspect', '--format={{.Mountpoint}}', name);
  const secret = async (name) => readFileSync(join(await volume(`${name}-secrets`), 'password'), 'utf8').trim();

  /** The "host" network is the sandbox's, which has only loopback. */
  const runService = ({ environment = {}, volumes, read_only, cap_drop, security_opt = [], user, entrypoint }, ...args) =>
    podman(
      ...['run', '--network=host', `--cgroup-parent=/${sandbox.cgroup}`, '--cgroups=no-conmon', ...LIMITS, ...args],
      ...['--add-host=postgres:127.0.0.1', '--add-host=redis:127.0.0.1', `--read-only=${read_only}`, '--read-only-tmpfs=false'],
      ...Object.entries(environment).map(([name, value]) => `--env=${name}=${value}`),
      ...volumes.map(({ source, target, read_only }) => `--volume=${source}:${target}:${read_only ? 'ro' : 'rw'}`),
      ...cap_drop.map((name) => `--cap-drop=${name}`),
      ...security_opt.map((option) => `--security-opt=${option}`),
      ...(user ? [`--user=${user}`] : []),
      ...(entrypoint ? [`--entrypoint=${JSON.stringify(entrypoint)}`] : []),
      'holdfast-cloud',
    );

  async function importBase() {
    const [node, extra] = [await unpackedNode(scope), scope.folder()];
    const npm = join(realpathSync((await mustRun('sh', ['-c', 'command -v npm'])).trim()), '../..');
    mkdirSync(join(extra, 'usr/local/bin'), { recursive: true });
    cpSync(join(node, 'bin/node'), join(extra, 'usr/local/bin/node'));
    cpSync(npm, join(extra, 'usr/local/lib/npm'), { recursive: true });
    symlinkSync('../lib/npm/bin/npm-cli.js', join(extra, 'usr/local/bin/npm'));
    const archive = join(extra, 'base.tar');
    await mustRun('tar', [
      '-cf',
      archive,
      '-C',
      await debianTree(),
      '.',
      '-C',
      extra,
      './usr/local/bin/node',
      './usr/local/bin/npm',
      './usr/local/lib/npm',
    ]);
    const env = [
      'PATH=/usr/local/bin:/usr/bin',
      'npm_config_offline=true',
      `npm_config_registry=${await npmSetting('registry')}`,
    ];
    await podman('import', ...env.map((assignment) => `--change=ENV=${assignment}`), archive, 'localhost/base');
  }

  beforeAll(async () => {
    checkout = await freshCheckout(scope);
    storage = scope.folder();
    sandbox = await startSandbox(scope);
    await importBase();
    // With no network, the build installs from the cache that the project's own `npm ci` has filled.
    const cache = `--volume=${await npmSetting('cache')}/_cacache:/root/.npm/_cacache`;
    const offline = ['--pull-never', '--isolation=chroot', '--build-arg=BASE=localhost/base', cache, ...LIMITS];
    await podman(
      'build',
      '--format=docker',
      '--layers=false',
      ...offline,
      '--tag=holdfast-cloud',
      `--file=${checkout}/cloud/Dockerfile`,
      checkout,
    );
  });

  test('the compose file asks for the public address, and publishes neither database', async () => {
    writeFileSync(join(checkout, 'cloud/.env'), '');
    expect((await compose()).stderr).toContain('put the address that gateways will use');
    writeFileSync(join(checkout, 'cloud/.env'), 'HOLDFAST_PUBLIC_URL=mqtts://127.0.0.1:8883\n');
    const config = JSON.parse((await compose()).stdout);
    services = config.services;
    const published = Object.entries(services).flatMap(([name, { ports = [] }]) =>
      ports.map(({ target }) => `${name} ${target}`),
    );
    expect(published).toEqual(['cloud 8883', 'cloud 8443']);
    expect([services.postgres.networks, services.redis.networks]).toEqual([{ storage: null }, { storage: null }]);
    expect(config.networks.storage.internal).toBe(true);
  });

  test('passwords are generated once', async () => {
    await runService(services.secrets, '--rm');
    const first = [await secret('postgres'), await secret('redis')];
    await runService(services.secrets, '--rm');
    expect([await secret('postgres'), await secret('redis')]).toEqual(first);
    expect(first.join(' ')).toMatch(/^([0-9a-f]{64}) (?!\1)[0-9a-f]{64}$/);
  });

  test('the image becomes healthy, and does not run as root', async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
    await queryOnce(postgres.url, `alter role holdfast password '${await secret('postgres')}'`);
    await queryOnce(postgres.url, 'create database holdfast');
    const [{ hba_file }] = await queryOnce(postgres.url, 'show hba_file');
    writeFileSync(hba_file, 'host holdfast all 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n');
    await queryOnce(postgres.url, 'select pg_reload_conf()');
    databaseUrl = `postgres://holdfast:${await secret('postgres')}@127.0.0.1:${postgres.port}/holdfast`;
    await sandbox.forward(5432, postgres.port);
    const redisSecrets = await volume('redis-secrets');
    sandbox.start(...services.redis.command.map((arg) => arg.replace('/secrets/redis', redisSecrets)), '--bind', '127.0.0.1');

    await runService(services.cloud, '--detach', '--name=cloud');
    await until(
      'it is healthy',
      async () => (await isHealthy()) || Promise.reject(await sandbox.run(...podmanCommand(), 'logs', 'cloud')),
    );
    expect(await podman('exec', 'cloud', 'id', '-u')).toBe('1000');
  });

  test('a gateway enrols, and its readings are stored over TLS', async () => {
    sandbox.start(process.execPath, HOLDFAST, 'simulate', 'eastron-sdm120', '--tcp', '5020');
    const gateway = new GatewayRig(scope, {
      config: {
        buses: { lan: { tcp: '127.0.0.1:5020' } },
        devices: [{ name: 'main', bus: 'lan', unit: 1, every: '500ms', profile: 'eastron-sdm120' }],
      },
    });
    const { enroll } = JSON.parse(await cloudCli('gateway', 'add', 'site', '--json'));
    expect((await gateway.cli('enroll', enroll)).stdout).toContain('mqtts://127.0.0.1:8883');
    gateway.process = sandbox.start(process.execPath, HOLDFAST, 'run', '--config', gateway.configPath);
    await gateway.until('it is connected', ({ link }) => link.state === 'connected');
    const volts = "select value from readings where unit = 'V' and quality = 'good'";
    const { value } = await until('a voltage is stored', async () => (await queryOnce(databaseUrl, volts))[0]);
    expect(value).toBeGreaterThan(200);
  });

  test('the API answers over TLS alone, and Redis only to the password', async () => {
    const ca = join(storage, 'ca.pem');
    writeFileSync(ca, await cloudCli('gateway', 'ca'));
    const { token } = JSON.parse(await cloudCli('token', 'add', 'test', '--json'));
    const get = (scheme) =>
      sandbox.run(
        'curl',
        '--fail',
        '--cacert',
        ca,
        '--oauth2-bearer',
        token,
        `${scheme}://127.0.0.1:8443/api/v1/devices/site.main`,
      );
    expect((await get('https')).stdout).toContain('site.main');
    expect((await get('http')).stdout).toBe('');
    expect(await sandbox.mustRun('redis-cli', 'dbsize')).toContain('NOAUTH');
    const keys = async () => sandbox.mustRun('redis-cli', '--pass', await secret('redis'), 'keys', '*');
    await until('the device is cached', async () => (await keys()).includes('site.main'));
  });

  test('it is unhealthy without its database, and stops cleanly', async () => {
    await postgres.kill();
    expect(await isHealthy()).toBe(false);
    await postgres.start();
    await until('it is healthy again', isHealthy);
    await podman('stop', '--time=60', 'cloud');
    expect(await podman('inspect', '--format={{.State.ExitCode}}', 'cloud')).toBe('0');
  });
});
