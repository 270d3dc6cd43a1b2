import fc from 'fast-check';
import { expect, test } from 'vitest';
import { event, layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { ANSWERS_WITHOUT_VALUE, Quality } from '../../../../shared/records/quality.ts';
import { onEachDatabase } from '../../../support/databases.ts';
import { DAY, expire, HOUR, MINUTE, meter, rollUp, T, times } from '../../../support/history.ts';

const flagged = (...codes) => ({ qualities: Uint8Array.from(codes) });
const COUNTER = [{ name: 'E', unit: 'kWh', counter: true }];
const periodsOf = ({ counters }) => counters[0].periods.map(({ value, flags }) => [value, ...flags]);
const strip = ({ segments }) =>
  segments.map(({ from_ms, state, reason }) => [(from_ms - T) / 1000, state, reason].filter((x) => x !== undefined));

// What charts, consumption and retention must do.
onEachDatabase((cloudOf) => {
  /** The answer, which must be the same from the polls and from their rollups. */
  async function eitherWay(ask) {
    const fromPolls = await ask();
    await rollUp(cloudOf());
    expect(await ask()).toEqual(fromPolls);
    return fromPolls;
  }

  test('a chart keeps spikes, breaks at gaps, and leaves out what is not good', async () => {
    const m = await meter(cloudOf(), [{ name: 'V', type: 'f32' }]);
    const polls = times(600, (n) => [n * 1000, Math.fround(n === 70 ? 400.7 : 230.1)]);
    polls[130] = [130_000, 9999, flagged(Quality.implausible)];
    await m.send([...polls.slice(0, 180), ...polls.slice(480)]);
    const chart = await eitherWay(() => m.get('series', 0, 10 * MINUTE, { points: 10 }));
    expect(chart.times_ms.map((ms) => (ms - T) / MINUTE)).toEqual([0, 1, 2, 5, 8, 9]);
    expect(chart.series[0].max).toEqual([230.1, 400.7, 230.1, null, 230.1, 230.1]);
    expect(chart.series[0].min).toEqual([230.1, 230.1, 230.1, null, 230.1, 230.1]);
    expect(chart.series[0].mean[1]).toBeCloseTo(230.1 + 170.6 / 60, 3);
  });

  test('a variable that is read seldom hides no gap of the others', async () => {
    const m = await meter(cloudOf());
    const slow = layoutOf(m.id, [{ name: 'S' }], { everyMs: HOUR, slow: true });
    await m.gateway.send([reading(2, T + 1000, [7])], { layouts: [...m.layouts, slow] });
    await m.send([0, 1000, 9000].map((ms) => [ms, 500]));
    const { series } = await eitherWay(() => m.get('series', 0, 10_000, { points: 10, variable: 'V,S' }));
    expect(series.find(({ variable }) => variable === 'V').max).toEqual([500, 500, null, 500]);
  });

  test('500, timeout, 500 is a gap with its reason, and jitter is none', async () => {
    const m = await meter(cloudOf());
    await m.send([
      [0, 500],
      [1000, Number.NaN, flagged(Quality.timeout)],
      [2000, 500],
      [3200, 500],
      [4000, 500],
    ]);
    expect((await eitherWay(() => m.get('series', 0, 5000))).series[0].mean).toEqual([500, null, 500, 500, 500]);
    expect(strip(await m.get('coverage', 0, 5000))).toEqual([
      [0, 'filled_in'],
      [1, 'not_answering'],
      [2, 'filled_in'],
    ]);
  });

  test("another gateway's claim on a device adds nothing to its variables, and a move keeps the old ones", async () => {
    const cloud = cloudOf();
    const [m, other] = [await meter(cloud), await cloud.gateway()];
    await m.send([[0, 1]]);
    const layouts = [layoutOf(m.id, [{ name: 'THEIRS', ct: true }])];
    expect(await other.send([reading(1, T + 1000, [2])], { layouts })).toMatchObject({ parked: { count: 1 } });
    const ratio = { kind: 'ct', ratio: 5, valid_from: '2020-01-01' };
    expect((await cloud.api(`devices/${m.id}/ratios`, { method: 'PUT', body: ratio })).status).toBe(400);
    for (const path of [`devices/${m.id}/series?`, `export?gateway=${m.gateway.id}&`]) {
      expect((await cloud.api(`${path}variable=THEIRS`)).status).toBe(404);
    }
    await cloud.api(`devices/${m.id}/move`, { method: 'POST', body: { gateway: other.id } });
    await other.send([reading(1, T + 2000, [3])]);
    expect((await m.get('readings')).readings.map(({ variable }) => variable)).toEqual(['V', 'THEIRS']);
  });

  test('absurd floats fail no query', async () => {
    const m = await meter(cloudOf(), [{ name: 'E', counter: true, ct: true, scale: 1e15 }], { ctRatio: 1e9 });
    await m.send([9e289, 9e289, -9e289, 5e-324, 1e180, 1e-320, 0].map((value, n) => [n * 1000, value]));
    await eitherWay(() => Promise.all(['series', 'consumption', 'readings'].map((what) => m.get(what, 0, 30 * DAY))));
    expect(await cloudOf().db.query('select samples from hourly_readings where device_id = $1', [m.id])).toEqual([
      { samples: 4 },
    ]);
    await cloudOf().db.query('select avg(value) from trusted_readings where device_id = $1', [m.id]);
  });

  test('a chart equals the readings view, whatever the range, the order of arrival, the lag of rollups and the start of a ratio', async () => {
    const cloud = cloudOf();
    const scenario = fc.record({
      everyMs: fc.constantFrom(1000, 10_000, MINUTE),
      polls: fc.array(fc.tuple(fc.nat(4 * HOUR - 1), fc.integer({ min: -999, max: 999 })), { minLength: 30, maxLength: 120 }),
      ratioMs: fc.nat(4 * HOUR),
      points: fc.constantFrom(2, 4, 16, 48, 240, 2000),
      fromMs: fc.nat(1.5 * HOUR),
      toMs: fc.integer({ min: 2.5 * HOUR, max: 4 * HOUR }),
    });
    const property = fc.asyncProperty(scenario, async ({ everyMs, polls, ratioMs, points, fromMs, toMs }) => {
      const m = await meter(cloud, [{ name: 'I', ct: true }], { everyMs, ctRatio: 40 });
      await m.send(polls.slice(20), { firstSeq: 21 });
      await rollUp(cloud);
      await m.send(polls.slice(0, 20), { firstSeq: 1 });
      await m.setRatio(ratioMs, 200);
      const { step_ms, times_ms, series } = await eitherWay(() => m.get('series', fromMs, toMs, { points }));
      const drawn = times_ms.map((ms, n) => ({ ms, min: series[0].min[n], max: series[0].max[n], mean: series[0].mean[n] }));
      const truth = await cloud.db.query(
        `select holdfast.to_ms(event_time) / $2 * $2 as ms, min(value), max(value), avg(value) as mean
         from readings where device_id = $1 and event_time >= $3 and event_time < $4 group by 1 order by 1`,
        [m.id, step_ms, new Date(T + fromMs), new Date(T + toMs)],
      );
      expect(drawn.filter(({ min }) => min !== null)).toEqual(
        truth.map((row) => ({ ...row, mean: expect.closeTo(row.mean, 4) })),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 12, endOnFailure: true });
  });

  test('polls with an unsynced clock join the chart only once their times are corrected', async () => {
    const m = await meter(cloudOf());
    await m.send(times(3, (n) => [-DAY + n * 1000, 7, { synced: false, monoMs: n * 1000 }]));
    expect((await eitherWay(() => m.get('series', -30 * DAY, DAY))).times_ms).toEqual([]);
    expect(strip(await m.get('coverage', -DAY, -DAY + 3000))).toEqual([[-86_400, 'time_uncertain']]);
    await m.gateway.heartbeat({ trueOffsetMs: T });
    expect(await eitherWay(() => m.get('series', -30 * DAY, DAY))).toMatchObject({ times_ms: [T], series: [{ mean: [7] }] });
    expect(strip(await m.get('coverage', -DAY, -DAY + 3000))).toEqual([[-86_400, 'not_measured']]);
  });

  /** A meter that is polled every second and recorded every minute. A poll with `EXTRA` was kept between the regular ones. */
  async function thinnedMeter(points) {
    const m = await meter(cloudOf(), points, { everyMs: MINUTE, pollEveryMs: 1000 });
    m.layouts.push({ ...m.layouts[0], extra: true });
    return m;
  }
  const EXTRA = { layout: 2 };

  test('an extra poll at the end of a rare load does not make its energy a leap', async () => {
    const m = await thinnedMeter(COUNTER);
    const polls = times(300, (n) => [n * MINUTE, 100 + 50 * Math.min(10, Math.max(0, n - 30)) + n / 1000]);
    await m.send([...polls.slice(0, 41), [40.5 * MINUTE, 600.04, EXTRA], ...polls.slice(41)]);
    const { counters } = await eitherWay(() => m.get('consumption', 0, 5 * HOUR, { per: 'day' }));
    expect(counters[0].total).toBeCloseTo(500.299);
  });

  test('a run of extra polls does not make the cloud expect the gateway sooner', async () => {
    const m = await thinnedMeter([{ name: 'V' }]);
    await m.send([[0, 1]]);
    for (const ms of [1000, 2000, 3000]) await m.send([[ms, 1, { ...EXTRA, monoMs: ms }]], { layouts: undefined });
    expect((await cloudOf().api(`gateways/${m.gateway.id}`)).body.send_every_ms).toBeGreaterThanOrEqual(MINUTE);
  });

  test('the strip ends an outage with the extra poll after it, and a loss is not dated by the polls before an alarm', async () => {
    const m = await thinnedMeter([{ name: 'V' }]);
    const failed = flagged(Quality.timeout);
    await m.send([
      [0, 1],
      [10_000, Number.NaN, { ...failed, ...EXTRA }],
      [20_000, 1, EXTRA],
      [MINUTE, Number.NaN, failed],
      [70_000, 1, EXTRA],
      [2 * MINUTE, 1],
    ]);
    await m.gateway.ask({ type: 'loss', range: [7, 7], reason: 'corrupt_block' });
    await m.send([...times(30, (n) => [(160 + n) * 1000, 1, EXTRA]), [4 * MINUTE, 1]], { firstSeq: 8 });
    const [loss] = await cloudOf().db.query('select from_time, to_time from losses where gateway_id = $1', [m.gateway.id]);
    expect([loss.from_time - T, loss.to_time - T]).toEqual([2 * MINUTE, 4 * MINUTE]);
    expect(strip(await eitherWay(() => m.get('coverage', 0, 3 * MINUTE)))).toEqual([
      [0, 'filled_in'],
      [10, 'not_answering'],
      [20, 'filled_in'],
      [60, 'not_answering'],
      [70, 'filled_in'],
    ]);
  });

  test('the strip tells lost from on its way, out of touch and never measured', async () => {
    const m = await meter(cloudOf());
    const tenFrom = (second) => times(10, (n) => [(second + n) * 1000, 1]);
    await m.send(tenFrom(0));
    await m.gateway.ask({ type: 'loss', range: [11, 20], reason: 'dropped_oldest' });
    await m.send(tenFrom(20), { firstSeq: 21 });
    await m.send([...tenFrom(40), ...tenFrom(60)], { firstSeq: 41 });
    await m.gateway.send([event('refused', T + 80_000, { reason: 'disk_full', polls: 10, firstAgoMs: 10_000, lastAgoMs: 1000 })]);
    await m.send(tenFrom(80));
    const expected = (waiting) => [
      [0, 'filled_in'],
      [10, 'lost', 'dropped_oldest'],
      [20, 'filled_in'],
      [30, waiting],
      [40, 'filled_in'],
      [50, 'not_measured'],
      [60, 'filled_in'],
      [70, 'lost', 'disk_full'],
      [80, 'filled_in'],
      // A gateway that is online would have announced anything this old.
      [90, waiting === 'on_its_way' ? 'not_measured' : waiting],
    ];
    expect(strip(await eitherWay(() => m.get('coverage', 0, 100_000)))).toEqual(expected('on_its_way'));
    await m.gateway.close();
    await expect
      .poll(async () => strip(await m.get('coverage', 0, 100_000)), { timeout: 30_000 })
      .toEqual(expected('out_of_touch'));
  });

  test('the strip says when a charted variable has no value, though the meter answers', async () => {
    const m = await meter(cloudOf(), [{ name: 'V' }, { name: 'P' }, { name: 'I', ct: true }], { ctRatio: null });
    const poll = (n) => {
      if (n === 20) return [n * 1000, times(3, () => Number.NaN), flagged(Quality.timeout, Quality.timeout, Quality.timeout)];
      if (n === 30) return [n * 1000, [9999, 1, 1], flagged(Quality.implausible, 0, 0)];
      return n >= 10 && n < 15 ? [n * 1000, [1, Number.NaN, 1], flagged(0, Quality.exception, 0)] : [n * 1000, [1, 1, 1]];
    };
    await m.send(times(60, poll));
    await m.setRatio(12_000, 40);
    const stripOf = async (variable) => strip(await eitherWay(() => m.get('coverage', 5000, 50_000, { variable })));
    const silence = [
      [20, 'not_answering'],
      [21, 'filled_in'],
    ];
    expect(await stripOf('V')).toEqual([[5, 'filled_in'], ...silence, [30, 'no_value', 'V'], [31, 'filled_in']]);
    expect(await stripOf('P,I')).toEqual([
      [5, 'no_value', 'I'],
      [10, 'no_value', 'I, P'],
      [12, 'no_value', 'P'],
      [15, 'filled_in'],
      ...silence,
    ]);
  });

  test("the strip shows another gateway's parked polls, and awaits nothing old of a gateway that is online", async () => {
    const cloud = cloudOf();
    const m = await meter(cloud);
    await m.send([[0, 1]]);
    const other = await cloud.gateway();
    await other.send([reading(1, Date.now(), [1])], { layouts: m.layouts });
    await cloud.db.query(
      "update holdfast.parked_records set received_time = now() - interval '30 minutes' where device_id = $1",
      [m.id],
    );
    const { segments } = await m.get('coverage', Date.now() - T - HOUR, Date.now() - T);
    expect(segments.map(({ state }) => state)).toEqual(['not_measured', 'parked', 'not_measured', 'on_its_way']);
  });

  test('a meter that answers with no value is not said to be silent', async () => {
    const m = await meter(cloudOf());
    const codes = [Quality.good, ...ANSWERS_WITHOUT_VALUE, Quality.timeout, Quality.good];
    await m.send(codes.map((code, n) => (code === Quality.good ? [n * 1000, 1] : [n * 1000, Number.NaN, flagged(code)])));
    expect(strip(await eitherWay(() => m.get('coverage', 0, 7000)))).toEqual([
      [0, 'filled_in'],
      [1, 'no_value'],
      [5, 'not_answering'],
      [6, 'filled_in'],
    ]);
  });

  test('a meter whose timeouts outlast its interval is not answering throughout', async () => {
    const m = await meter(cloudOf());
    await m.send([[0, 1], [2000, 1], ...times(5, (n) => [3000 + n * 2000, 0, flagged(Quality.timeout)]), [12_000, 1]]);
    expect(strip(await eitherWay(() => m.get('coverage', 0, 13_000)))).toEqual([
      [0, 'filled_in'],
      [1, 'not_measured'],
      [2, 'filled_in'],
      [3, 'not_answering'],
      [12, 'filled_in'],
    ]);
  });

  test('the strip shows live polls as measured, and stays short for a meter that comes and goes', async () => {
    const m = await meter(cloudOf());
    const liveMs = Date.now() - T - 2000;
    await m.send([...times(3000, (n) => (n % 4 ? [n * 1000, 1] : [n * 1000, 0, flagged(Quality.timeout)])), [liveMs, 1]]);
    expect((await m.get('coverage', liveMs, liveMs + 1000)).segments).toMatchObject([{ state: 'measured' }]);
    const { resolution_ms, segments } = await m.get('coverage', 0, 3_000_000);
    expect([resolution_ms, segments.length <= 1000, segments[0].state]).toEqual([3000, true, 'not_answering']);
  });

  test('consumption ignores glitches, flagged or not, and goes on across a reset', async () => {
    const m = await meter(cloudOf(), COUNTER, { everyMs: 20 * MINUTE });
    const values = [40482.83, 0, 40482.83, 40482.93, 9e9, 40483.13, 40483.23, 0, 40483.43, 40483.53, 0.05, 0.15, 0.25];
    await m.send(values.map((value, n) => [n * 20 * MINUTE, value, n === 7 ? flagged(Quality.stepped_back) : {}]));
    expect(periodsOf(await eitherWay(() => m.get('consumption', 0, 5 * HOUR, { per: 'hour' })))).toEqual([
      [0.1, 'glitch'],
      [0.3, 'glitch'],
      [0.3],
      [0.25, 'reset'],
      [null],
    ]);
  });

  test('energy across a gap is spread evenly and flagged, even when the gap is longer than the range', async () => {
    const m = await meter(cloudOf(), COUNTER);
    await m.send([
      [-50 * DAY, 0],
      [50 * DAY, 1000],
      [-DAY, 123, { synced: false }],
    ]);
    expect(periodsOf(await eitherWay(() => m.get('consumption', 0, 2 * DAY)))).toEqual([
      [10, 'estimated'],
      [10, 'estimated'],
    ]);
  });

  test('a new ratio invents no energy, and no ratio gives no figure', async () => {
    const m = await meter(cloudOf(), [{ ...COUNTER[0], ct: true }], { everyMs: MINUTE });
    await m.send(times(181, (n) => [n * MINUTE, 5000 + (n < 128 ? n : 2 * n - 127)]));
    await m.setRatio(HOUR, 10);
    await m.setRatio(127 * MINUTE, 100);
    const consumption = await eitherWay(() => m.get('consumption', 0, 3 * HOUR, { per: 'hour' }));
    expect(periodsOf(consumption)).toEqual([[null, 'uncalibrated'], [600], [7 * 10 + 106 * 100]]);
    expect(consumption.counters[0].total).toBeNull();
  });

  test('a point whose scale was mended adds no leap to consumption', async () => {
    const m = await meter(cloudOf(), COUNTER, { everyMs: HOUR });
    const layouts = [...m.layouts, layoutOf(m.id, [{ ...COUNTER[0], scale: 2 }], { everyMs: HOUR })];
    await m.gateway.send(
      times(4, (n) => reading(n < 2 ? 1 : 2, T + n * HOUR, [10 + n])),
      { layouts },
    );
    expect(periodsOf(await eitherWay(() => m.get('consumption', 0, 3 * HOUR, { per: 'hour' })))).toEqual([
      [1],
      [0, 'reset'],
      [2],
    ]);
  });

  test('consumption is true to the meter in any zone, through dips, spikes and resets', async () => {
    const fault = fc.tuple(fc.constantFrom('zero', 'spike', 'reset', 'none'), fc.integer({ min: 1, max: 25 }), fc.nat(20));
    const scenario = fc.record({
      rises: fc.array(fc.integer({ min: 3, max: 6 }), { minLength: 400, maxLength: 400 }),
      faults: fc.array(fault, { minLength: 4, maxLength: 4 }),
      tz: fc.constantFrom('UTC', 'Asia/Kathmandu', 'Asia/Kolkata', 'America/St_Johns'),
    });
    const property = fc.asyncProperty(scenario, async ({ rises, faults, tz }) => {
      const m = await meter(cloudOf(), COUNTER, { everyMs: MINUTE });
      const truth = [40_000];
      for (const rise of rises) truth.push(truth.at(-1) + rise);
      const shown = [...truth];
      const faultyMinutes = new Set();
      faults.forEach(([kind, length, delay], n) => {
        const first = 60 + n * 80 + delay;
        if (kind === 'reset') for (let at = first; at < truth.length; at++) shown[at] = truth[at] - truth[first - 1];
        if (kind !== 'zero' && kind !== 'spike') return;
        shown.fill(kind === 'zero' ? 0 : 4e9, first, first + length);
        for (let at = first; at < first + length; at++) faultyMinutes.add(at);
      });
      await m.send(shown.map((value, n) => [n * MINUTE, value]));
      const { periods, total } = (await eitherWay(() => m.get('consumption', 0, 400 * MINUTE, { per: 'hour', tz }))).counters[0];
      expect(total).toBeCloseTo(truth.at(-1) - truth[0], 6);
      for (const { start, end, value, flags } of periods) {
        const [first, last] = [start, end].map((time) => Math.max(0, Math.min(400, (Date.parse(time) - T) / MINUTE)));
        if (faultyMinutes.has(first) || faultyMinutes.has(last)) expect(flags).toContain('estimated');
        else expect(value).toBe(truth[last] - truth[first]);
      }
    });
    await fc.assert(property, { seed: 2, numRuns: 15, endOnFailure: true });
  });

  test('a date means the day in the zone asked for', async () => {
    const m = await meter(cloudOf(), COUNTER, { everyMs: HOUR });
    await m.send(times(120, (n) => [(n - 96) * HOUR, n]));
    const { counters } = await m.get('consumption', undefined, undefined, {
      from: '2026-03-08',
      to: '2026-03-09',
      tz: 'America/New_York',
    });
    expect(counters[0].periods).toEqual([
      { start: '2026-03-08T00:00:00-05:00', end: '2026-03-09T00:00:00-04:00', value: 23, flags: [] },
    ]);
  });

  test('retention keeps every answer but the readings, takes a late poll, and knows an old resend', async () => {
    const cloud = cloudOf();
    const m = await meter(cloud, COUNTER, { everyMs: 30_000 });
    const polls = times(400, (n) => [n * 30_000, n]);
    await m.send(polls.slice(0, 50));
    await m.gateway.ask({ type: 'loss', range: [51, 60], reason: 'corrupt_block' });
    await m.send(polls.slice(60, 130), { firstSeq: 61 });
    await m.send(polls.slice(140), { firstSeq: 141 });
    const answers = () =>
      Promise.all([
        m.get('series', 0, 4 * HOUR, { points: 16 }),
        m.get('consumption', 0, 4 * HOUR, { per: 'hour', tz: 'Asia/Kathmandu' }),
        m.get('coverage', 0, 4 * HOUR),
        m.get('latest'),
        cloud.api(`gateways/${m.gateway.id}/losses`),
      ]);
    const totals = async () => (await cloud.api(`gateways/${m.gateway.id}/audit`)).body.totals;
    const before = await eitherWay(answers);
    expect(await totals()).toMatchObject({ stored: 380, expired: 0 });

    await expire(cloud);
    expect(await answers()).toEqual(before);
    expect((await m.get('series', 0, HOUR)).step_ms).toBe(15 * MINUTE);
    expect(await totals()).toMatchObject({ stored: 40, expired: 340, pending: 10, lost: 10, unexplained: 0 });

    await m.send(polls.slice(100, 200), { firstSeq: 101 });
    expect(await totals()).toMatchObject({ stored: 50, expired: 340, pending: 0, conflicts: 0, unexplained: 0 });
    const mended = await eitherWay(answers);
    expect(mended[0].series[0].mean[4]).toBe(134.5);
    await expire(cloud);
    expect(await answers()).toEqual(mended);
    expect(await totals()).toMatchObject({ stored: 40, expired: 350, unexplained: 0 });
  });

  test('retention spares what is recent, and what has no time to go by', async () => {
    const m = await meter(cloudOf());
    const nowMs = Date.now() - T;
    await m.send([
      [0, 1, { synced: false }],
      [1000, 2],
      [nowMs - 23 * HOUR, 3],
      [nowMs, 4],
    ]);
    await expire(cloudOf());
    expect((await m.get('readings')).readings.map(({ value }) => value)).toEqual([1, 3, 4]);
  });
});
