import { expect, test } from 'vitest';
import { scanBus } from '../../../../gateway/commission/scan.ts';
import { scanReport } from '../../../../gateway/commission/scan-report.ts';
import { builtInProfileNames } from '../../../../gateway/profiles/profile.ts';
import { siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

function bench(devices = []) {
  const bus = virtualBus();
  const started = bus.start(devices);
  const hangUp = new AbortController();
  const call = { progress() {}, signal: hangUp.signal };
  const scan = (params) =>
    bus.timers.until(scanBus({ site: started.site, config: started.config, call }, { bus: 'bus', ...params }));
  return { ...bus, ...started, scan, hangUp };
}

test('every built-in model is found and named, by reading only, and the report is a valid configuration', async () => {
  const { simulator, scan, wire, config } = bench();
  const names = builtInProfileNames();
  for (const [index, name] of names.entries()) simulator.addMeter(index + 1, name);
  simulator.addUnit(30);
  const result = await scan({ units: Array.from({ length: 32 }, (_, index) => index + 1) });
  const janitza = ['janitza-umg604', 'janitza-umg96rm'];
  expect(result.found.map((found) => found.profiles)).toEqual([
    ...names.map((name) => (janitza.includes(name) ? janitza : [name])),
    [],
  ]);
  expect(wire.sent.every((frame) => frame[1] <= 4)).toBe(true);
  const { devices } = siteConfig(scanReport(result, config.buses[0], null));
  expect(devices.map((device) => device.unit)).toEqual(names.map((_, index) => index + 1));
  expect(new Set(devices.map((device) => device.everyMs))).toEqual(new Set([10_000]));
});

test('a CT ratio set in the meter is proposed; the factory value of 1 is not', async () => {
  const { simulator, scan, config } = bench();
  simulator.addMeter(1, 'chint-dtsu666-101e');
  simulator.addMeter(2, 'chint-dtsu666-401e').set('holding', 6, 200);
  const { devices } = siteConfig(scanReport(await scan({ units: [1, 2] }), config.buses[0], null));
  expect(devices.map((device) => device.layout.ctRatio)).toEqual([null, 200]);
});

test('a sweep finds the baud rate and parity', async () => {
  const { simulator, scan, wire, config } = bench();
  simulator.addMeter(2, 'schneider-iem3000');
  wire.meterSettings = '19200 8E1';
  const sweep = [9600, 19_200].flatMap((baud) => ['none', 'even', 'odd'].map((parity) => ({ baud, parity, stopBits: 1 })));
  const { buses, devices } = siteConfig(scanReport(await scan({ units: [1, 2, 3], sweep }), config.buses[0], null));
  expect(buses[0].transport.settings).toEqual({ baud: 19_200, parity: 'even', stopBits: 1 });
  expect(devices[0].layout.profile).toBe('schneider-iem3000');
});

test('polling goes on during a sweep, with its own settings and clean error counts', async () => {
  const { simulator, scan, wire, polls, site, timers } = bench([bankDevice(1, [0])]);
  addBank(simulator, 1);
  wire.meterSettings = '9600 8N1';
  const startMs = timers.nowMs();
  await scan({
    units: Array.from({ length: 60 }, (_, index) => index + 1),
    sweep: [{ baud: 2400, parity: 'none', stopBits: 1 }],
  });
  expect(polls.length).toBeGreaterThanOrEqual(Math.floor((timers.nowMs() - startMs) / 1000));
  expect(polls.filter((poll) => poll.qualities)).toEqual([]);
  expect(site.status().buses[0]).toMatchObject({ timeouts: 0 });
});

test('a slow meter and garbled replies get a hint', async () => {
  const { simulator, scan, config } = bench();
  simulator.addMeter(1, 'gavazzi-em340').delayMs = 500;
  expect(scanReport(await scan({ units: [1, 2] }), config.buses[0], null)).toContain('--timeout 1s');
  simulator.addMeter(3, 'eastron-sdm630').inject({ kind: 'corrupt' });
  expect(scanReport(await scan({ units: [3] }), config.buses[0], null)).toContain('unit 3: two meters may share');
});

test('a scan ends when its caller hangs up', async () => {
  const { scan, hangUp, wire } = bench();
  hangUp.abort();
  await expect(scan({ units: [1, 2, 3] })).rejects.toThrow('aborted');
  expect(wire.sent).toEqual([]);
});
