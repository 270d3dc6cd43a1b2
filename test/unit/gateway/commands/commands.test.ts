import { describe, expect, test } from 'vitest';
import { MAX_REMEMBERED_COMMANDS } from '../../../../gateway/commands/from-cloud.ts';
import { outcomeOf } from '../../../../shared/rules/events.ts';
import { NotDeclared } from '../../../../shared/site/lookup.ts';
import { cloudSettings, gap, over, Rig, START, times } from '../rules/rig.ts';

const guard = (command, rest = {}) => ({ when: [over()], on_trigger: { command }, ...rest });

describe("a rule's command", () => {
  test('is written after its intent and the transition are committed, and its result is recorded', async () => {
    const rig = new Rig([guard('pump.stop')]);
    rig.poll({ V: 400 }, { commit: false });
    expect(rig.writes).toMatchObject([
      { device: 'pump', alarmsOnDisk: 1, policy: { deadlineMs: rig.monoMs + 20_000, maxRetry: 3 } },
    ]);
    expect(rig.writes[0].onDisk.filter((key) => key.startsWith('command/open/'))).toHaveLength(1);
    await rig.outcomes();
    const alarm = { device: 'gw.main', name: 'G', origin: 'file', transition: 'trigger', triggerCount: 1 };
    expect(rig.events('command')).toMatchObject([{ source: 'rule', device: 'gw.pump', outcome: 'done', verified: true, alarm }]);
    rig.crash();
    rig.poll({ V: 400 });
    expect(await rig.outcomes()).toEqual(['stop done']);
  });

  test("follows the device's policy, and reports an unknown outcome as unknown", async () => {
    const rig = new Rig([guard('pulse')], { settings: cloudSettings([], { timeoutMs: 700, maxRetry: 1 }) });
    rig.writeResult = { outcome: 'unknown', verified: false, attempts: 1, detail: 'no answer\0' };
    rig.feed('V', [400]);
    expect(rig.writes[0].policy).toEqual({ deadlineMs: rig.monoMs + 700, maxRetry: 1 });
    expect(await rig.outcomes()).toEqual(['pulse unknown']);
  });

  test('runs on a reset, and at each repeat', async () => {
    const rig = new Rig([guard('stop', { on_reset: { command: 'start' }, multi_trigger: true, cooldown: '2s' })]);
    rig.feed('V', [400, 400, 400, 0]);
    expect(await rig.outcomes()).toEqual(['stop done', 'stop done', 'start done']);
  });

  test('is not begun while a contrary write to its register may still be retried', async () => {
    const rig = new Rig([guard('start', { on_reset: { command: 'stop' } })]);
    let finishStart = () => {};
    rig.writeResult = new Promise((resolve) => {
      finishStart = () => resolve({ outcome: 'done', verified: true, attempts: 2, detail: '' });
    });
    rig.feed('V', [400, 0]);
    await rig.outcomes();
    expect(rig.written()).toEqual(['start']);
    finishStart();
    expect(await rig.outcomes()).toEqual(['start done', 'stop done']);
  });

  test('waits in a bounded queue for a dead device, without holding up another', async () => {
    const rig = new Rig([
      guard('horn', { multi_trigger: true, cooldown: '0s' }),
      guard('pump.stop', { name: 'B', when: [over(500)] }),
    ]);
    rig.busHangs = true;
    rig.feed('V', [...times(32, 400), 600]);
    expect(rig.written()).toEqual([...times(32, 'horn'), 'stop']);
    expect(await rig.outcomes()).toEqual(['horn refused']);
  });

  describe('cut short by a crash', () => {
    function interrupted(group, polls = [400]) {
      const rig = new Rig([group]);
      rig.busHangs = true;
      rig.feed('V', polls);
      rig.writes = [];
      rig.crash(5000);
      return rig;
    }

    test('runs again only on a fresh reading that shows the same state', async () => {
      const rig = interrupted(guard('stop'));
      rig.feed('V', [null, null]);
      rig.crash();
      expect(rig.written()).toEqual([]);
      expect(rig.feed('V', [400, 400])).toBe('..');
      expect(await rig.outcomes()).toEqual(['stop done']);
    });

    test('does not run when the alarm has cleared, or its group is gone', async () => {
      for (const change of [(rig) => rig.poll({ V: 0 }), (rig) => rig.reload([])]) {
        const rig = interrupted(guard('stop'));
        change(rig);
        expect(await rig.outcomes()).toEqual(['stop unknown']);
        expect(rig.written()).toEqual([]);
      }
    });

    test('of a trigger and a reset, only the last runs', async () => {
      const rig = interrupted(guard('stop', { on_reset: { command: 'start' } }), [400, 0]);
      rig.poll({ V: 0 });
      expect(await rig.outcomes()).toEqual(['stop unknown', 'start done']);
    });

    test('a failed poll confirms a silence, but not its end', () => {
      const group = guard('stop', { when: [gap('2s')], on_reset: { command: 'start' } });
      const [silent, ended] = [interrupted(group, [null, null]), interrupted(group, [null, null, 1])].map((rig) => {
        rig.poll(null);
        return rig.written();
      });
      expect([silent, ended]).toEqual([['stop'], []]);
    });

    test('a pulse is never written again', async () => {
      const rig = interrupted(guard('pulse'));
      rig.poll({ V: 400 });
      expect(await rig.outcomes()).toEqual(['pulse unknown']);
      expect(rig.written()).toEqual([]);
    });
  });

  test('on a full disk, alarms and idempotent commands go on and are recorded later; a pulse is refused', async () => {
    const rig = new Rig([guard('stop'), guard('pulse', { name: 'P' })]);
    rig.diskFull = true;
    rig.feed('V', [400, 400]);
    expect(rig.written()).toEqual(['stop']);
    expect(await rig.outcomes()).toEqual([]);
    rig.diskFull = false;
    expect(await rig.outcomes()).toEqual(['pulse refused', 'stop done']);
    expect(rig.events('alarm')).toHaveLength(2);
  });
});

