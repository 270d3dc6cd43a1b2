import { expect, test } from 'vitest';
import { scanBus } from '../../../../gateway/commission/scan.ts';
import { COMMON_ASCII_SETTINGS, COMMON_SETTINGS } from '../../../../gateway/commission/scan-plan.ts';
import { propose } from '../../../../gateway/commission/scan-proposal.ts';
import { findings } from '../../../../gateway/commission/scan-report.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { withProposal } from '../../../../shared/diagnosis/proposal.ts';
import { describeSettings } from '../../../../shared/modbus/transport.ts';
import { builtInProfileNames, loadProfile } from '../../../../shared/profiles/profile.ts';
import { siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, quirksNamed, virtualBus } from '../../../support/virtual-bus.ts';

/** A scan of a modelled line, in virtual time. `updates` are its reports, each with the time since it began. */
function scanBench({ kind = 'rtu', devices = [], onUpdate = () => {}, ...wireOptions } = {}) {
  const bus = virtualBus(kind, wireOptions);
  const started = bus.start(devices);
  const { site, config } = started;
  const { nowMs } = bus.timers;
  const hangUp = new AbortController();
  const updates = [];
  function scan(params, quirks) {
    const startMs = nowMs();
    const progress = (update) => onUpdate(updates[updates.push({ ...update.scan, atMs: nowMs() - startMs }) - 1]);
    const context = { site, config, quirks, nowMs, call: { progress, signal: hangUp.signal } };
    return bus.timers.until(scanBus(context, { bus: 'bus', ...params }));
  }
  const proposed = (result, quirks) => siteConfig(withProposal('', propose(result, config.buses[0], null, quirks)));
  const report = (result) => findings(result, config.buses[0]).join('\n');
  return { ...bus, ...started, scan, hangUp, updates, proposed, report };
}

const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

test('no built-in model is taken for another, by reading only, and what is proposed is a valid configuration', async () => {
  const { simulator, scan, wire, proposed, updates } = scanBench();
  const profiles = builtInProfileNames().map((name) => loadProfile(name));
  for (const [index, profile] of profiles.entries()) simulator.addMeter(index + 1, profile);
  const result = await scan({ units: upTo(profiles.length + 1) });
  expect(result.found).toHaveLength(profiles.length);
  for (const { unit, profiles: named, perhaps, basis } of result.found) {
    const { name, family, identify, points } = profiles[unit - 1];
    const showsMains = family === 'meter' && points.some((point) => point.name === 'FREQ');
    if (named.length > 0 || showsMains) expect(named, `by ${basis}`).toContain(name);
    if (identify) expect([...named, ...perhaps]).toContain(name);
  }
  expect(wire.sent.every((frame) => frame[1] <= 4)).toBe(true);
  expect(proposed(result).devices).toHaveLength(result.found.filter((found) => found.profiles.length > 0).length);
  const slowestMs = Math.max(...updates.slice(1).map(({ atMs }, index) => atMs - updates[index].atMs));
  expect(slowestMs).toBeLessThan(15_000);
});

test('a unit of another kind is given no profile, even where a number in it equals a model code', async () => {
  const { simulator, scan } = scanBench({ kind: 'tcp' });
  const coded = builtInProfileNames()
    .map((name) => loadProfile(name).identify)
    .filter((identify) => identify?.codes);
  for (const [index, { table, address, codes }] of coded.entries()) simulator.addUnit(index + 1).set(table, address, codes[0]);
  const random = seededRandom(5);
  for (const limit of [100, 5000, 65_536]) {
    const unit = simulator.addUnit(simulator.units.size + 1);
    unit.beforeRead = (table, address, count) =>
      void unit.setWords(
        table,
        address,
        upTo(count).map(() => Math.floor(random() * limit)),
      );
  }
  const { found } = await scan({ units: upTo(simulator.units.size) });
  expect(found.map(({ profiles }) => profiles)).toEqual(upTo(simulator.units.size).map(() => []));
});

