import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { valueOptionSchema } from '../../../../shared/rules/command-schemas.ts';
import { outcomeOf } from '../../../../shared/rules/events.ts';
import { commandOf } from '../../../../shared/site/lookup.ts';
import { siteConfig } from '../../../support/site.ts';
import { addBank, bankDevice, virtualBus } from '../../../support/virtual-bus.ts';
import { cloudSettings, configOf, over, Rig, START } from '../rules/rig.ts';

const holding = (keys) => ({ table: 'holding', address: 10, ...keys });
const SPEED = { scale: 0.01, unit: 'Hz', min: 20, max: 50 };
const DRIVE = { range: { raw: [0, 16384], value: [0, 50] }, unit: 'Hz', min: 20, max: 50 };

function declared(keys) {
  const devices = [bankDevice(1, [100], { bus: 'lan', commands: { set: holding(keys) } })];
  return siteConfig({ buses: { lan: { tcp: '127.0.0.1:502' } }, devices }).devices[0];
}

describe('a command that takes a value', () => {
  test.each([
    [SPEED, 42.5, [4250], 42.5],
    [SPEED, 20.07, [2007], 20.07],
    [{ type: 'i16', scale: 0.1, min: -50, max: 50 }, -0.3, [0xfffd], -0.3],
    [{ scale: 0.1, offset: -100, min: -20, max: 80 }, 25, [1250], 25],
    [{ type: 'u32', order: 'CDAB', min: 0, max: 1e6 }, 65541, [5, 1], 65541],
    [{ type: 'i32', scale: 0.001, min: -100, max: 100 }, -70, [0xfffe, 0xee90], -70],
    [{ type: 'f32', order: 'CDAB', min: 0, max: 300 }, 230.1, [0x199a, 0x4366], 230.1],
    [{ type: 'f64', min: 0, max: 1 }, 0.1, [0x3fb9, 0x9999, 0x9999, 0x999a], 0.1],
    [{ type: 'sm16', min: -10, max: 10 }, -7, [0x8007], -7],
    [{ type: 'bcd16', min: 0, max: 9999 }, 1234, [0x1234], 1234],
    [{ type: 'f16', min: 0, max: 10 }, 1.5, [0x3e00], 1.5],
    [{ range: { raw: [4000, 20000], value: [0, 6] }, min: 0, max: 6 }, 3, [12000], 3],
    [DRIVE, 50, [16384], 50],
    [DRIVE, 30, [9830], 29.998779296875],
    [{ ...DRIVE, min: 30 }, 30, [9831], 30.0018310546875],
    [{ type: 'bcd16', value: 1234 }, undefined, [0x1234], undefined],
  ])('%j given %s writes %j', async (keys, value, words, recorded) => {
    const bus = virtualBus('tcp');
    const writes = [];
    addBank(bus.simulator, 1).onWrite = ({ values }) => writes.push(values);
    const { site, config } = bus.start([bankDevice(1, [100], { commands: { set: holding(keys) } })]);
    const target = commandOf(config.devices[0], 'set', value);
    expect(await bus.timers.until(site.write(target, { deadlineMs: Infinity, maxRetry: 3 }))).toMatchObject({ verified: true });
    expect([writes, target.given?.value]).toEqual([[words], recorded]);
  });

  test.each([
    [SPEED, 50.01, 'set takes a value from 20 to 50 Hz, not 50.01'],
    [SPEED, Number.NaN, 'not NaN'],
    [SPEED, undefined, 'set needs a value from 20 to 50 Hz'],
    [SPEED, 42.504, 'cannot hold 42.504 Hz. The nearest is 42.5 Hz'],
    [{ min: 0, max: 3 }, 1.5, 'cannot hold 1.5'],
    [{ scale: 5, min: 0, max: 100 }, 12, 'The nearest is 10'],
    [{ type: 'f32', min: 0, max: 1e9 }, 16777217, 'The nearest is 16777216'],
    [{ value: 7 }, 7, 'set takes no value'],
  ])('%j refuses %s', (keys, value, message) => {
    expect(() => commandOf(declared(keys), 'set', value)).toThrow(message);
  });

  test('whatever is asked, the register gets a number within bounds and within one step, or nothing', () => {
    const device = declared({ type: 'i16', scale: -0.007, offset: 3.3, min: -100.001, max: 200.002 });
    const asked = fc
      .tuple(fc.integer({ min: -3000, max: 3000 }), fc.constantFrom(1, 10, 1000))
      .map(([digits, per]) => digits / per);
    let accepted = 0;
    fc.assert(
      fc.property(asked, (value) => {
        let target: ReturnType<typeof commandOf>;
        try {
          target = commandOf(device, 'set', value);
        } catch (error) {
          expect(error.message).toMatch(value < -100.001 || value > 200.002 ? /takes a value/ : /cannot hold/);
          return;
        }
        accepted++;
        const meant = Number(target.write.value) * -0.007 + 3.3;
        expect(target.given.value).toBeCloseTo(meant, 9);
        expect([meant >= -100.001, meant <= 200.002, Math.abs(meant - value) < 0.007]).toEqual([true, true, true]);
      }),
      { seed: 1, numRuns: 500 },
    );
    expect(accepted).toBeGreaterThan(100);
  });

  test.each([
    [{}, 'is required, or min and max'],
    [{ min: 0 }, 'max: is required'],
    [{ min: 5, max: 4 }, 'must not be below min'],
    [{ ...SPEED, max: 700 }, 'max: is beyond what a u16 can hold'],
    [{ type: 'bcd16', min: 0, max: 10000 }, 'is beyond what a bcd16 can hold'],
    [{ ...DRIVE, max: 60 }, 'max: must be within its range, 0 to 50'],
    [{ ...DRIVE, type: 'i16', min: -50 }, 'min: must be within its range, 0 to 50'],
    [{ range: { raw: [4000, 20000], value: [6, 0] }, min: 0, max: 7 }, 'max: must be within its range, 0 to 6'],
    [{ value: 1, scale: 0.1 }, 'is written as it stands'],
    [{ ...DRIVE, scale: 2 }, 'cannot be combined'],
    [{ table: 'coil', min: 0, max: 1 }, 'is required for a coil'],
  ])('the file may not say %j', (keys, message) => {
    expect(() => declared(keys)).toThrow(message);
  });

  test.each(['', ' ', '42 Hz', '4,5', '1e999', 'Infinity'])('--value "%s" is no number', (text) => {
    expect(valueOptionSchema.safeParse(text).success).toBe(false);
  });
});