describe('a held register', () => {
  const onI = { when: [over(50, { variable: 'I' })] };

  test.each([
    [4, 'start done'],
    [5, 'start refused'],
    [6, 'start refused'],
  ])('held at priority 5, a write at %i: %s', async (priority, expected) => {
    const rig = new Rig([guard('stop', { priority: 5 }), guard('start', { name: 'B', priority, ...onI })]);
    rig.poll({ V: 400 });
    await rig.outcomes();
    rig.crash();
    rig.poll({ V: 400, I: 60 });
    expect(await rig.outcomes()).toEqual(['stop done', expected]);
  });

  test('is free once its group resets, even in the same window; other registers are free throughout', async () => {
    const others = [guard('horn', { name: 'C' }), guard('pump.stop', { name: 'D' })];
    const rig = new Rig([guard('start', { name: 'B', ...onI }), guard('stop'), ...others]);
    rig.feed(null, [{ V: 400 }, { I: 60 }]);
    await rig.outcomes();
    expect(rig.written()).toEqual(['stop', 'horn', 'stop', 'start']);
  });

  test.each(['failed', 'unknown'])(
    'after a stop that %s, the next alarm may stop the pump but none may start it',
    async (outcome) => {
      const starter = guard('start', { name: 'C', when: [over(0, { variable: 'status' })] });
      const rig = new Rig([guard('stop'), guard('stop', { name: 'B', ...onI }), starter]);
      const done = rig.writeResult;
      rig.writeResult = { ...done, outcome, verified: false };
      rig.poll({ V: 400 });
      await rig.outcomes();
      rig.crash();
      rig.writeResult = done;
      rig.poll({ V: 400, status: 1 });
      rig.poll({ V: 400, status: 1, I: 60 });
      expect(await rig.outcomes()).toEqual([`stop ${outcome}`, 'start refused', 'stop done']);
    },
  );

  test('a pulse that may have been written is not given again by another alarm', async () => {
    const rig = new Rig([guard('pulse'), guard('pulse', { name: 'B', ...onI })]);
    rig.writeResult = { ...rig.writeResult, outcome: 'unknown', verified: false };
    rig.poll({ V: 400 });
    await rig.outcomes();
    rig.poll({ V: 400, I: 60 });
    expect(await rig.outcomes()).toEqual(['pulse unknown', 'pulse refused']);
  });

  test('a stop that two alarms wanted is still made after a crash cut it short', async () => {
    const rig = Object.assign(new Rig([guard('stop'), guard('stop', { name: 'B' })]), { busHangs: true });
    rig.poll({ V: 400 });
    rig.crash();
    rig.poll({ V: 400 });
    expect(await rig.outcomes()).toEqual(['stop refused', 'stop done']);
  });

  test('the writer goes on repeating when a second alarm wants the same value', async () => {
    const rig = new Rig([guard('stop', { multi_trigger: true, cooldown: '0s' }), guard('stop', { name: 'B' })]);
    rig.feed('V', [400, 400, 400]);
    expect(rig.written()).toEqual(['stop', 'stop', 'stop']);
  });

  test('a pump that two alarms want stopped restarts only when both have cleared', async () => {
    const restart = { on_reset: { command: 'start' } };
    const rig = new Rig([guard('stop', restart), guard('stop', { name: 'B', ...onI, ...restart })]);
    rig.feed(null, [{ V: 400 }, { V: 400, I: 60 }]);
    await rig.outcomes();
    rig.poll({ I: 60 });
    expect(rig.written()).toEqual(['stop']);
    rig.poll({});
    await rig.outcomes();
    expect(rig.written()).toEqual(['stop', 'start']);
    expect(rig.events('command').filter(({ outcome }) => outcome === 'refused')).toMatchObject([
      { name: 'stop', detail: 'the same value is already written, and held by "G" on main' },
      { name: 'start', detail: 'the register is held by "B" on main' },
    ]);
  });

  test.each([
    ['done', 'already_written'],
    ['failed', 'refused'],
    ['unknown', 'refused'],
  ])('when the first of two stops in one window is %s, the second is %s', async (outcome, expected) => {
    const rig = new Rig([guard('stop'), guard('stop', { name: 'B' })]);
    rig.writeResult = { ...rig.writeResult, outcome };
    rig.poll({ V: 400 });
    await rig.outcomes();
    expect(rig.events('command').map(outcomeOf)).toEqual([outcome, expected]);
    expect(rig.written()).toEqual(['stop']);
  });

  test.each([
    [
      'a start by hand',
      (rig) => rig.commands.onCloudRequest({ id: 'c', device: 'gw.main', name: 'start', expiresAtMs: START + 60_000 }),
    ],
    ['a restart', (rig) => rig.crash()],
  ])('after %s, a second stop is not called already written', async (_, meanwhile) => {
    const rig = Object.assign(new Rig([guard('stop'), guard('stop', { name: 'B', ...onI })]), { cloudMs: START });
    rig.poll({ V: 400 });
    await rig.outcomes();
    meanwhile(rig);
    await rig.outcomes();
    rig.poll({ V: 400, I: 60 });
    await rig.outcomes();
    expect(rig.events('command').at(-1)).toMatchObject({ outcome: 'refused', detail: expect.stringContaining('cannot confirm') });
  });
});