test('a CT ratio set in the meter is proposed; the factory value of 1 is not', async () => {
  const { simulator, scan, proposed } = scanBench();
  simulator.addMeter(1, 'chint-dtsu666-101e');
  simulator.addMeter(2, 'chint-dtsu666-401e').set('holding', 6, 200);
  expect(proposed(await scan({ units: [1, 2] })).devices.map((device) => device.layout.ctRatio)).toEqual([null, 200]);
});

test.each([
  [1, '19200 8E1', 20],
  [1, '1200 8O1', 20],
  [5, '38400 8N1', 20],
  [37, '19200 8E1', 450],
  [200, '9600 8N1', 20],
])('with the line settings unknown, unit %d at %s that answers in %d ms appears within a minute', async (unit, line, delayMs) => {
  const settings = COMMON_SETTINGS.find((candidate) => describeSettings(candidate) === line);
  const onUpdate = ({ result }) => result?.found.length && hangUp.abort();
  const { simulator, scan, wire, hangUp, updates, proposed } = scanBench({ ...settings, onUpdate });
  simulator.addMeter(unit, 'eastron-sdm630').delayMs = delayMs;
  wire.meterSettings = line;
  await expect(scan({ units: upTo(247), sweep: COMMON_SETTINGS })).rejects.toThrow('aborted');
  expect(updates.find(({ found }) => found.length > 0).atMs).toBeLessThan(60_000);
  const { buses, devices } = proposed(updates.findLast(({ result }) => result).result);
  expect(buses[0].transport.settings).toEqual(settings);
  expect(devices).toMatchObject([{ unit, layout: { profile: 'eastron-sdm630' } }]);
});

test.each([false, true])(
  'the estimate is true from the start, and again after a find (a meter is there: %s)',
  async (hasMeter) => {
    const { simulator, scan, wire, updates } = scanBench();
    if (hasMeter) simulator.addMeter(2, 'schneider-iem3000');
    wire.meterSettings = '9600 8N1';
    await scan({ units: upTo(60), sweep: COMMON_SETTINGS, others: 7 });
    const [{ atMs, left_ms }, last] = [updates.findLast(({ result }) => result), updates.at(-1)];
    expect(left_ms / (last.atMs - atMs)).toBeCloseTo(1, 1);
    expect(last).toMatchObject({ left_ms: 0, done: last.total });
  },
);

test('a unit that answers only its documented reads is found after other settings have been tried, and named', async () => {
  const { simulator, scan, wire } = scanBench();
  const meter = simulator.addMeter(2, 'schneider-iem3000');
  wire.tamper = (bytes) => (bytes[1] & 0x80 ? [] : [bytes]);
  wire.meterSettings = '19200 8E1';
  const { address } = meter.profile.points[0];
  const { found } = await scan({ units: [1, 2], sweep: COMMON_SETTINGS, others: 0, address });
  expect(found).toMatchObject([{ unit: 2, profiles: ['schneider-iem3000'], pause_ms: 0 }]);
});

test.each([
  [0, 0],
  [60, 60],
  [150, 200],
])('a unit that needs a pause of %d ms is given %d ms, with which every poll succeeds', async (needed, given) => {
  const { simulator, scan, proposed, site, polls, run } = scanBench();
  simulator.addMeter(1, 'chint-dtsu666-101e').pauseMs = needed;
  const result = await scan({ units: [1] });
  expect(result.found).toMatchObject([{ profiles: ['chint-dtsu666-101e'], pause_ms: given }]);
  site.apply(proposed(result));
  await run(5000);
  expect(polls.length).toBeGreaterThan(2);
  expect(polls.filter((poll) => poll.qualities)).toEqual([]);
});

test('polling goes on during a sweep, with its own settings and clean error counts', async () => {
  const { simulator, scan, wire, polls, site, timers } = scanBench({ devices: [bankDevice(1, [0])] });
  addBank(simulator, 1);
  wire.meterSettings = '9600 8N1';
  const startMs = timers.nowMs();
  await scan({ units: upTo(60), sweep: [{ baud: 2400, parity: 'none', stopBits: 1 }] });
  expect(polls.length).toBeGreaterThanOrEqual(Math.floor((timers.nowMs() - startMs) / 1000));
  expect(polls.filter((poll) => poll.qualities)).toEqual([]);
  expect(site.status().buses[0]).toMatchObject({ timeouts: 0 });
});

