import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { chownSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createAuthority, issueServerCertificate } from '../../../../cloud/platform/tls/certificates.ts';
import { readIdentity, readTrusted } from '../../../../cloud/platform/tls/supplied.ts';
import { enroll } from '../../../../gateway/config/enroll.ts';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { HOLDFAST, run } from '../../../../scripts/rigs/processes.ts';
import { decodeEnrolment, encodeEnrolment } from '../../../../shared/enrolment.ts';
import { UsageError } from '../../../../shared/errors.ts';
import { testScope } from '../../../support/scope.ts';

const enrolment = { id: '007', url: 'mqtts://ingest.example.com:8883', token: 'hfg_secret', ca: 'PEM\n' };
const string = encodeEnrolment(enrolment);

function configWith(text = null) {
  const path = join(testScope().folder(), 'gateway.yaml');
  if (text !== null) writeFileSync(path, text);
  return path;
}

test('a string survives mail, and one that is cut short or altered is refused', () => {
  expect(decodeEnrolment(` "${string.replace(/.{30}/g, '$&\r\n> ')}"\n`)).toEqual(enrolment);
  fc.assert(
    fc.property(fc.nat(string.length - 2), (at) => {
      expect(() => decodeEnrolment(string.slice(0, at))).toThrow(UsageError);
      expect(() => decodeEnrolment(string.slice(0, at) + (string[at] === 'A' ? 'B' : 'A') + string.slice(at + 1))).toThrow(
        UsageError,
      );
    }),
    { seed: 1 },
  );
  expect(() => decodeEnrolment(encodeEnrolment({ ...enrolment, url: 'mqtt://example.com' }))).toThrow(UsageError);
});

test('`holdfast enroll` takes the string as an argument or from standard input, and prints no secret', async () => {
  const path = configWith();
  const cli = (...args) => run(HOLDFAST, ['enroll', ...args, '--config', path]);
  const joined = await cli(string, '--json');
  expect(JSON.parse(joined.stdout)).toMatchObject({ id: '007', url: enrolment.url, config: path });

  const other = encodeEnrolment({ ...enrolment, id: 'other', token: 'hfg_other' });
  const [cutShort, refused] = [await cli(other.slice(0, -5)), await cli(other)];
  expect(cutShort).toMatchObject({ status: 2, stderr: expect.stringContaining('cut short') });
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('--force') });
  const token = () => readFileSync(loadConfig(path).cloud.tokenFile, 'utf8');
  expect(token()).toBe('hfg_secret\n');

  const forced = execFileSync(process.execPath, [HOLDFAST, 'enroll', '-', '--force', '--config', path], { input: `${other}\n` });
  expect([loadConfig(path).id, token()]).toEqual(['other', 'hfg_other\n']);
  expect(JSON.stringify([joined, cutShort, refused, String(forced)])).not.toMatch(/hfg_|hf1_\w/);
});

test('under a new id it names the devices whose ids change with it', async () => {
  const path = configWith();
  writeFileSync(path, 'devices: [{ name: main }, { name: pump, id: PUMP }]');
  const cli = (given) => run(HOLDFAST, ['enroll', given, '--force', '--config', path]);
  expect((await cli(string)).stdout).not.toContain('afresh');
  const { stdout } = await cli(encodeEnrolment({ ...enrolment, id: 'other' }));
  expect(stdout.match(/device move [^`]+/g)).toEqual(['device move 007.main other']);
});

test.each([
  null,
  '',
  '# only a comment\n',
  '\ufeffid: old\r\ncloud:\r\n',
  'id: old\ncloud: { url: "mqtt://localhost", token_file: t }\n',
])('enrolling into %j gives a configuration that loads', (text) => {
  const path = configWith(text);
  enroll(path, string, false);
  const { id, cloud } = loadConfig(path);
  expect([id, cloud.url, readFileSync(cloud.tokenFile, 'utf8'), readFileSync(cloud.caFile, 'utf8')]).toEqual([
    ...['007', enrolment.url, 'hfg_secret\n', 'PEM\n'],
  ]);
  expect(statSync(cloud.tokenFile).mode & 0o777).toBe(0o600);
});

test('everything else in the file stays as it was typed', () => {
  const rest = `buses:
  lan: { tcp: "192.0.2.10:502" } # the switch
devices:
  # Kitchen
  - &first
    name: main
    id: 00123456789012345678901
    bus: lan
    unit: 0x01
    points:
      - { name: p, table: holding, address: 1, type: i16, scale: 0.10 }
  - { <<: *first, name: other, id: 1e3 }
`;
  const path = configWith(`# Site\nid: old # ours\n${rest}`);
  enroll(path, string, false);
  expect(readFileSync(path, 'utf8')).toContain(`# Site\nid: 007 # ours\n${rest}cloud:\n`);
  expect(loadConfig(path).devices.map(({ id }) => id)).toEqual(['00123456789012345678901', '1e3']);
});

test("a new token replaces the old, but another gateway's string needs --force", () => {
  const path = configWith();
  const { token_file } = enroll(path, string, false);
  enroll(path, encodeEnrolment({ ...enrolment, token: 'hfg_new' }), false);
  const other = encodeEnrolment({ id: 'b', url: 'mqtts://other.example.com', token: 'hfg_b', ca: null });
  expect(() => enroll(path, other, false)).toThrow('--force');
  expect(readFileSync(token_file, 'utf8')).toBe('hfg_new\n');
  enroll(path, other, true);
  expect(loadConfig(path)).toMatchObject({ id: 'b', cloud: { caFile: null } });
});

test.each(['id: [', '- a list\n'])('%j is reported with its line, and nothing is written', (text) => {
  const path = configWith(text);
  expect(() => enroll(path, string, false)).toThrow(/gateway.yaml:1/);
  expect([readFileSync(path, 'utf8'), existsSync(join(path, '../token'))]).toEqual([text, false]);
});

test.runIf(process.getuid() === 0)("run by root, the token is readable by the folder's group", () => {
  const path = configWith();
  chownSync(join(path, '..'), 0, 1234);
  const { mode, gid } = statSync(enroll(path, string, false).token_file);
  expect([mode & 0o777, gid]).toEqual([0o640, 1234]);
});

test('certificates hold from 1970, and no key leaves with a trusted one', async () => {
  const authority = await createAuthority();
  const server = await issueServerCertificate(authority, ['ingest.example.com', '192.0.2.1', '2001:db8::1']);
  const [root, leaf] = [new X509Certificate(authority.cert), new X509Certificate(server.cert)];
  expect([root, leaf].map(({ validFrom }) => Date.parse(validFrom) <= 0)).toEqual([true, true]);
  expect([leaf.verify(root.publicKey), leaf.checkHost('ingest.example.com'), leaf.checkIP('2001:db8::1')]).toEqual([
    true,
    'ingest.example.com',
    '2001:db8::1',
  ]);

  const combined = configWith(server.key + server.cert + authority.cert);
  expect(readTrusted(combined)).toBe(server.cert + authority.cert);
  expect(readIdentity(combined, combined).ca).toBe(authority.cert);
  expect(readIdentity(configWith(server.cert), combined).ca).toBeNull();
  expect(() => readIdentity(configWith(authority.cert), combined)).toThrow('is not the unencrypted key');
});
