// `resolution` and `record_every`, from a meter's registers to everything that shows them. Real daemon and cloud, on virtual time.
import { beforeAll, describe, expect, test } from 'vitest';
import { readingsToExport } from '../../../cloud/history/queries/readings.ts';
import { recordingOf } from '../../../cloud/history/queries/recording.ts';
import { rollUp } from '../../support/history.ts';
import { suiteScope } from '../../support/scope.ts';
import { startVirtualFleet } from '../../support/virtual-fleet.ts';

const START_MS = Date.UTC(2031, 0, 1);
const at = (seconds) => new Date(START_MS + seconds * 1000).toISOString();
const secondsOf = (time) => Math.round((new Date(time) - START_MS) / 1000);

const points = [
  { name: 'volts', address: 0, type: 'f32', unit: 'V' },
  { name: 'amps', address: 2, type: 'f32', unit: 'A', ct: true },
  { name: 'energy', address: 4, type: 'f32', unit: 'kWh', counter: true },
  { name: 'warmth', address: 100, type: 'f32', unit: '°C', every: '5s' },
].map((point) => ({ table: 'holding', ...point }));
const device = { name: 'm', bus: 'lan', unit: 9, every: '1s', record_every: '1m', ct_ratio: 20, resolution: 0.5, points };
const high = {
  name: 'High',
  when: [{ type: 'threshold', variable: 'volts', operator: '>', value: 250 }],
  on_trigger: { inbox: true },
};

