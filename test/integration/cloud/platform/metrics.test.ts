import Fastify from 'fastify';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { addMetricsRoute } from '../../../../cloud/access/metrics-route.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { testScope } from '../../../support/scope.ts';

test('metrics need a token from another machine, and one that has worked still does while the database is down', async () => {
  const { db, tokens } = await startTestCloud(testScope());
  let isDown = false;
  const http = Fastify();
  addMetricsRoute({
    http,
    db: { query: (...args) => (isDown ? Promise.reject(new Error('down')) : db.query(...args)) },
    metrics: new Registry(),
  });
  // Injected, so nothing is sent anywhere.
  const status = async (remoteAddress, token) =>
    (await http.inject({ url: '/metrics', remoteAddress, headers: token ? { authorization: `Bearer ${token}` } : {} }))
      .statusCode;
  const remote = (token) => status('192.0.2.1', token);
  expect([await status('127.0.0.1'), await remote(), await remote('wrong'), await remote(tokens.viewer)]).toEqual([
    200, 401, 401, 200,
  ]);
  isDown = true;
  expect([await remote(tokens.viewer), await remote(tokens.admin)]).toEqual([200, 401]);
});
