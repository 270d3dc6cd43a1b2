import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { createAuthority, issueServerCertificate } from '../../../cloud/platform/tls/certificates.ts';
import { enroll } from '../../../gateway/config/enroll.ts';
import { loadConfig } from '../../../gateway/config/load.ts';
import { Simulator } from '../../../gateway/simulate/simulator.ts';
import { postgresTool, queryOnce, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { HOLDFAST, HOLDFAST_CLOUD, hasTools, mustRun, run, until } from '../../../scripts/rigs/processes.ts';
import { layoutOf, reading, ScriptedGateway } from '../../../scripts/rigs/scripted-gateway.ts';
import { decodeEnrolment } from '../../../shared/enrolment.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { cloudJson, replicaOf } from '../../support/replicas.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

const T = Date.UTC(2026, 0, 1);

function httpsStatus(port, ca) {
  return new Promise((resolve, reject) => {
    get(`https://127.0.0.1:${port}/readyz`, { ca, agent: false }, (answer) => resolve(answer.resume().statusCode)).on(
      'error',
      reject,
    );
  });
}

function fileWith(scope, text) {
  const path = join(scope.folder(), 'file');
  writeFileSync(path, text);
  return path;
}

describe.skipIf(!hasTools(postgresTool('postgres'), postgresTool('pg_dump'), 'openssl'))('an operator', () => {
  const scope = suiteScope();
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  test('starts replicas before the database, and enrols a gateway over TLS with one string', async () => {
    const scope = testScope();
    const env = {
      HOLDFAST_TLS_CERT: '',
      HOLDFAST_QUOTA: '',
      HOLDFAST_PUBLIC_URL: '',
      DATABASE_URL: '',
      DATABASE_URL_FILE: fileWith(scope, `${await postgres.createDatabase()}\n`),
    };
    await postgres.kill();
    const replicas = await Promise.all([1, 2].map(() => replicaOf(scope, env, ['--tls', 'always'])));
    for (const replica of replicas) replica.launch();
    for (const replica of replicas) await replica.logged('Waiting for the database');
    await postgres.start();
    for (const replica of replicas) await replica.logged('Serving mqtts://');

    const config = join(scope.folder(), 'gateway.yaml');
    enroll(config, await mustRun(HOLDFAST_CLOUD, ['gateway', 'add', 'pump-07'], { env }), false);
    const { id, cloud } = loadConfig(config);
    const [token, ca] = [readFileSync(cloud.tokenFile, 'utf8').trim(), readFileSync(cloud.caFile, 'utf8')];
    const urls = replicas.map(({ mqttPort }) => `mqtts://127.0.0.1:${mqttPort}`);
    expect(urls).toContain(cloud.url);
    for (const url of urls) await (await ScriptedGateway.connect(url, id, token, { ca })).close();
    await expect(ScriptedGateway.connect(cloud.url, id, token)).rejects.toThrow('certificate');
    expect(await httpsStatus(replicas[0].httpPort, ca)).toBe(200);

    const in1970 = ['s_client', '-connect', new URL(cloud.url).host, '-CAfile', cloud.caFile, '-attime', '1', '-x509_strict'];
    expect((await run('openssl', in1970)).stdout).toContain('Verify return code: 0 (ok)');
    const elsewhere = await run(HOLDFAST_CLOUD, ['gateway', 'add', 'far', '--public-url', 'mqtts://ingest.example.com:8883'], {
      env,
    });
    expect([decodeEnrolment(elsewhere.stdout), elsewhere.stderr]).toMatchObject([{ ca }, expect.stringContaining('Restart')]);
  });

  test('sees an enrolled daemon deliver over TLS, and take up a ratio set in the cloud', async () => {
    const scope = testScope();
    const env = { DATABASE_URL: await postgres.createDatabase() };
    await (await replicaOf(scope, env, ['--tls', 'always'])).start();
    const simulator = new Simulator();
    simulator.addMeter(1, 'eastron-sdm630');
    const buses = { lan: { tcp: `127.0.0.1:${await simulator.listen()}` } };
    scope.defer(() => simulator.close());
    const points = [{ name: 'I', table: 'input', address: 6, type: 'f32', ct: true }];
    const devices = [{ name: 'm', bus: 'lan', unit: 1, every: '100ms', points }];
    const config = fileWith(scope, stringify({ data_dir: 'data', outbox: { commit_every: '100ms' }, buses, devices }));
    await mustRun(HOLDFAST, ['enroll', (await cloudJson(env, 'gateway', 'add', 'g')).enroll, '--config', config]);
    scope.start(HOLDFAST, ['run', '--config', config]);
    const count = async (quality) =>
      (await queryOnce(env.DATABASE_URL, 'select from readings where quality = $1', [quality])).length;
    await until('readings arrive', () => count('uncalibrated'));

    await cloudJson(env, 'device', 'set', 'g.m', '--ct-ratio', '200', '--from', '2020-01-01');
    expect(await count('uncalibrated')).toBe(0);
    await until('the gateway has the ratio', async () => {
      return JSON.parse((await run(HOLDFAST, ['read', 'm', '--json', '--config', config])).stdout).values.I.quality === 'good';
    });
  });

  test('brings a certificate, and a proxy for HTTP', async () => {
    const scope = testScope();
    const env = { DATABASE_URL: await postgres.createDatabase() };
    const authority = await createAuthority();
    const { cert, key } = await issueServerCertificate(authority, ['127.0.0.1']);
    const files = [
      '--tls-cert',
      fileWith(scope, cert),
      '--tls-key',
      fileWith(scope, key),
      '--tls-ca',
      fileWith(scope, authority.cert),
    ];
    const replica = await replicaOf(scope, env, [...files, '--tls', 'mqtt-only']);
    await replica.start();
    const { url, token, ca } = decodeEnrolment((await cloudJson(env, 'gateway', 'add', 'g')).enroll);
    expect(ca).toBe(authority.cert);
    await (await ScriptedGateway.connect(url, 'g', token, { ca })).close();
    expect((await fetch(`http://127.0.0.1:${replica.httpPort}/readyz`)).status).toBe(200);
  });

  test('is not given the address of a server that failed to start', async () => {
    const env = { DATABASE_URL: await postgres.createDatabase() };
    const replica = await replicaOf(testScope(), env);
    await replica.start();
    const second = await run(HOLDFAST_CLOUD, ['serve', '--mqtt-port', '0', '--http-port', String(replica.httpPort)], { env });
    expect(second).toMatchObject({ status: 1, stderr: expect.stringContaining('--http-port') });
    expect((await cloudJson(env, 'gateway', 'add', 'g')).url).toBe(`mqtt://127.0.0.1:${replica.mqttPort}`);
  });

  test('is told what is wrong, and never shown a password', async () => {
    const env = { DATABASE_URL: await postgres.createDatabase() };
    const cases = [
      [['serve', '--redis-url', 'tcp://:hunter2@127.0.0.1'], 2, 'REDIS_URL must look like'],
      [['serve', '--broker-url', 'http://u:hunter2@127.0.0.1'], 2, 'broker URL must look like'],
      [['contact', 'set', 'c', '--role', 'owner', '--webhook', 'https://u:hunter2@example.com'], 2, '--webhook must not hold'],
      [['contact', 'set', 'c', '--role', 'owner,boss', '--email', 'c@example.com'], 2, '"technician"'],
      [['alarms', 'ack', '1', 'two'], 2, 'must be a whole number'],
      [['serve', '--tls-cert', 'x.pem'], 2, '--tls-key'],
      [['serve', '--database-url', `${postgres.url}_missing`], 1, 'does not exist'],
      [['device', 'set', 'm', '--ct-ratio', '1000/5'], 2, '200 for a 1000/5'],
      [['device', 'set', 'm', '--ct-ratio', '5', '--from', '01/02/2026'], 2, 'day or the month'],
      [['device', 'show', 'm'], 1, 'no device m'],
    ];
    for (const [args, status, message] of cases) {
      const result = await run(HOLDFAST_CLOUD, args, { env });
      expect(result).toMatchObject({ status, stderr: expect.stringContaining(message) });
      expect(result.stderr).not.toContain('hunter2');
    }
  });

  test('calibrates, parks and replays from the command line, and restores a backup', async () => {
    const scope = testScope();
    const env = { DATABASE_URL: await postgres.createDatabase(), TZ: 'Europe/Istanbul' };
    const cloud = await startTestCloud(scope, { databaseUrl: env.DATABASE_URL });
    const gateway = await cloud.gateway('g');
    const layouts = [layoutOf('m', [{ name: 'I', ct: true }])];
    await gateway.send([reading(1, T, [2])], { layouts });
    expect(await mustRun(HOLDFAST_CLOUD, ['device', 'list'], { env })).toMatch(/^m +g +active .*CT_CONFIG_MISS$/m);
    const options = [
      '--ct-ratio',
      '200',
      '--from',
      '2026-01-01 03:00',
      '--status',
      'inactive',
      '--publish',
      '0xFE',
      '--imei',
      '',
    ];
    expect(await cloudJson(env, 'device', 'set', 'm', ...options)).toMatchObject({
      ...{ status: 'inactive', publish: 254, warnings: [], identity: { imei: null } },
      ratios: [{ ratio: 200, valid_from: new Date(T).toISOString() }],
    });
    await gateway.send([reading(1, T + 1, [3])]);
    expect(await mustRun(HOLDFAST_CLOUD, ['parked', 'list'], { env })).toMatch(/device_inactive +1 .*--status active/);
    await cloudJson(env, 'device', 'set', 'm', '--status', 'active');
    expect(await cloudJson(env, 'parked', 'replay')).toMatchObject({ stored: 1, still_parked: 0 });
    expect(await cloudJson(env, 'gateway', 'list')).toMatchObject([{ id: 'g', link: 'online', devices: 1 }]);

    const [dump, restoredUrl] = [join(scope.folder(), 'holdfast.dump'), await postgres.createDatabase()];
    await mustRun(postgresTool('pg_dump'), ['--format=custom', `--file=${dump}`, env.DATABASE_URL]);
    await gateway.send([reading(1, T + 2, [4])]);
    await mustRun(postgresTool('pg_restore'), ['--single-transaction', '--no-owner', `--dbname=${restoredUrl}`, dump]);
    const restored = await startTestCloud(scope, { databaseUrl: restoredUrl });
    const again = await ScriptedGateway.connect(restored.mqttUrl, 'g', gateway.token, { epoch: gateway.epoch });
    scope.defer(() => again.close());
    expect(again.received[0].ledgers).toMatchObject([{ through: 2 }]);
    await again.send([reading(1, T + 2, [4])], { firstSeq: 3 });
    expect(await queryOnce(restoredUrl, 'select value from readings order by seq')).toEqual(
      [400, 600, 800].map((value) => ({ value })),
    );
  });
});
