import { expect, test } from 'vitest';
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
