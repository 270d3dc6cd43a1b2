import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { bit, gap, lasting, over, Rig, START, step, times } from './rig.ts';

describe('a changed definition', () => {
  function counterAfter(before, after) {
    const rig = new Rig([{ when: before }]);
    rig.feed('I', times(5, 60));
    rig.reload([{ when: after }]);
    return rig.view().rules.map(({ counter_ms }) => counter_ms);
  }

  test('keeps a counter through a new limit, duration, position or id', () => {
    expect(counterAfter([lasting('9s')], [over(), lasting('20s', { value: 55 })])).toEqual([null, 5000]);
    expect(counterAfter([lasting('9s')], [lasting('9s', { id: 'a' })])).toEqual([5000]);
    expect(counterAfter([lasting('9s', { id: 'a' })], [lasting('9s', { id: 'a', operator: '>=' })])).toEqual([5000]);
  });

  test('gives state to the rule with the same comparison, not the same position', () => {
    const [low, high] = [lasting('9s'), lasting('9s', { value: 70 })];
    expect(counterAfter([low, high], [high, low])).toEqual([0, 5000]);
    expect(counterAfter([low], [high, low])).toEqual([0, 5000]);
  });

  test('drops the state of a rule whose variable, type or id changed', () => {
    expect(counterAfter([lasting('9s', { id: 'a' })], [lasting('9s', { id: 'a', variable: 'V' })])).toEqual([0]);
    expect(counterAfter([lasting('9s', { id: 'a' })], [lasting('9s', { id: 'b' })])).toEqual([0]);
    const rig = new Rig([{ when: [step({ id: 'a' })] }]);
    rig.poll({ status: 0x0101 });
    rig.reload([{ when: [bit(15, { id: 'a' })] }]);
    rig.reload([{ when: [step({ id: 'a' })] }]);
    expect(rig.feed('status', [0x0111])).toBe('.');
  });

  test('keeps an alarm by its name, wherever the group moves', () => {
    const rig = new Rig([{ when: [over()] }]);
    rig.poll({ V: 400 });
    rig.reload([{ name: 'new', when: [over(999)] }, { when: [over(350)] }]);
    expect(rig.feed('V', [400, 340])).toBe('.R');
    const [trigger, reset] = rig.events('alarm');
    expect(reset.hash).not.toBe(trigger.hash);
    expect(reset.triggerCount).toBe(1);
  });

  test.each(['reload', 'restart'])('removing a group by %s resets its alarm and removes its state', (how) => {
    const rig = new Rig([{ when: [over()] }]);
    rig.poll({ V: 400 });
    rig.config.rules = [];
    if (how === 'reload') rig.reload([]);
    else rig.crash();
    expect(rig.events('alarm')[1]).toMatchObject({ transition: 'reset', reason: 'removed', action: null });
    expect([...rig.disk.state.keys()].filter((key) => key.startsWith('rules/group'))).toEqual([]);
    rig.reload([{ when: [over()] }]);
    expect(rig.view().trigger_count).toBe(0);
  });

  test('the same input again saves, records and delays nothing', () => {
    const groups = [{ match: 'any', when: [lasting('9s'), gap('3s')] }];
    const rig = new Rig(groups);
    rig.feed('I', [60, null, null]);
    const before = [rig.saves, rig.disk.events.length, rig.view()];
    rig.reload(groups);
    expect([rig.saves, rig.disk.events.length, rig.view()]).toEqual(before);
    expect(rig.feed('I', [null])).toBe('T');
  });
});