describe('a command from the cloud', () => {
  const request = { id: 'c1', device: 'gw.main', name: 'stop', expiresAtMs: START + 60_000, timeoutMs: 9000, maxRetry: 2 };
  const connected = () => Object.assign(new Rig([]), { cloudMs: START });

  test('runs once, however often it is delivered, before or after a restart', async () => {
    const rig = connected();
    rig.commands.onCloudRequest(request);
    rig.commands.onCloudRequest(request);
    await rig.outcomes();
    rig.crash();
    rig.commands.onCloudRequest(request);
    rig.cloudMs += 120_000;
    rig.commands.onCloudRequest(request);
    expect(await rig.outcomes()).toEqual(['stop done']);
    expect(rig.events('command')[0]).toMatchObject({ id: 'c1', source: 'cloud', alarm: null });
    expect(rig.writes).toMatchObject([{ policy: { deadlineMs: rig.monoMs + 9000, maxRetry: 2 } }]);
  });

  test('cut short by a crash is reported as unknown, and not run again', async () => {
    const rig = Object.assign(connected(), { busHangs: true });
    rig.commands.onCloudRequest(request);
    rig.crash();
    rig.commands.onCloudRequest(request);
    expect(await rig.outcomes()).toEqual(['stop unknown']);
    expect(rig.writes).toHaveLength(1);
  });

  test.each([0, START * 2])("expires by the cloud's clock, with the gateway's at %i", async (wallMs) => {
    const rig = Object.assign(connected(), { wallMs, cloudMs: START + 60_000 });
    rig.commands.onCloudRequest(request);
    rig.commands.onCloudRequest({ ...request, id: 'c2', name: 'start', expiresAtMs: START + 60_500 });
    expect(await rig.outcomes()).toEqual(['stop expired', 'start done']);
    expect(rig.writes).toMatchObject([{ name: 'start', policy: { deadlineMs: rig.monoMs + 500 } }]);
  });

  test("waits for another delivery while the cloud's time is not known", async () => {
    const rig = new Rig([]);
    rig.commands.onCloudRequest(request);
    expect(rig.writes).toEqual([]);
    rig.cloudMs = START;
    rig.commands.onCloudRequest(request);
    expect(await rig.outcomes()).toEqual(['stop done']);
  });

  test('is refused when the disk cannot remember it, or the file does not declare it', async () => {
    const rig = Object.assign(connected(), { diskFull: true });
    rig.commands.onCloudRequest(request);
    rig.diskFull = false;
    rig.commands.onCloudRequest(request);
    rig.commands.onCloudRequest({ ...request, id: 'c2', name: 'launch\0' });
    rig.commands.onCloudRequest({ ...request, id: 'c3', device: 'other.main' });
    rig.crash();
    expect(await rig.outcomes()).toEqual(['stop refused', 'launch  refused', 'stop refused']);
    expect(rig.writes).toEqual([]);
  });

  test("memory is bounded, and a forgotten command stays dead when the cloud's clock goes back", async () => {
    const rig = connected();
    rig.commands.onCloudRequest(request);
    await rig.outcomes();
    rig.cloudMs = START + 100_000;
    for (let n = 0; n < MAX_REMEMBERED_COMMANDS; n++)
      rig.commands.onCloudRequest({ ...request, id: `n${n}`, expiresAtMs: START + 90_000 });
    expect([...rig.disk.state.keys()].filter((key) => key.startsWith('command/seen/'))).toHaveLength(MAX_REMEMBERED_COMMANDS);
    rig.crash(0, { cloudMs: START });
    rig.commands.onCloudRequest(request);
    rig.cloudMs = START + 100_000;
    rig.commands.onCloudRequest(request);
    expect((await rig.outcomes()).at(-1)).toBe('stop unknown');
    expect(rig.writes).toHaveLength(1);
  });
});

describe('a command by hand', () => {
  test('is recorded, and is not subject to a hold or a full disk', async () => {
    const rig = new Rig([guard('stop')]);
    rig.poll({ V: 400 });
    rig.diskFull = true;
    expect(await rig.commands.runByHand({ device: 'main', name: 'start' })).toMatchObject({
      source: 'cli',
      outcome: 'done',
    });
    rig.diskFull = false;
    expect(await rig.outcomes()).toEqual(['stop done', 'start done']);
  });

  test('must be declared', () => {
    const call = () => new Rig([]).commands.runByHand({ device: 'pump', name: 'go' });
    expect(call).toThrow(new NotDeclared('Nothing was written: pump has no command "go". Its commands are: stop'));
  });
});
