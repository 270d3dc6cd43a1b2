import { expect, test } from 'vitest';
import { storedClockStatus } from '../../../../cloud/clock/confirm.ts';
import { readCommandClock } from '../../../../cloud/platform/clock/command-clock.ts';
import { until } from '../../../../scripts/rigs/processes.ts';
import { layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { DAY, T } from '../../../support/history.ts';
import { testScope } from '../../../support/scope.ts';

test("whether a ratio is for the past goes by the running cloud's clock, not by the machine's", async () => {
  const aheadMs = 365 * DAY;
  const clocks = { monoMs: () => performance.now(), processMs: () => Date.now() + aheadMs, databaseMs: (ms) => ms + aheadMs };
  const cloud = await startTestCloud(testScope(), { clocks });
  const gateway = await cloud.gateway();
  const id = `${gateway.id}.m`;
  // Only its earlier layout has a point that takes a ratio.
  const layouts = [true, false].map((ct) => layoutOf(id, [{ name: 'I', ct }]));
  await gateway.send([reading(1, T, [1]), reading(2, T + 1000, [1])], { layouts });
  const statusFrom = async (ms) => {
    const body = { kind: 'ct', ratio: 40, valid_from: new Date(Date.now() + ms).toISOString() };
    return (await cloud.api(`devices/${id}/ratios`, { method: 'PUT', body })).status;
  };
  expect([await statusFrom(aheadMs - DAY), await statusFrom(aheadMs + DAY)]).toEqual([200, 400]);
});

test('a command goes by the verdict of the running cloud when both its clocks have stepped', async () => {
  const cloud = await startTestCloud(testScope());
  await until('a verdict is stored', () => storedClockStatus(cloud.db));
  await cloud.stop();
  // The machine's clocks are 40 days behind the time that the cloud knows.
  const verdict = { time: new Date(Date.now() + 40 * DAY), process_error_ms: -40 * DAY, database_error_ms: -40 * DAY };
  await cloud.db.query('update holdfast.clock set status = status || $1::text::jsonb', [JSON.stringify(verdict)]);
  const clock = await readCommandClock(cloud.db);
  expect(Math.round((clock.nowMs() - Date.now()) / DAY)).toBe(40);
});

test('while a gateway contradicts the time, a ratio needs an explicit start', async () => {
  const cloud = await startTestCloud(testScope());
  const gateway = await cloud.gateway();
  const id = `${gateway.id}.m`;
  await gateway.send([reading(1, T, [1])], { layouts: [layoutOf(id, [{ name: 'I', ct: true }])] });
  await gateway.heartbeat({ clocks: { systemMs: Date.now() + 40 * DAY, firmMs: Date.now() + 40 * DAY } });
  const put = (rest) => cloud.api(`devices/${id}/ratios`, { method: 'PUT', body: { kind: 'ct', ratio: 40, ...rest } });
  expect(await put({})).toMatchObject({ status: 400, body: { error: expect.stringContaining('clock show') } });
  expect((await put({ valid_from: new Date(T).toISOString() })).status).toBe(200);
});