describe('a restart', () => {
  test('neither repeats nor forgets an alarm, since a transition commits at once', () => {
    const rig = new Rig([{ when: [over(300, { deadband: 5 })] }]);
    rig.poll({ V: 400 }, { commit: false });
    rig.crash(60_000);
    expect(rig.alarms.activeCount()).toBe(1);
    expect(rig.feed('V', [298, 400, 0])).toBe('..R');
  });

  test.each([
    ['crash', 3000, '..T..'],
    ['crash', 6000, '....T'],
    ['stopAndStart', 3000, '..T..'],
  ])('%s: %i ms down add nothing to a counter, or reset it when longer than its duration', (how, downMs, expected) => {
    const rig = new Rig([{ when: [lasting('5s')] }]);
    rig.feed('I', [60, 60]);
    rig[how](downMs);
    expect(rig.feed('I', times(5, 60))).toBe(expected);
  });

  test.each([0, 3_600_000])('%i ms down do not clear or repeat a duration alarm that has long been active', (downMs) => {
    const rig = new Rig([{ when: [lasting('5s')] }]);
    rig.feed('I', times(200, 60));
    rig.crash(downMs);
    expect(rig.feed('I', [...times(7, 60), 0])).toBe('.......R');
  });

  test('sees a register that changed while the daemon was down', () => {
    const rig = new Rig([{ when: [step()] }]);
    rig.poll({ status: 0x0101 });
    rig.crash(60_000);
    expect(rig.feed('status', [0x0111])).toBe('T');
  });

  test('remembers when a break began, and when one ended', () => {
    const rig = new Rig([{ when: [lasting('3s')] }, { name: 'S', when: [step()] }]);
    rig.feed(null, [...times(5, { I: 60 }), ...times(3, null)]);
    rig.crash();
    rig.feed(null, [null, { I: 60, status: 0x0101 }]);
    expect(rig.view().rules[0].counter_ms).toBe(1000);
    rig.feed('status', [...times(9, null), 0x0101]);
    rig.crash();
    expect(rig.feed('status', [null, 0x0111])).toBe('.T');
  });

  test('counts a new silence from the start, and keeps one that was found', () => {
    const rig = new Rig([{ when: [gap('3s')] }]);
    rig.feed('V', [1, null]);
    rig.crash(60_000);
    expect(rig.feed('V', times(3, null))).toBe('..T');
    rig.crash(60_000);
    expect(rig.feed('V', [...times(4, null), 1])).toBe('....R');
  });
});

describe('a reboot', () => {
  const groups = [{ when: [over()], multi_trigger: true, cooldown: '20s' }];
  const reboot = { bootId: 'boot-2', monoMs: 4000 };

  test('with true dates on both sides, a cooldown and a counter carry on exactly', () => {
    const rig = new Rig([...groups, { name: 'D', when: [lasting('30s')] }]);
    rig.feed(null, times(5, { V: 400, I: 60 }));
    rig.crash(10_000, reboot);
    expect(rig.feed(null, times(6, { V: 400, I: 60 }))).toBe('.....A');
    expect(rig.view('D').rules[0].counter_ms).toBe(11_000);
  });

  test.each([START - 86_400_000, 0, START + 86_400_000])(
    'with an unsynced date of %i, a cooldown counts from the boot',
    (wallMs) => {
      const rig = new Rig([...groups, { name: 'D', when: [lasting('30s')] }]);
      rig.monoMs = 900_000_000;
      rig.feed(null, times(5, { V: 400, I: 60 }));
      rig.crash(10_000, { ...reboot, wallMs, synced: false });
      expect(rig.feed(null, times(16, { V: 400, I: 60 }))).toBe('...............A');
      expect(rig.view('D').rules[0].counter_ms).toBe(16_000);
    },
  );
});

describe('card wear', () => {
  test('polls that change nothing save and commit nothing', () => {
    const rig = new Rig([{ match: 'any', when: [over(300, { deadband: 5 }), lasting('9s'), step(), bit(9), gap('60s')] }]);
    rig.poll({ status: 0x0101 });
    const before = [rig.saves, rig.commits];
    for (let poll = 0; poll < 500; poll++) rig.poll({ V: 200 + (poll % 50), I: poll % 40, status: 0x0101 });
    expect([rig.saves, rig.commits]).toEqual(before);
  });

  test('a full counter is saved once a minute', () => {
    const rig = new Rig([{ when: [lasting('3s')] }]);
    rig.feed('I', times(3, 60));
    const before = rig.saves;
    rig.feed('I', times(600, 60));
    expect(rig.saves - before).toBe(10);
  });
});