describe('asked for by a rule or the cloud', () => {
  const more = { commands: { speed: declared(SPEED).commands.get('set') } };
  const slow = (name, limit, value, priority) => ({
    name,
    priority,
    when: [over(limit)],
    on_trigger: { command: 'speed', value },
  });

  test('a rule gives its value, and holds the register against another, through a restart', async () => {
    const rig = new Rig([slow('Hot', 300, 20, 1), slow('Hotter', 400, 45, 2)], more);
    rig.feed('V', [350]);
    await rig.outcomes();
    rig.crash();
    rig.feed('V', [450]);
    expect(await rig.outcomes()).toEqual(['speed done', 'speed refused']);
    expect(rig.writes).toMatchObject([{ value: 2000 }]);
    expect(rig.events('command')).toMatchObject([{ value: 20, unit: 'Hz' }, { value: 45 }]);
  });

  test('a rule whose value is missing, surplus or out of bounds is refused before it runs', () => {
    expect(() => configOf([slow('A', 1, undefined)], more)).toThrow('on_trigger.value: speed needs a value');
    expect(() => configOf([{ when: [over()], on_reset: { command: 'stop', value: 1 } }], more)).toThrow('stop takes no value');
    expect(() => configOf([{ when: [over()], on_reset: { value: 1 } }], more)).toThrow('needs a command');
    const rig = new Rig([], { ...more, settings: cloudSettings([slow('A', 1, 60)]) });
    expect(rig.alarms.view().refused).toMatchObject([{ refusal: expect.stringContaining('not 60') }]);
  });

  test("the gateway checks the cloud's value and unit against its own file", async () => {
    const rig = new Rig([], more);
    rig.cloudMs = START;
    const request = { device: 'gw.main', name: 'speed', expiresAtMs: START + 1000, timeoutMs: 1000, maxRetry: 0 };
    const given = [
      { value: 51, unit: 'Hz' },
      { value: 30, unit: '%' },
      {},
      { name: 'stop', value: 1, unit: '' },
      { value: 30, unit: 'Hz' },
    ];
    for (const [index, fields] of given.entries()) rig.commands.onCloudRequest({ ...request, id: `c${index}`, ...fields });
    expect(await rig.outcomes()).toEqual(['speed refused', 'speed refused', 'speed refused', 'stop refused', 'speed done']);
    expect(rig.writes).toMatchObject([{ value: 3000 }]);
  });
});

test("0.1.0's report of exception 5 is no failure", () => {
  const detail = 'Modbus exception 5: Acknowledge (requested data will be available later), and another value was read back';
  expect(outcomeOf({ outcome: 'failed', detail })).toBe('accepted');
  expect(outcomeOf({ outcome: 'failed', detail: 'Modbus exception 2: Illegal data address' })).toBe('failed');
});
