// TLS sessions between the gateway's own client and the cloud's own broker.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { startEmbeddedBroker } from '../../../../cloud/platform/mqtt/embedded.ts';
import { createAuthority, issueServerCertificate } from '../../../../cloud/platform/tls/certificates.ts';
import { connectToCloud } from '../../../../gateway/uplink/connect.ts';
import { testScope } from '../../../support/scope.ts';

test('a session resumes on another replica, but under no other certificate or CA', async () => {
  const scope = testScope();
  const [authority, stranger] = [await createAuthority(), await createAuthority()];
  const [identity, renewed] = await Promise.all([1, 2].map(() => issueServerCertificate(authority, ['127.0.0.1'])));
  const given = { host: '127.0.0.1', port: 0, authenticate: async () => true, onFrame() {}, onRefused() {} };
  const replicas = await Promise.all([identity, identity, renewed].map((tls) => startEmbeddedBroker({ ...given, tls })));
  for (const replica of replicas) scope.defer(() => replica.close());
  let chosen = replicas[0];
  const balancer = createServer((near) => {
    const far = connect(chosen.port, '127.0.0.1');
    for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => [near, far].map((end) => end.destroy()));
    near.pipe(far).pipe(near);
  });
  await once(balancer.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => balancer.close());

  async function isResumed(replica, ca = authority.cert) {
    chosen = replicas[replica];
    const ending = new AbortController();
    const cloud = { url: `mqtts://127.0.0.1:${balancer.address().port}` };
    const options = { gateway: 'site', clientId: `site.${'0'.repeat(16)}`, cloud, credentials: { token: 'token', ca } };
    try {
      return (await connectToCloud({ ...options, signal: ending.signal })).stream.isSessionReused();
    } finally {
      ending.abort();
    }
  }

  expect([await isResumed(0), await isResumed(0), await isResumed(1)]).toEqual([false, true, true]);
  expect([await isResumed(2), await isResumed(2)]).toEqual([false, true]);
  await expect(isResumed(2, stranger.cert)).rejects.toThrow(/certificate/);
});
