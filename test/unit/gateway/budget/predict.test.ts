import { expect, test } from 'vitest';
import { predictionOf, predictionWarningsOf } from '../../../../shared/budget/advice.ts';
import { predictMonthBytes } from '../../../../shared/budget/predict.ts';
import { durationSchema } from '../../../../shared/text/units.ts';
import { siteConfig } from '../../../support/site.ts';

function trafficOf(count, keys, sendEvery = null) {
  const meters = Array.from({ length: count }, (_, n) => ({
    name: `m${n}`,
    bus: 'lan',
    unit: n + 1,
    profile: 'eastron-sdm630',
    ...keys,
  }));
  const { devices } = siteConfig({ buses: { lan: { tcp: '192.0.2.1:502' } }, devices: meters });
  return {
    gateway: 'site-1',
    isTls: true,
    devices,
    commitEveryMs: 1000,
    sendEveryMs: sendEvery && durationSchema.parse(sendEvery),
  };
}

// Measured by `npm run bench -- billed-others`.
test.each([
  [2, { every: '15s' }, null, 58.7e6],
  [4, { every: '10s', profile: 'gavazzi-em340' }, '2m', 20.8e6],
])('%i meters with %j and send_every %s cost what was billed', (count, keys, sendEvery, billed) => {
  expect(Math.abs(predictMonthBytes(trafficOf(count, keys, sendEvery)) / billed - 1)).toBeLessThan(0.2);
});

test('meters that take turns on a bus each second cost what a packet capture showed', () => {
  const traffic = { ...trafficOf(4, { every: '1s' }), gateway: 'c', isTls: false };
  expect(Math.abs(predictMonthBytes(traffic) / 1000e6 - 1)).toBeLessThan(0.15);
});

test('a site that fits, or has no budget, gets no advice', () => {
  const traffic = trafficOf(3, { every: '10s' });
  expect(predictionOf(traffic, null)).toMatchObject({ fits: null, options: [] });
  expect(predictionWarningsOf(predictionOf(traffic, 1e9))).toEqual([]);
});

test('each setting that is advised makes the site fit, and the lossless one comes first', () => {
  const { fits, options } = predictionOf(trafficOf(3, { every: '10s' }), 40e6);
  expect(fits).toBe(false);
  expect(options[0].settings).toEqual(['cloud.send_every: 1m']);
  expect(predictionOf(trafficOf(3, { every: '10s' }, '1m'), 40e6)).toMatchObject({
    fits: true,
    month_bytes: options[0].month_bytes,
  });

  const { settings } = predictionOf(trafficOf(3, { every: '1s' }), 10e6).options.at(-1);
  const [, sendEvery, record_every] = /send_every: (\w+).*record_every: (\w+)/.exec(settings.join());
  expect(predictionOf(trafficOf(3, { every: '1s', record_every }, sendEvery), 10e6).fits).toBe(true);
});

test('it says so when no setting is enough, and does not blame the points for the keep-alives', () => {
  expect(predictionWarningsOf(predictionOf(trafficOf(5, { every: '1s' }), 1e6))[0]).toMatch(
    /No setting makes it fit: the link alone takes 2\.\dMB/,
  );
});

test.each([
  [0, {}, null],
  [1, { every: '24h' }, '1s'],
  [20, { every: '100ms' }, '24h'],
])('%i meters with %j and send_every %s cost at least their keep-alives', (count, keys, sendEvery) => {
  expect(predictMonthBytes(trafficOf(count, keys, sendEvery))).toSatisfy((bytes) => bytes > 2e6 && Number.isSafeInteger(bytes));
});
