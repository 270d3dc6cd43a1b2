import 'reflect-metadata';
import { KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, createServer } from 'node:tls';
import * as x509 from '@peculiar/x509';
import { expect, test, vi } from 'vitest';
import { migrate } from '../../../../cloud/platform/db/migrate.ts';
import { ownAuthority, ownIdentity } from '../../../../cloud/platform/tls/authority.ts';
import { createAuthority, issueServerCertificate } from '../../../../cloud/platform/tls/certificates.ts';
import { endpointOf } from '../../../../cloud/registry/enrolment.ts';
import { hasTools, run } from '../../../../scripts/rigs/processes.ts';
import { emptyPGlite } from '../../../support/pglite.ts';
import { testScope } from '../../../support/scope.ts';

const URL = 'mqtts://ingest.example.com:8883';
const validityOf = (pem) => ['validFrom', 'validTo'].map((end) => new Date(new X509Certificate(pem)[end]).toISOString());
const FROM_1970 = ['1970-01-01T00:00:00.000Z', '2199-12-31T00:00:00.000Z'];

/** As 0.1.0 made it. */
async function authorityFrom1969() {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...{ notBefore: new Date('1969-12-31T00:00:00Z'), notAfter: new Date('2199-12-31T00:00:00Z') },
    ...{ name: 'CN=Holdfast CA 0badc0de', keys, signingAlgorithm: algorithm },
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }),
  };
}

async function expectTrusted({ cert, key }, ca, servername) {
  const server = createServer({ cert, key }, (socket) => socket.on('error', () => {}).end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  testScope().defer(() => server.close());
  const socket = connect({ host: '127.0.0.1', port: server.address().port, servername, ca });
  await once(socket, 'secureConnect');
  expect(socket.authorized).toBe(true);
  socket.destroy();
}

test('a CA from 1969 is renewed once, and gateways that pin either certificate connect', async () => {
  const db = await emptyPGlite();
  testScope().defer(() => db.close());
  await migrate(db);
  const old = await authorityFrom1969();
  const install = 'update holdfast.installation set own_ca_cert = $1, own_ca_key = $2, trusted_ca = $1, public_url = $3';
  await db.query(install, [old.cert, old.key, URL]);

  const [identity, other] = await Promise.all([ownIdentity(db, URL), ownAuthority(db)]);
  expect([identity.ca, identity.cert].map(validityOf)).toEqual([FROM_1970, FROM_1970]);
  expect([other.cert, (await ownAuthority(db)).cert, (await endpointOf(db)).ca]).toEqual(Array(3).fill(identity.ca));
  // Firefox refuses two certificates with one issuer and serial number.
  expect(new X509Certificate(identity.ca).serialNumber).not.toBe(new X509Certificate(old.cert).serialNumber);
  for (const pinned of [old.cert, identity.ca]) await expectTrusted(identity, pinned, 'ingest.example.com');
  // A replica that has not been restarted yet.
  await expectTrusted(await issueServerCertificate(old, ['ingest.example.com']), identity.ca, 'ingest.example.com');

  await db.query(`${install}, certificate_names = '{}'`.replace('trusted_ca = $1', "trusted_ca = 'theirs'"), [
    old.cert,
    old.key,
    URL,
  ]);
  await ownAuthority(db);
  expect((await endpointOf(db)).ca).toBe('theirs');
});

test.each(['1970-01-01', '2027-01-01', '2300-01-01'])('a cloud whose clock says %s issues the same validity', async (date) => {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(date) });
  testScope().defer(() => vi.useRealTimers());
  const authority = await createAuthority();
  const server = await issueServerCertificate(authority, ['ingest.example.com']);
  expect([authority.cert, server.cert].map(validityOf)).toEqual([FROM_1970, FROM_1970]);
  await expectTrusted(server, authority.cert, 'ingest.example.com');
});

test('a name that strict verifiers cannot parse never comes before one that they can', async () => {
  const authority = await createAuthority();
  const server = await issueServerCertificate(authority, ['123456789012', 'box-', 'ingest.example.com.', 'localhost', '::1']);
  expect(new X509Certificate(server.cert).subjectAltName).toBe(
    'DNS:ingest.example.com, DNS:localhost, IP Address:0:0:0:0:0:0:0:1, DNS:123456789012, DNS:box-',
  );
  for (const name of ['ingest.example.com.', 'box-']) await expectTrusted(server, authority.cert, name);
});

test.runIf(hasTools('openssl'))("OpenSSL's strict check passes in the first second of 1970", async () => {
  const authority = await createAuthority();
  const [ca, leaf] = ['ca', 'leaf'].map((name) => join(testScope().folder(), name));
  writeFileSync(ca, authority.cert);
  writeFileSync(leaf, (await issueServerCertificate(authority, ['localhost'])).cert);
  const verdict = await run('openssl', ['verify', '-x509_strict', '-purpose', 'sslserver', '-attime', '0', '-CAfile', ca, leaf]);
  expect(verdict).toMatchObject({ status: 0, stderr: '' });
});
