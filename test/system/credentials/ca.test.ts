import { once } from 'node:events';
import { connect } from 'node:tls';
import { beforeAll, describe, expect, test } from 'vitest';
import { migrate } from '../../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { ownIdentity } from '../../../cloud/platform/tls/authority.ts';
import { createAuthority, issueServerCertificate } from '../../../cloud/platform/tls/certificates.ts';
import { endpointOf, rememberEndpoint } from '../../../cloud/registry/enrolment.ts';
import { lockedOutBy } from '../../../cloud/remote/credentials/ca-status.ts';
import { describeCaStep } from '../../../cloud/remote/credentials/words.ts';
import { postgresTool, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../../scripts/rigs/processes.ts';
import { decodeEnrolment } from '../../../shared/enrolment.ts';
import { certificatesIn } from '../../../shared/wire/credentials.ts';
import { eventually } from '../../support/alarms/rig.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { Site } from '../../support/credentials.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

async function verifies(port, ca) {
  const socket = connect({ host: '127.0.0.1', port, ca });
  await once(socket, 'secureConnect').finally(() => socket.destroy());
  return true;
}

describe.skipIf(!hasTools(postgresTool('postgres')))('replacing the CA', () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  /** Two replicas under the cloud's own CA. The first has plain HTTP, for the test's requests. */
  async function fleet() {
    const databaseUrl = await postgres.createDatabase();
    const db = connectPostgres(databaseUrl, { connections: 2 });
    testScope().defer(() => db.close());
    await migrate(db);
    const issue = () => ownIdentity(db, 'mqtts://127.0.0.1:8883');
    const { ca, ...tls } = await issue();
    const start = (behindProxy) => startTestCloud(testScope(), { databaseUrl, tls, ownCa: { ca, issue }, behindProxy });
    const [cloud, other] = [await start(true), await start(false)];
    const urls = [cloud, other].map(({ mqttPort }) => `mqtts://127.0.0.1:${mqttPort}`);
    await rememberEndpoint(db, { url: urls[0], ca });
    const post = (path, body) => cloud.api(path, { method: 'POST', body });
    return {
      ...{ db, ca, post },
      shows: (expected) => eventually(async () => (await cloud.api('ca')).body).toMatchObject(expected),
      trust: async () => (await cloud.api('ca')).body.trust,
      async serveUnder(wanted) {
        for (const port of [cloud.mqttPort, other.mqttPort, other.httpPort])
          await until('it serves', () => verifies(port, wanted));
      },
      async siteOf(id, more = {}) {
        const enrolment = decodeEnrolment((await post('gateways', { id })).body.enroll);
        return new Site(testScope(), { ...enrolment, urls, ...more });
      },
    };
  }

  test('goes in steps on every replica, and waits for each gateway that it would lock out', async () => {
    const { ca: old, post, shows, trust, serveUnder, siteOf } = await fleet();
    const [near, away, closed] = [await siteOf('near'), await siteOf('away'), await siteOf('closed', { configure: false })];
    await Promise.all([near.start(), closed.start()]);
    for (const step of ['switch', 'finish', 'undo']) expect((await post(`ca/${step}`)).status, step).toBe(409);

    const [, fresh] = certificatesIn((await post('ca/prepare')).body.trust);
    const late = await siteOf('late');
    const reasons = [expect.stringContaining('never connected'), expect.stringContaining('remote.configure')];
    await shows({ step: 'prepared', ready: 2, gateways: reasons.map((reason) => ({ reason })) });
    expect((await post('ca/prepare')).status).toBe(409);
    expect(await post('ca/switch')).toMatchObject({ status: 409, body: { error: expect.stringContaining('away, closed') } });
    await Promise.all([away.start(), closed.allow(true)]);
    await shows({ ready: 4, not_ready: 0 });
    await away.stop();

    await post('ca/switch');
    await serveUnder(fresh);
    await post('ca/undo');
    await serveUnder(old);
    await post('ca/switch');
    await serveUnder(fresh);
    near.replica = 1;
    expect((await post('ca/finish')).body).toMatchObject({ step: 'finished', trust: fresh });
    await Promise.all([away.start(), late.start()]);
    await shows({ ready: 4, not_ready: 0 });
    await near.restart();
    expect([near, away, closed, late].map((site) => site.held().ca)).toEqual(Array(4).fill(await trust()));
    expect((await siteOf('new')).held().ca).toBe(fresh);
    expect(near.logged.filter((line) => line.includes('No uplink'))).toEqual([]);
  });

  test('a forced switch is on record, and undoing it lets the gateway back in', async () => {
    const { db, ca: old, post, shows, trust, serveUnder, siteOf } = await fleet();
    const site = await siteOf('left');
    await post('ca/prepare');
    await post('ca/switch', { force: true });
    await serveUnder(certificatesIn(await trust())[1]);
    await site.launch().reports('not trusted');
    expect((await post('ca/finish')).status).toBe(409);
    const [{ detail }] = await db.query("select detail from holdfast.changes where action = 'switched to'");
    expect(detail).toContain('left');

    await post('ca/undo');
    await shows({ step: 'prepared', ready: 1 });
    await post('ca/undo');
    await shows({ step: 'cancelled', ready: 1 });
    expect([site.held().ca, await db.query('select spare_key from holdfast.ca_change')]).toEqual([old, [{ spare_key: null }]]);

    // A rotated gateway is judged by its new enrolment string, and not by what it last said.
    await post('gateways/left/rotate');
    const { gateways, trust: both } = (await post('ca/prepare')).body;
    expect(gateways).toMatchObject([{ reason: expect.stringContaining('has only the old CA') }]);
    await post('gateways/left/rotate');
    await shows({ ready: 1, not_ready: 0 });
    const { cert: unrelated } = await createAuthority();
    expect([(await endpointOf(db, { ca: old })).ca, (await endpointOf(db, { ca: unrelated })).ca]).toEqual([both, unrelated]);
  });

  test("with the operator's own CA, a gateway drops the old one only when it has connected without it", async () => {
    const { db, ca: old, post, shows, siteOf } = await fleet();
    const site = await (await siteOf('careful')).start();
    const theirs = await createAuthority();
    const leaf = await issueServerCertificate(theirs, ['127.0.0.1']);
    const damaged = theirs.cert.replace(/\n.{64}\n/, '\n');
    for (const ca of ['', theirs.key, old, leaf.cert, damaged]) expect((await post('ca/prepare', { ca })).status, ca).toBe(400);
    await eventually(() => lockedOutBy(db, theirs.cert)).toContain('careful');

    await post('ca/prepare', { ca: `\uFEFF${theirs.key}${theirs.cert}`.replaceAll('\n', '\r\n') });
    await shows({ is_own: false, ready: 1, trust: old + theirs.cert });
    expect(await lockedOutBy(db, theirs.cert)).toBeNull();
    await post('ca/switch');
    expect((await post('ca/finish')).body.error).toContain('Restart');
    // As a replica would that was restarted with it, while the others were forgotten.
    await rememberEndpoint(db, { url: site.urls[0], ca: theirs.cert });
    expect(describeCaStep((await post('ca/undo')).body)).toMatch(/^Prepared.*the new one is in use/);
    expect((await post('ca/undo')).status).toBe(409);
    expect(describeCaStep((await post('ca/switch')).body)).toMatch(/^Switched: the new CA is in use/);
    await post('ca/finish');
    await shows({ gateways: [{ id: 'careful', link: 'online', reason: expect.stringContaining('not trusted') }] });
    expect(site.held().ca).toBe(old + theirs.cert);

    // As one that was enrolled later, under a public certificate.
    await site.stop();
    await db.query(`update holdfast.gateways set remote_state = '{"ca": {"trusts": []}}'`);
    await shows({ ready: 1, not_ready: 0 });
  });
});