test('a slow meter is found by its late reply, and garbled replies get a hint', async () => {
  const { simulator, scan, report, proposed } = scanBench();
  simulator.addMeter(1, 'chint-dtsu666-101e').delayMs = 700;
  expect(proposed(await scan({ units: [1, 2, 4, 5] })).devices).toMatchObject([{ unit: 1, timeoutMs: 2000 }]);
  simulator.addMeter(3, 'eastron-sdm630').inject({ kind: 'corrupt' });
  expect(report(await scan({ units: [3] }))).toContain('unit 3: two meters may share');
});

test('a TCP device that answers any unit id is listed once, and two of one model behind a gateway twice', async () => {
  const { simulator, scan, wire } = scanBench({ kind: 'tcp' });
  for (const unit of [1, 2]) simulator.addMeter(unit, 'eastron-sdm630');
  expect((await scan({ units: upTo(3) })).found).toHaveLength(2);
  for (const unit of [3, 251]) simulator.addMeter(unit, 'eastron-sdm630');
  wire.sent.length = 0;
  expect(await scan({ units: upTo(247) })).toMatchObject({ found: [{ unit: 1 }], answers_any_id: true });
  expect(wire.sent.length).toBeLessThan(200);
});

test.each([40_000, 50_000, 0])('a SunSpec marker at %d is found, and the device named after what it is', async (base) => {
  const { simulator, scan, proposed } = scanBench();
  simulator.addMeter(1, 'sunspec');
  const marker = [0x5375, 0x6e53];
  simulator.addUnit(2).setWords('holding', base, [...marker, 203, 105]);
  const result = await scan({ units: [1, 2] });
  expect(result.found).toMatchObject([{ basis: 'SunSpec marker', model: 'SIM1 SIM1 SIM1' }, { profiles: ['sunspec'] }]);
  expect(proposed(result).devices).toMatchObject([{ name: 'inverter-1', isSunSpec: true }, { name: 'meter-2' }]);
});

test('a device that is deaf after connecting is found, and one whose replies need a setting has it named and written', async () => {
  const deaf = scanBench({ kind: 'tcp', quirks: quirksNamed(['deaf']) });
  deaf.simulator.addMeter(1, 'eastron-sdm630');
  expect(deaf.report(await deaf.scan({ units: [1, 2] }))).toMatch(/eastron-sdm630.*deaf for some seconds/s);

  const { simulator, scan, report, proposed } = scanBench({ kind: 'tcp', quirks: quirksNamed(['id-zero']) });
  simulator.addMeter(1, 'eastron-sdm630');
  const text = report(await scan({ units: [1, 2] }));
  expect(text).toMatch(/Unit 1 answers, but the reply's transaction id is 0.*--units 1 --transaction-id ignore/);
  expect(text).not.toMatch(/parity|wires|No unit/);
  const quirks = { transaction_id: 'ignore' };
  expect(proposed(await scan({ units: [1] }, quirks), quirks)).toMatchObject({
    buses: [{ transport: { quirks } }],
    devices: [{ unit: 1 }],
  });
});

test('a Modbus ASCII device is found at unknown settings, even by a late reply', async () => {
  const { simulator, scan, wire, proposed } = scanBench({ kind: 'ascii' });
  simulator.addMeter(4, 'eastron-sdm630').delayMs = 200;
  wire.meterSettings = '19200 8N1';
  const { buses, devices } = proposed(await scan({ units: upTo(7), sweep: COMMON_ASCII_SETTINGS, others: 0 }));
  expect([buses[0].transport.kind, describeSettings(buses[0].transport.settings)]).toEqual(['ascii', '19200 8N1']);
  expect(devices).toMatchObject([{ unit: 4 }]);
});

test('a scan ends when its caller hangs up', async () => {
  const { scan, hangUp, wire } = scanBench();
  hangUp.abort();
  await expect(scan({ units: [1, 2, 3] })).rejects.toThrow('aborted');
  expect(wire.sent).toEqual([]);
});
