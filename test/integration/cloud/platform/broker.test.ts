import { connectAsync } from 'mqtt';
import { expect, test } from 'vitest';
import { startEmbeddedBroker } from '../../../../cloud/platform/mqtt/embedded.ts';
import { layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { testScope } from '../../../support/scope.ts';

test('a database that is down reads as "server unavailable", not as a wrong token', async () => {
  const authenticate = () => Promise.reject(new Error('down'));
  const broker = await startEmbeddedBroker({ host: '127.0.0.1', port: 0, tls: null, authenticate, onFrame() {}, onRefused() {} });
  testScope().defer(() => broker.close());
  const options = { clientId: 'site', username: 'site', password: 'token', reconnectPeriod: 0 };
  await expect(connectAsync(`mqtt://127.0.0.1:${broker.port}`, options, false)).rejects.toMatchObject({ code: 3 });
});

test('a gateway over its quota is asked to wait, and another is not', async () => {
  const cloud = await startTestCloud(testScope(), { quotaValuesPerSecond: 100 });
  const send = async (count) => {
    const gateway = await cloud.gateway();
    const records = Array.from({ length: count }, (_, n) => reading(1, n, [n]));
    return gateway.send(records, { layouts: [layoutOf(`${gateway.id}.m`, [{ name: 'V' }])] });
  };
  expect((await send(5000)).waitMs).toBeGreaterThan(30_000);
  expect(await send(10)).toEqual(expect.not.objectContaining({ waitMs: expect.anything() }));
});
