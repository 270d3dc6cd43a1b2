import dns from 'node:dns';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkCloud } from '../../../../gateway/doctor/cloud.ts';
import { explainFailure, openUplink } from '../../../../gateway/uplink/connect.ts';
import { testScope } from '../../../support/scope.ts';

/** Gives `localhost` these addresses. The thread then stalls, so the first handshake ends only after 300 ms. */
function resolveSlowlyTo(scope, addresses) {
  const { lookup } = dns;
  scope.defer(() => Object.assign(dns, { lookup }));
  dns.lookup = (_host, _options, answer) =>
    setImmediate(() => {
      answer(null, addresses);
      queueMicrotask(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300));
    });
}

/** Listens on IPv4 alone, and answers MQTT's CONNECT and SUBSCRIBE. */
async function site(addresses) {
  const scope = testScope();
  const server = createServer((socket) => {
    socket.on('error', () => {});
    socket.on('data', ([type, , ...rest]) =>
      socket.write(Buffer.from(type === 0x10 ? [0x20, 2, 0, 0] : [0x90, 3, rest[0], rest[1], 0])),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => server.close());
  const tokenFile = join(scope.folder(), 'token');
  writeFileSync(tokenFile, 'token', { mode: 0o600 });
  resolveSlowlyTo(scope, addresses);
  const cloud = { url: `mqtt://localhost:${server.address().port}`, tokenFile, caFile: null };
  const ending = new AbortController();
  scope.defer(() => ending.abort());
  const open = () => openUplink({ gateway: 'site', cloud, epoch: '0'.repeat(16), will: Buffer.of(0), signal: ending.signal });
  return { cloud, open };
}

const V4 = { address: '127.0.0.1', family: 4 };
const V6 = { address: '::1', family: 6 };

test.each([
  ['first', [V4, V6]],
  ['last', [V6, V4]],
])('a slow handshake connects when the one address that works is the %s', async (_, addresses) => {
  const { cloud, open } = await site(addresses);
  await expect(open()).resolves.toHaveProperty('publish');
  expect((await checkCloud('site', cloud, testScope().folder())).map(({ level }) => level)).toEqual(['ok', 'ok']);
});

test('when no address works, the failure is explained', async () => {
  const { open } = await site([V6, { address: '127.0.0.2', family: 4 }]);
  expect(await open().catch(explainFailure)).toMatch(/nothing is listening there/);
});