describe('restarts that miss no poll', () => {
  const rule = fc.oneof(
    fc.constantFrom(0, 5, 20).map((deadband) => over(300, { deadband })),
    fc.constantFrom('1s', '2500ms', '4s', '9s').map(lasting),
    fc.constant(step()),
    fc.constant(bit(4)),
    fc.tuple(fc.constantFrom('2500ms', '4s'), fc.constantFrom('V', null)).map(([span, variable]) => gap(span, { variable })),
  );
  const group = fc.record({
    match: fc.constantFrom('all', 'any', 'not'),
    multi_trigger: fc.boolean(),
    cooldown: fc.constantFrom('2s', '7s'),
    when: fc.uniqueArray(rule, { minLength: 1, maxLength: 3, selector: JSON.stringify }),
  });
  const values = fc.record({
    V: fc.constantFrom(200, 290, 298, 310, 310, null),
    I: fc.constantFrom(10, 60, 60, 60, null),
    status: fc.constantFrom(0x0101, 0x0111, 0x8101, null),
  });
  const stretch = fc.record({
    values: fc.option(values, { freq: 4 }),
    restarts: fc.array(fc.constantFrom(null, null, null, 'crash', 'stopAndStart', 'reboot'), {
      minLength: 1,
      maxLength: 12,
      size: 'max',
    }),
  });

  function play(groups, stretches, withRestarts) {
    vi.useRealTimers();
    const rig = new Rig(groups.map((group, index) => ({ ...group, name: `G${index}` })));
    const hasGap = groups.some(({ when }) => when.some(({ type }) => type === 'stream_gap'));
    for (const { values, restarts } of stretches) {
      for (const restart of restarts) {
        rig.poll(values);
        // A silence is counted from the daemon's start, so a restart in the middle of one rightly delays its alarm.
        const inSilence = hasGap && !values?.V;
        if (!withRestarts || !restart || inSilence) continue;
        if (restart === 'reboot') rig.crash(0, { bootId: `boot-${rig.wallMs}`, monoMs: 0 });
        else rig[restart]();
      }
    }
    return rig.disk.events.filter(({ kind }) => kind === 'alarm');
  }

  test('give the same transitions as none', () => {
    let transitions = 0;
    const property = fc.property(
      fc.array(group, { minLength: 1, maxLength: 3 }),
      fc.array(stretch, { maxLength: 14, size: 'max' }),
      (groups, stretches) => {
        const expected = play(groups, stretches, false);
        transitions += expected.length;
        expect(play(groups, stretches, true)).toEqual(expected);
      },
    );
    fc.assert(property, { seed: 6, numRuns: 400 });
    expect(transitions).toBeGreaterThan(1000);
  });
});

describe('the time of an alarm that triggered by an unconfirmed clock', () => {
  const AHEAD_MS = 400 * 86_400_000;
  function triggered() {
    const rig = Object.assign(new Rig([{ when: [over()] }]), { synced: false, wallMs: START + AHEAD_MS });
    rig.feed('V', [400, 400]);
    expect(rig.view().unsynced).toBe(true);
    return rig;
  }

  test('is corrected once its boot learns the time, after a restart too', () => {
    const rig = triggered();
    rig.crash(0, { synced: true, wallMs: rig.wallMs - AHEAD_MS });
    expect(rig.view()).toMatchObject({ unsynced: false, last_trigger_time: new Date(START + 1000).toISOString() });
  });

  test('stays flagged if its boot never did', () => {
    const rig = triggered();
    rig.crash(0, { synced: true, wallMs: START + 60_000, bootId: 'boot-2', monoMs: 1000 });
    expect(rig.view()).toMatchObject({ state: 'active', unsynced: true });
  });
});
