import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { documentOfFile, fileWithDocument } from '../../../../gateway/config/document-of.ts';
import { enroll } from '../../../../gateway/config/enroll.ts';
import { loadConfig } from '../../../../gateway/config/load.ts';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { encodeEnrolment } from '../../../../shared/enrolment.ts';
import { documentHash } from '../../../../shared/site/document.ts';
import { testScope } from '../../../support/scope.ts';

const hashOf = (text) => documentHash(new YamlFile('text', text), {});
const LOCAL = ['id: SECRET', 'metrics: { port: 9100, host: SECRET }', 'remote:\n  configure: true # SECRET'];
const CLOUDS = ['cloud: { url: SECRET, token_file: SECRET }', 'cloud:\n  # SECRET\n  send_every: 5m # SECRET\n  url: SECRET'];
const PARTS = [
  ['buses:\n  0123: { tcp: "127.0.0.1:502" } # SECRET', 'buses:', 'buses: {}'],
  [
    'devices: # SECRET\n  # SECRET\n  - &first { name: 1e3, id: 0123, unit: 0x10, description: "a # b" }\n  - { <<: *first, name: é }',
    'devices:\n  - name: a\n    description: | # SECRET\n      two\n      lines\n    points:',
    'devices: []',
  ],
  ['outbox: { keep_acked: 1h }', 'rules:\n  - name: "R: 1"\n    when: [] # SECRET', '# SECRET'],
];
const fileArbitrary = fc
  .tuple(fc.constantFrom(...CLOUDS), ...PARTS.map((forms) => fc.constantFrom(...forms)))
  .chain((parts) => fc.shuffledSubarray([...LOCAL, ...parts], { minLength: LOCAL.length + parts.length }))
  .chain((parts) =>
    fc
      .constantFrom(['', '\n'], ['\uFEFF', '\r\n'], ['# SECRET\n---\n', '\n'])
      .map(([start, end]) => start + parts.join('\n').replaceAll('\n', end)),
  );

test("a file's document means the same and holds nothing local, and written into another file it leaves that one's local part", () => {
  const property = fc.property(fileArbitrary, fileArbitrary, (file, other) => {
    const { text } = documentOfFile({ text: file, profiles: {} });
    expect([hashOf(text), text.includes('SECRET')]).toEqual([hashOf(file), false]);
    const merged = new YamlFile('merged', fileWithDocument(other, text, new Map()));
    expect(documentHash(merged, {})).toBe(hashOf(file));
    const local = [['id'], ['cloud', 'url'], ['metrics', 'port'], ['remote', 'configure']].map((path) => merged.valueAt(path));
    expect(local).toEqual(['SECRET', 'SECRET', 9100, true]);
  });
  fc.assert(property, { seed: 16, numRuns: 60 });
});

test('an alias to the local part is written out', () => {
  const { text } = documentOfFile({ text: 'id: &id pump\ndevices: [{ name: *id }]\n', profiles: {} });
  expect(text).toBe('devices:\n  - name: pump\n');
});

test('only a first enrolment turns remote management on, and never against what the file says', () => {
  const path = join(testScope().folder(), 'gateway.yaml');
  const string = encodeEnrolment({ id: 'a', url: 'mqtt://127.0.0.1:1883', token: 'hfg_a', ca: null });
  expect(enroll(path, string, false).remote).toEqual(['diagnose', 'configure']);
  expect(loadConfig(path).remote).toEqual({ diagnose: true, configure: true, commands: false, update: false });

  writeFileSync(path, readFileSync(path, 'utf8').replace(/^remote:.*\n/m, ''));
  expect(enroll(path, string, false).remote).toEqual([]);
  expect(enroll(path, string, false, ['commands']).remote).toEqual(['commands']);

  writeFileSync(path, 'id: a\nremote: { diagnose: true, configure: false }\n');
  expect(enroll(path, string, false).remote).toEqual(['diagnose']);
});
