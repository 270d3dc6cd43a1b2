// The worked examples in the manual load, and do what it says they do.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { replayRules } from '../../../../gateway/rules/replay/replay.ts';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { readRules } from '../../../../shared/site/rules.ts';
import { siteConfig } from '../../../support/site.ts';
import { START, times } from './rig.ts';

const [site, ...examples] = [...readFileSync('docs/rules.md', 'utf8').matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
const PHASES = 'VRMS_R,VRMS_S,VRMS_T';

test.each([
  ['Overvoltage', PHASES, ['230,,', '301,,', '299,,', '301,,', '295,,'], ['1 trigger pump.stop-pump', '4 reset']],
  [
    'Phase loss',
    PHASES,
    [...times(2, '230,0,230'), '230,230,230', ...times(9, ',,'), ...times(3, '230,230,0')],
    ['14 trigger pump.stop-pump'],
  ],
  ['Dry run', 'device_status,pressure', [...times(60, '0x0101,0'), ...times(20, '0x0111,0.1')], ['79 trigger stop-pump']],
  ['Pump start', 'device_status', ['0x0101', '0x0111', '0x0111'], ['1 trigger', '2 reset']],
  ['Silent site', 'pressure', ['3', ...times(400, ''), '3'], ['300 trigger', '401 reset']],
])('%s', (name, columns, rows, expected) => {
  const { devices } = siteConfig(site);
  const file = new YamlFile(
    'rules.md',
    examples.find((text) => text.includes(`name: ${name}`)),
  );
  const rules = readRules(file, devices);
  file.throwIfInvalid();
  const csv = [`time,${columns}`, ...rows.map((row, second) => `${START + second * 1000},${row}`)].join('\n');
  const { alarms } = replayRules({ devices, rules }, 'log.csv', csv, {});
  const shown = alarms.map(({ time, transition, command }) =>
    `${(Date.parse(time) - START) / 1000} ${transition} ${command ?? ''}`.trim(),
  );
  expect(shown).toEqual(expected);
});
