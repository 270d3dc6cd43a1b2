import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { postgresTool, queryOnce, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, mustRun, run, until } from '../../../scripts/rigs/processes.ts';
import { suiteScope } from '../../support/scope.ts';

const ACCESS = `
hostssl all only_tls 127.0.0.1/32 trust
hostnossl all only_plain 127.0.0.1/32 trust
hostssl all by_password 127.0.0.1/32 scram-sha-256
hostssl all by_certificate 127.0.0.1/32 cert
host all holdfast 127.0.0.1/32 trust
`;

describe.skipIf(!hasTools(postgresTool('postgres'), 'openssl'))('TLS to the database', () => {
  const scope = suiteScope();
  let [postgres, folder] = [];
  const file = (name) => join(folder, name);

  async function setTls(state) {
    await queryOnce(postgres.url, `alter system set ssl = ${state}`);
    await queryOnce(postgres.url, 'select pg_reload_conf()');
    await until('it is in force', async () => (await queryOnce(postgres.url, 'show ssl'))[0].ssl === state);
  }

  beforeAll(async () => {
    folder = scope.folder();
    const certify = (name, ...more) => {
      const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
      return mustRun('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...more], {
        cwd: folder,
      });
    };
    await Promise.all([certify('ca'), certify('other')]);
    const signed = ['-CA', 'ca.pem', '-CAkey', 'ca.key'];
    await Promise.all([certify('localhost', ...signed), certify('by_certificate', ...signed)]);
    postgres = await startPostgres(scope, { fsync: 'off' });
    const [{ data_directory: data }] = await queryOnce(postgres.url, 'show data_directory');
    for (const [from, to] of Object.entries({ 'localhost.pem': 'server.crt', 'localhost.key': 'server.key', 'ca.pem': 'ca.pem' }))
      copyFileSync(file(from), join(data, to));
    await mustRun('chown', ['-R', `--reference=${data}`, data]);
    writeFileSync(join(data, 'pg_hba.conf'), ACCESS);
    for (const user of ['only_tls', 'only_plain', 'by_password', 'by_certificate'])
      await queryOnce(postgres.url, `create role ${user} login password 'secret'`);
    await queryOnce(postgres.url, `alter system set ssl_ca_file = 'ca.pem'`);
    await setTls('on');
  });
  beforeEach(() => void vi.stubEnv('HOME', folder));
  afterEach(() => vi.unstubAllEnvs());

  const STATE = `select case when ssl then 'tls' else 'plain' end as state from pg_stat_ssl where pid = pg_backend_pid()`;
  const urlOf = (query, { user = 'holdfast', host = 'localhost' } = {}) =>
    `postgres://${user}:secret@${host}:${postgres.port}/postgres?${query.replace(/\w+\.(pem|key)/g, file)}`;

  async function ours(url) {
    let db: unknown;
    try {
      db = connectPostgres(url, { env: process.env });
      return (await db.query(STATE))[0].state;
    } catch (error) {
      return `refused: ${error.message}`;
    } finally {
      await db?.close();
    }
  }

  async function expectAsPsql(url) {
    const psql = await run(postgresTool('psql'), ['-XAtwc', STATE, url]);
    expect((await ours(url)).split(':')[0], url).toBe(psql.status === 0 ? psql.stdout.trim() : 'refused');
  }

  test.each(['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'])(
    'sslmode=%s does what psql does',
    async (mode) => {
      await Promise.all([
        ...['holdfast', 'only_tls', 'only_plain'].map((user) => expectAsPsql(urlOf(`sslmode=${mode}`, { user }))),
        ...['ca.pem', 'other.pem'].flatMap((ca) =>
          ['localhost', '127.0.0.1'].map((host) => expectAsPsql(urlOf(`sslmode=${mode}&sslrootcert=${ca}`, { host }))),
        ),
      ]);
    },
  );

  test('so do the default, client certificates, channel binding, the variables and ~/.postgresql', async () => {
    await expectAsPsql(urlOf('', { user: 'only_tls' }));
    await expectAsPsql(urlOf('sslmode=require&sslcert=by_certificate.pem&sslkey=by_certificate.key', { user: 'by_certificate' }));
    for (const user of ['by_password', 'only_tls'])
      await expectAsPsql(urlOf('sslmode=require&channel_binding=require', { user }));
    vi.stubEnv('PGSSLMODE', 'verify-full').stubEnv('PGSSLROOTCERT', file('ca.pem'));
    for (const host of ['localhost', '127.0.0.1']) await expectAsPsql(urlOf('', { host }));
    mkdirSync(file('home/.postgresql'), { recursive: true });
    copyFileSync(file('other.pem'), file('home/.postgresql/root.crt'));
    vi.unstubAllEnvs().stubEnv('HOME', file('home'));
    await expectAsPsql(urlOf('sslmode=require'));
  });

  test("sslrootcert=system verifies in full, against the system's certificates", async () => {
    expect(await ours(urlOf('sslrootcert=system'))).toMatch(/^refused.*sslrootcert=FILE/);
    vi.stubEnv('SSL_CERT_FILE', file('ca.pem'));
    expect(await ours(urlOf('sslrootcert=system'))).toBe('tls');
    expect(await ours(urlOf('sslrootcert=system', { host: '127.0.0.1' }))).toMatch(/^refused.*sslmode=verify-ca/);
    expect(await ours(urlOf('sslrootcert=system&sslmode=require'))).toMatch(/^refused.*verify-full/);
  });

  test("node-postgres's own spellings keep their meaning, and a mistake is named", async () => {
    expect(await ours(urlOf('ssl=true'))).toMatch(/^refused/);
    expect(await ours(urlOf('sslrootcert=other.pem'))).toMatch(/^refused/);
    expect(await ours(urlOf('sslmode=no-verify&sslrootcert=other.pem'))).toBe('tls');
    expect(await ours(urlOf('ssl=0'))).toBe('plain');
    expect(await ours(urlOf('sslmode=requrie'))).toMatch(/^refused: sslmode must be one of/);
    expect(await ours(urlOf('sslmode=require&sslrootcert=absent.pem'))).toMatch(/^refused: Cannot read sslrootcert/);
  });

  test('a server without TLS is used only where psql would use it', async () => {
    await setTls('off');
    for (const query of ['', 'sslmode=allow', 'sslmode=prefer', 'sslmode=require']) await expectAsPsql(urlOf(query));
  });
});
