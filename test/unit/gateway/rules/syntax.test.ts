import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { ruleHash, sentSyntax } from '../../../../shared/rules/defaults.ts';
import { groupSchema, groupSyntax, ruleSchema } from '../../../../shared/rules/definition.ts';
import { shortHash } from '../../../../shared/rules/hash.ts';
import { readRules } from '../../../../shared/site/rules.ts';
import { bit, devices, gap, lasting, over, step } from './rig.ts';

function read(text) {
  const file = new YamlFile('gateway.yaml', text);
  const rules = readRules(file, devices({ ctRatio: null }));
  const problems = file.problems.toSorted((a, b) => a.line - b.line).map(({ line, message }) => `${line} ${message}`);
  return { rules, problems };
}

test('every problem is reported at once, with its line', () => {
  const { problems } = read(`rules:
  - name: A
    device: mian
    when: [{ type: stream_gap, duration: 60s }]
  - name: B
    device: main
    coldown: 5m
    when:
      - { type: threshold, variable: VRMS, operator: ">", value: 1 }
      - { type: threshold, variable: amps, operator: ">", value: 1 }
      - { type: duration, variable: V, operator: "=>", value: 1, duration: 600 }
      - { type: register_bit, variable: status, bit: 16 }
      - { type: register_bit, variable: V, bit: 1 }
      - { type: register_transition, variable: status, from: 1, to: 3, mask: 1 }
      - { type: stream_gap, duration: 1s }
      - { type: treshold }
    on_trigger: { command: halt, notify: [boss] }
    on_reset: { command: fan.stop }
  - name: C
    when: []
  - { name: D, device: main, when: [&rule { type: register_bit, variable: status, bit: 1 }, *rule] }
  - { name: E, devices: [main, gw.main], when: [*rule] }
  - { name: F, device: main, when: [*rule], valid_from: 2027-02-01, valid_to: 2027-01-01 }
  - just text
`);
  const expected = [
    /^3 rules\[0\].device: there is no device "mian". The devices are: main, pump/,
    /^7 .*coldown: unknown key/,
    /^9 .*main has no variable "VRMS". It has V, I, status/,
    /^10 .*CT_CONFIG_MISS/,
    /^11 .*operator: must be one of/,
    /^11 .*duration: must be a duration with its unit/,
    /^12 .*bits 0 to 15/,
    /^13 .*V is a measurement/,
    /^14 .*must differ/,
    /^15 .*must be longer than the 1s between polls/,
    /^16 .*type is threshold, duration/,
    /^17 .*notify\[0\]/,
    /^17 .*no command "halt"/,
    /^18 .*no device "fan"/,
    /^19 .*device: is required/,
    /^20 .*at least one rule/,
    /^21 .*repeats rule 1/,
    /^22 .*already has a group named "E"/,
    /^23 .*before valid_from/,
    /^24 .*must be a rule group/,
  ];
  expect(problems).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test('one group can be for several devices', () => {
  const { rules, problems } = read(
    'rules: [{ name: Silent, devices: [main, gw.pump], when: [{ type: stream_gap, duration: 1m }] }]',
  );
  expect(problems).toEqual([]);
  expect(rules.map(({ deviceId }) => deviceId)).toEqual(['gw.main', 'gw.pump']);
});

test('valid_to takes a time without seconds, and no day number', () => {
  const parse = (valid_to) => groupSchema.parse({ name: 'G', when: [over()], valid_to });
  expect(groupSyntax(parse('2027-03-31 14:00')).valid_to).toBe('2027-03-31T14:00:00.000Z');
  expect(() => parse('45000')).toThrow('is not a time');
});

test('a group survives being sent, and a date alone in valid_to includes that day', () => {
  const when = [over(300, { deadband: 5 }), lasting('1500ms'), step(), bit(9), gap('1h')];
  const group = groupSchema.parse({ name: 'G', when, valid_from: '2027-03-01', valid_to: '2027-03-31' });
  const sent = JSON.parse(JSON.stringify(groupSyntax(group)));
  expect(groupSchema.parse(sent)).toEqual(group);
  expect(sent).toMatchObject({ valid_from: '2027-03-01T00:00:00.000Z', valid_to: '2027-03-31T23:59:59.999Z' });
});

test('the hash covers the definition and not its spelling', () => {
  const hash = (rest) => ruleHash(groupSchema.parse({ name: 'G', when: [lasting('600s'), step()], ...rest }));
  expect(hash({ match: 'all', when: [lasting('10m'), step({ from: '0x0101' })] })).toBe(hash({}));
  const changes = [
    {},
    { match: 'any' },
    { description: 'x' },
    { on_reset: { inbox: true } },
    { when: [lasting('601s'), step()] },
  ];
  expect(new Set(changes.map(hash)).size).toBe(changes.length);
});

describe('across versions', () => {
  const given = { name: 'G', when: [over(), lasting('90s'), step(), bit(9), gap('1h')], on_trigger: { inbox: true } };

  test('a group is sent without its defaults, and read back the same', () => {
    const group = groupSchema.parse({ ...given, cooldown: '300s', match: 'all' });
    const { expected: _, ...plainBit } = bit(9);
    expect(sentSyntax(group)).toEqual({ ...given, when: [over(), lasting('90s'), step(), plainBit, gap('3600s')] });
    expect(groupSchema.parse(sentSyntax(group))).toEqual(group);
  });

  test('a group has the hash that 0.1.0 gave it', () => {
    expect(ruleHash(groupSchema.parse(given))).toBe('a6e1766ee96af287');
  });

  test('a key that a later version adds changes neither hash nor sent form until it is used', () => {
    const group = groupSchema.parse(given);
    const before = [ruleHash(group), sentSyntax(group)];
    const shapes = [groupSchema.shape, ruleSchema.options[1].shape];
    for (const shape of shapes) shape.deadband = z.number().default(0);
    onTestFinished(() => {
      for (const shape of shapes) delete shape.deadband;
    });
    const later = (deadband) => ({ ...group, deadband: 0, when: group.when.with(1, { ...group.when[1], deadband }) });
    expect([ruleHash(later(0)), sentSyntax(later(0))]).toEqual(before);
    expect(ruleHash(later(2))).not.toBe(before[0]);
    expect(sentSyntax(later(2)).when[1].deadband).toBe(2);
  });
});

test('the hash is FNV-1a, so that every version of either end agrees on it', () => {
  expect(['a', 'foobar'].map(shortHash)).toEqual(['af63dc4c8601ec8c', '85944171f73967e8']);
});
