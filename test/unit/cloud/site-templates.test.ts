import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stageAfter, stageEnds } from '../../../cloud/remote/rollouts/stages.ts';
import { fillTemplate, parseTemplate } from '../../../cloud/remote/templates/placeholders.ts';
import { mergeValues, readValues, valuesAsCsv } from '../../../cloud/remote/templates/values.ts';
import { problemLines, sharedDiffs } from '../../../cloud/remote/templates/words.ts';
import { YamlFile } from '../../../shared/config/yaml-file.ts';

const RUNS = { seed: 22, numRuns: 150 };
const fill = (text, values = {}) => fillTemplate(parseTemplate('t.yaml', text), (name) => values[name]);
const filled = (text, values) => new YamlFile('filled', fill(text, values).text).valueAt([]);
const SYNTAX = [
  ...' \n\t#:,-?&*!|>%@`\'"\\[]{}~',
  ': ',
  '- ',
  '---',
  '<<',
  'null',
  '.inf',
  '0o7',
  '{{v}}',
  '$&',
  '\u00a0',
  'ş',
  'a',
  '1',
];
const awkward = fc.string({ unit: fc.constantFrom(...SYNTAX), minLength: 1, maxLength: 6 });

describe('a template', () => {
  test('takes any value as data, wherever it stands, and keeps its lines', () => {
    const text = `a: {{v}} # {{other}}\nb: { c: {{ v }}, d: [{{v}}, x{{v}}y]}\ne: "\\t{{v}}"\nf: 'it''s {{v}}'\ng:\n  - {{v}}\nh: {{{v}}: 1}\n`;
    const isText = (v) => Number.isNaN(Number(v)) || /\s/.test(v);
    fc.assert(
      fc.property(awkward.filter(isText), (v) => {
        expect(filled(text, { v })).toEqual({
          a: v,
          b: { c: v, d: [v, `x${v}y`] },
          e: `\t${v}`,
          f: `it's ${v}`,
          g: [v],
          h: { [v]: 1 },
        });
        expect(fill(text, { v }).text.split('\n')).toHaveLength(text.split('\n').length);
      }),
      RUNS,
    );
  });

  test('gives numbers and booleans only without quotes, and a name keeps its zeros', () => {
    const values = { n: '007', on: 'TRUE', host: '192.0.2.7' };
    expect(filled('{ a: {{n}}, b: "{{n}}", name: {{n}}, c: {{on}}, d: {{host}}:502, e: {{every | 5s}} }', values)).toEqual({
      ...{ a: 7, b: '007', name: '007', c: true },
      ...{ d: '192.0.2.7:502', e: '5s' },
    });
  });

  test('names each value that is missing, with its line', () => {
    expect(fill('\ufeffa: {{x}}\r\n\r\nb: [{{y | 1}}, {{z}}]\r\n').missing).toMatchObject([
      { name: 'x', line: 1 },
      { name: 'z', line: 3 },
    ]);
  });

  test.each([
    ['a: 1\nb: {{my unit}}', 't.yaml:2: Write a placeholder as'],
    [`a: 1\nb: $${'{unit}'}`, 't.yaml:2: Write a placeholder as'],
    ['a: >\n  {{x}}\n', 't.yaml:1: a value with a placeholder must be plain text on one line'],
    ['a: {{gateway.zone}}', 'there is gateway.id, gateway.name, gateway.timezone'],
    ['a: {{x}}\n\tb: 1', 't.yaml:2: is indented with a tab'],
    ['a: \uE000\uE001', 't.yaml:1: has a character'],
  ])('refuses %j', (text, message) => expect(() => fill(text)).toThrow(message));
});

