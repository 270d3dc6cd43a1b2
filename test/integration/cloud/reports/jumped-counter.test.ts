// What the gateway's doubts about a counter do to its consumption.
import { beforeAll, expect, test } from 'vitest';
import { CounterWatch } from '../../../../gateway/poll/counter-watch.ts';
import { Quality } from '../../../../shared/records/quality.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { HOUR, MINUTE, meter, rollUp } from '../../../support/history.ts';
import { suiteScope } from '../../../support/scope.ts';

const scope = suiteScope();
let cloud: unknown;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});

async function measured(values) {
  const m = await meter(cloud, [{ name: 'E', unit: 'Wh', counter: true }], { everyMs: MINUTE });
  const watch = new CounterWatch();
  await m.send(values.map((value, n) => [n * MINUTE, value, { qualities: Uint8Array.of(watch.judge(value, n * MINUTE)) }]));
  return m;
}

test.each([
  ['a spike', [5000, 5001, 2147418112, 5003], 3],
  ['a spike that nothing has followed yet', [5000, 5050, 5100, 5150, 9000, 9000], 150],
  ['a standby pump that runs for two polls', [7, 8, 8, 8, 8, 8, 8, 8, 9008, 18_008, 18_008], 18_001],
  ['a replaced meter', [700, 710, 9e6, 9e6 + 10, 9e6 + 20], 30],
  ['a load that starts as a quarter of an hour ends', [7, ...Array(13).fill(8), 90_008, 180_008, 180_008], 180_001],
])('%s', async (_, values, total) => {
  const m = await measured(values);
  const ask = async () => (await m.get('consumption', 0, HOUR, { per: 'hour' })).counters[0].total;
  expect(await ask()).toBe(total);
  await rollUp(cloud);
  expect(await ask()).toBe(total);
});

test('a jumped reading is kept under its name, and enters no chart', async () => {
  const m = await measured([5000, 5001, 2147418112, 5003]);
  const rows = await cloud.db.query('select value, quality from readings where device_id = $1 order by event_time', [m.id]);
  expect(rows[2]).toEqual({ value: 2147418112, quality: 'jumped' });
  expect((await m.get('series', 0, HOUR, { points: 10 })).series[0].max).toEqual([5003]);
});

test('SQL names every quality as the code does', async () => {
  for (const [name, code] of Object.entries(Quality))
    expect(await cloud.db.query('select holdfast.quality_name($1) as name', [code])).toEqual([{ name }]);
});