describe('a meter that is polled every second and recorded every minute', () => {
  const scope = suiteScope();
  let fleet: Awaited<ReturnType<typeof startVirtualFleet>>;
  const states = new Set();
  const get = (what, from, to, query = '') => fleet.api(`devices/site.m/${what}?from=${at(from)}&to=${at(to)}${query}`);
  const rows = (columns, view, more) => fleet.db.query(`select ${columns} from ${view} where device_id = 'site.m' ${more}`);

  beforeAll(async () => {
    fleet = await startVirtualFleet(scope);
    await fleet.api('gateways', 'POST', { id: 'site' });
    const gateway = fleet.start('site', [device]);
    const { plant, elapsedMs } = gateway.run;
    const meter = plant.simulator.addUnit(9);
    const now = () => elapsedMs() / 1000;
    meter.beforeRead = () => {
      const energy = now() < 349.5 ? 1000 + now() / 4 : (now() - 349.5) / 4;
      const values = [now() > 149.5 && now() < 154.5 ? 260.2 : 230.13, 1.234, energy];
      for (const [index, value] of values.entries()) meter.set('holding', 2 * index, value, 'f32');
      meter.set('holding', 100, 21.3, 'f32');
    };
    const passUntil = async (seconds) => {
      while (now() < seconds) {
        await fleet.pass(Math.min(15, seconds - now()));
        if (now() < 250) states.add((await fleet.api('devices?gateway=site')).devices[0].state);
      }
    };
    await fleet.pass(5);
    gateway.site.rules = [{ ...high, device: 'm' }];
    await gateway.reload();
    await passUntil(255);
    meter.delayMs = 60_000;
    await passUntil(275);
    meter.delayMs = 0;
    await passUntil(446);
    await fleet.stopAll();
  });

  test('has one regular reading at each boundary, and a reload adds none', async () => {
    for (const variable of ['volts', 'warmth']) {
      const regular = await rows('event_time', 'readings', `and variable = '${variable}' and not extra order by 1`);
      expect(regular.map(({ event_time }) => secondsOf(event_time))).toEqual([0, 60, 120, 180, 240, 300, 360, 420]);
    }
    expect([...states]).toEqual(['answering']);
  });

  test('keeps 30 polls on each side of an alarm, the ends of an outage and of a reset, and the last', async () => {
    const all = await rows('event_time, quality', 'readings', "and variable = 'volts' order by 1");
    const seconds = all.map(({ event_time }) => secondsOf(event_time));
    expect(seconds.filter((second) => second > 60 && second < 240)).toEqual(Array.from({ length: 66 }, (_, n) => 120 + n));
    expect(all.filter((_, n) => seconds[n] > 240 && seconds[n] < 300).map(({ quality }) => quality === 'good')).toEqual([
      false,
      true,
    ]);
    expect(seconds.filter((second) => second > 300)).toEqual([349, 352, 360, 420, 445]);
  });

  test('says to what each value is rounded, and leaves the counter exact', async () => {
    expect(await fleet.api('devices/site.m/latest')).toMatchObject({
      ...{ every_ms: 60_000, poll_every_ms: 1000 },
      values: {
        volts: { value: 230, resolution: 0.5 },
        amps: { value: 24.5, raw_value: 1.225, resolution: 0.5 },
        warmth: { value: 21.5, resolution: 0.5, every_ms: 60_000 },
      },
    });
    const { readings } = await get('readings', 348.5, 349.5);
    expect(readings.map(({ resolution, extra }) => [resolution, extra])).toEqual([
      [0.5, true],
      [0.5, true],
      [undefined, true],
    ]);
    expect(readings[2].value).toBeCloseTo(1087.25, 2);
    expect((await readingsToExport(fleet.db, { device: 'site.m' })).columns.slice(-3)).toEqual(['seq', 'resolution', 'extra']);
    expect(await recordingOf(fleet.db, 'site.m')).toMatchObject({
      poll_every_ms: 1000,
      record_every_ms: 60_000,
      rounded: { length: 3 },
    });
  });

  test('a preview finds the alarm, and no silence between records', async () => {
    const preview = async (rule) =>
      (await fleet.api('rules/preview', 'POST', { ...rule, devices: ['site.m'], from: at(0), to: at(446) })).devices[0];
    const found = await preview(high);
    expect(found.alarms.map(({ time }) => secondsOf(time))).toEqual([150, 155]);
    expect(found.not_judged.no_readings_ms).toBe(0);
    expect(found.not_judged.unrecorded_polls + found.polls).toBe(446);
    const silent = await preview({ name: 'Silent', when: [{ type: 'stream_gap', duration: '10s' }] });
    expect(silent.triggers).toBe(1);
    expect(secondsOf(silent.alarms[0].time)).toBeGreaterThan(255);
  });

  test.each(['polls', 'rollups'])(
    'from %s: the peak is in no mean, only the outage is a gap, and no energy is lost',
    async (source) => {
      if (source === 'rollups') {
        await rollUp(fleet);
        expect(await rows('samples::integer, min, max, mean', 'hourly_readings', "and variable = 'volts'")).toEqual([
          { samples: 8, min: 230, max: 260, mean: 230 },
        ]);
      }
      expect((await get('series', 0, 3600, '&variable=volts&points=1')).series).toMatchObject([
        { max: [260], mean: [230], resolution: 0.5 },
      ]);
      expect((await get('series', 0, 240, '&variable=volts')).series[0].mean).not.toContain(null);
      const { segments } = await get('coverage', 1, 445, '&variable=volts,warmth');
      expect(segments.map(({ state }) => state)).toEqual(['measured', 'not_answering', 'measured']);
      expect(secondsOf(segments[1].from_ms)).toBeLessThan(270);
      expect(secondsOf(segments[1].to_ms)).toBeLessThan(295);
      const { counters } = await get('consumption', 0, 3600, '&per=hour');
      expect(counters[0].total).toBeCloseTo(444.5 / 4, 1);
    },
  );

  test('a mended ratio shows the step that results', async () => {
    await fleet.api('devices/site.m', 'PATCH', { calibration: { ct_ratio: 200, valid_from: '2020-01-01T00:00Z' } });
    expect((await fleet.api('devices/site.m/latest')).values.amps).toMatchObject({ value: 245, resolution: 5 });
    expect(await rows('resolution', 'variables', "and variable = 'amps'")).toEqual([{ resolution: 5 }]);
  });
});