describe('values from a spreadsheet', () => {
  const { placeholders } = parseTemplate('t', '{ tcp: {{host}}, ct_ratio: {{ct_ratio}}, description: {{note}} }');
  const read = (text) => readValues('v.csv', text, placeholders, new Set(['a', 'b']));
  const columnOf = (text, name) => read(text).given.map(({ values }) => values[name]);

  test('a European file with a title: decimal commas are numbers, and addresses and text stay as they are', () => {
    const text = '\ufeffSites;;;;\r\n\r\nGateway;Host;CT Ratio;Note;Owner\r\na;192.168.100.200;1.000,5;1,5;x\r\nb;h;1,250;;y\r\n';
    expect(read(text)).toEqual({
      given: [
        { gateway: 'a', values: { host: '192.168.100.200', ct_ratio: '1000.5', note: '1,5' } },
        { gateway: 'b', values: { host: 'h', ct_ratio: '1.25', note: '' } },
      ],
      warnings: [expect.stringContaining('"Owner" is left out')],
    });
  });

  test('an address does not make 1.250 a thousand', () => {
    expect(columnOf('gateway,host,ct_ratio\na,192.168.100.200,1.250', 'ct_ratio')).toEqual(['1.25']);
  });

  test.each([
    ['gateway;ct_ratio\na;1.250', 'v.csv:2: "1.250" in column "ct_ratio" could be 1.25 or 1250'],
    [
      'gateway,host\nc,h\na,h\na,h\n,h',
      'v.csv:2: there is no gateway "c"\nv.csv:4: a is on line 3 too\nv.csv:5: names no gateway',
    ],
    ['gateway,host\na,#N/A', "the spreadsheet's error #N/A"],
    ['gateway,note\na,M\uFFFDhle', 'Save the file as "CSV UTF-8"'],
    ['gateway,note\na,\x1b[2J', 'control character'],
    ['gateway,hots\na,h', 'which has host, ct_ratio, note. Line 1 has "gateway", "hots"'],
  ])('refuses %j', (text, message) => expect(() => read(text)).toThrow(message));

  test('what is printed is read back the same, and no cell starts a formula', async () => {
    const note = fc
      .oneof(awkward, fc.constantFrom('=1+1', '@a', '-5', '+x', 'a;b'))
      .filter((text) => text === text.trim() && !text.startsWith("'"));
    await fc.assert(
      fc.asyncProperty(note, fc.double({ noNaN: true, min: -1e9, max: 1e9 }), async (text, ratio) => {
        const sites = [{ gateway: 'a', values: { ct_ratio: String(ratio), note: text } }];
        const csv = await valuesAsCsv(['ct_ratio', 'note'], sites);
        expect(read(csv).given).toEqual(sites);
        expect(csv).not.toMatch(/^a,[^,]*,"?([=+@]|-\D)/m);
      }),
      RUNS,
    );
  });

  test('rows and columns that are left out stay, and an empty cell removes a value', () => {
    const stored = ['a', 'b'].map((gateway) => ({ gateway, values: { Host: 'old', note: 'n', ct_ratio: '5' } }));
    expect(mergeValues(stored, read('gateway,host,note\na,new,').given)).toEqual([
      { gateway: 'a', values: { ct_ratio: '5', host: 'new' } },
      stored[1],
    ]);
  });
});

test('a dry run tells once what sites have in common', () => {
  const site = (gateway, diff, problems = []) => ({ gateway, diff, problems });
  const wrong = [{ file: 't', line: 2, message: 'wrong' }];
  const sites = [
    site('a', ' a\n-1\n+2\n'),
    site('b', ' b\n-1\n+2\n'),
    site('c', '-3\n+2\n'),
    site('d', '', wrong),
    site('e', '', wrong),
  ];
  expect(sharedDiffs(sites).map(({ gateways }) => gateways)).toEqual([['a', 'b'], ['c']]);
  expect(problemLines(sites)).toEqual(['t:2: wrong (at d, e)']);
});

test('stages grow, and leave the rest to a last one', () => {
  expect([stageEnds('1,10%', 40), stageEnds('1,10%', 5), stageEnds('5, 2, 50%', 11), stageEnds('100%', 40)]).toEqual([
    [1, 4],
    [1],
    [5, 6],
    [],
  ]);
  expect([0, 1, 3, 4].map((successes) => stageAfter([1, 4], successes))).toEqual([0, 1, 1, 2]);
});
