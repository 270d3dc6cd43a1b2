import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { YamlFile } from '../../../shared/config/yaml-file.ts';

const read = (text) => new YamlFile('f', text).valueAt([]);
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join('\n');

/** Processor time, which other work on the machine does not stretch. */
function costOf(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

const COUNT = 20_000;
// The first run also pays for compiling the parser.
const listCost = Math.min(...[1, 2].map(() => costOf(() => read(lines(COUNT, (n) => `- key${n}: ${n}`)))));

test.each([
  ['keys in one map', () => read(lines(COUNT, (n) => `key${n}: ${n}`))],
  ['keys in one flow map', () => read(`{${lines(COUNT, (n) => `key${n}: ${n},`)}}`)],
  ['keys in an ordered map', () => read(`%YAML 1.1\n---\n!!omap\n${lines(COUNT, (n) => `- key${n}: ${n}`)}`)],
  ['anchors that hold aliases', () => read(`- &a 1\n${lines(COUNT / 10, (n) => `- &b${n} [*a]\n- *b${n}`)}`)],
  [
    'unknown keys',
    () =>
      new YamlFile(
        'f',
        lines(COUNT, (n) => `key${n}: ${n}`),
      ).parse([], z.strictObject({})),
  ],
  [
    'mistakes behind aliases',
    () => new YamlFile('f', `- &a { v: x }\n${lines(COUNT / 4, () => '- *a')}`).parse([], z.array(z.object({ v: z.number() }))),
  ],
])('many %s cost about as much as a plain list', (_, work) => {
  expect(costOf(work)).toBeLessThan(4 * listCost);
});

test.each([
  ['f:3: "a" is given twice in this map', 'a: 1\nb: 2\na: 3'],
  ['f:3: "x" is given twice in this map', 'a:\n  - { x: 1,\n      "x": 2 }'],
  ['f:2: "1" is given twice in this map', '1: a\n"1": b'],
  ['f:2: *b names no anchor above it', 'a: 1\nc: *b\nd: &b 1'],
  ['f:2: *a is inside its own anchor', 'a: &a\n  - *a'],
  ['f:2: << takes a map', 'a: &a 1\nb: { <<: *a }'],
  ['f:1: a key must be', '[a]: 1'],
  ['aliases expand to more than', `a0: &a0 [x]\n${lines(30, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}`],
  ['aliases expand to more than', `a: &a\n${lines(2000, (n) => `  k${n}: 1`)}\nb:\n${lines(2000, () => '  - { <<: *a }')}`],
  [/^f:1: /, '['.repeat(20_000) + ']'.repeat(20_000)],
])('says %s', (message, text) => {
  expect(() => read(text)).toThrow(message);
});

test("values are the library's, through anchors and merges", () => {
  const merged =
    'a: &a { x: 1, y: 1 }\nb: &b { y: 2, z: 2 }\nc: { z: 3, <<: [*a, *b], x: 3 }\n__proto__: &a { p: 1 }\nd: [*a, { k }, e: 1]';
  expect(JSON.stringify(read(merged))).toBe(JSON.stringify(parse(merged, { merge: true })));
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const text = stringify({ first: value, again: value });
      fc.pre(!/\b(id|name|bus)\b|<</.test(text));
      expect(JSON.stringify(read(text))).toBe(JSON.stringify(parse(text)));
    }),
    { seed: 1 },
  );
});
