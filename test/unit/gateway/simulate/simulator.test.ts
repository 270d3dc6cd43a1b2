import { expect, test } from 'vitest';
import { loadScenario } from '../../../../gateway/simulate/scenario.ts';
import { Simulator } from '../../../../gateway/simulate/simulator.ts';
import { shown } from '../../../support/site.ts';
import { bankDevice, virtualBus } from '../../../support/virtual-bus.ts';

const METER = { name: 'm', unit: 1, profile: 'eastron-sdm630' };

async function readings(seed, ms) {
  const { simulator, start, run } = virtualBus('tcp', { seed });
  simulator.addMeter(1, METER.profile);
  const { polls } = start([METER]);
  await run(ms);
  return polls.map(shown);
}

test('values are noisy, repeat with their seed, and obey physics', async () => {
  const hour = await readings(1, 3_600_500);
  expect(await readings(1, 2500)).toEqual(hour.slice(0, 3));
  expect(await readings(2, 2500)).not.toEqual(hour.slice(0, 3));
  expect(new Set(hour.map((poll) => poll.VRMS_R)).size).toBeGreaterThan(3400);
  const [first] = hour;
  const apparent = first.VRMS_R * first.IRMS_R + first.VRMS_S * first.IRMS_S + first.VRMS_T * first.IRMS_T;
  expect(first.P_TOTAL / (apparent * first.PF_TOTAL)).toBeCloseTo(1, 1);
  const meanKilowatts = hour.reduce((sum, poll) => sum + poll.P_TOTAL, 0) / hour.length / 1000;
  expect((hour.at(-1).E_IMPORT - first.E_IMPORT) / meanKilowatts).toBeCloseTo(1, 2);
});

test('a scenario sets values and faults for their time', async () => {
  const { simulator, start, run } = virtualBus('tcp');
  const scenario = `
units:
  - { unit: 1, profile: eastron-sdm630 }
  - { unit: 2-3, registers: [{ table: holding, address: 7, value: 0x0101 }] }
script:
  - { at: 500ms, for: 1s, unit: 1, set: { VRMS_R: 400, FREQ: .nan } }
  - { at: 500ms, for: 1s, unit: 2, registers: [{ table: holding, address: 7, value: 0x0111 }] }
  - { at: 1500ms, for: 1s, unit: 2, fault: silent }
  - { at: 500ms, unit: 3, fault: exception, code: 4, times: 2 }`;
  loadScenario(simulator, 'faults.yaml', scenario)();
  const { pollsOf } = start([METER, bankDevice(2, [7]), bankDevice(3, [7])], { timeout: '100ms' });
  await run(3500);
  expect(pollsOf('m').map((poll) => shown(poll).VRMS_R === 400 && shown(poll).FREQ)).toEqual([
    false,
    'not_available',
    false,
    false,
  ]);
  expect(pollsOf('unit2').map((poll) => shown(poll).a7)).toEqual([0x0101, 0x0111, 'timeout', 0x0101]);
  expect(pollsOf('unit3').map((poll) => shown(poll).a7)).toEqual([0x0101, 'exception', 'exception', 0x0101]);
});

test("a scenario's problems come at once, with their lines", () => {
  const text =
    'units:\n  - { unit: 1, profile: eastron-sdm120 }\nscript:\n  - { unit: 2, fault: drop }\n  - { unit: 1, set: { VRMS_T: 1 } }\n';
  expect(() => loadScenario(new Simulator(), 'faults.yaml', text)).toThrow(
    /faults.yaml:4: .*no unit 2\nfaults.yaml:5: .*no such variable/,
  );
});
