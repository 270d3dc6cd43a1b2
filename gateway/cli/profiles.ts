import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import * as z from 'zod';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import { ORDERS } from '../modbus/registers.ts';
import { TABLES } from '../modbus/request.ts';
import { type ImportOptions, importRegisterTable } from '../profiles/import.ts';
import { builtInProfileNames, loadProfile } from '../profiles/profile.ts';
import { option } from './checked-option.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function list(options: CommonOptions): void {
  const profiles = builtInProfileNames().map((name) => {
    const { description, points, sources, checkedOnHardware } = loadProfile(name);
    const variables = points.map((point) => point.name);
    return {
      name,
      description,
      variables,
      needs_ct_ratio: points.some((point) => point.ct),
      sources,
      checked_on_hardware: checkedOnHardware,
    };
  });
  const rows = profiles.map((profile) => [
    profile.name,
    profile.variables.length,
    profile.needs_ct_ratio ? 'needed' : null,
    profile.checked_on_hardware ? 'hardware' : 'documents only',
    profile.description,
  ]);
  printResult(options, profiles, () => formatTable([['PROFILE', 'POINTS', 'CT RATIO', 'CHECKED ON', 'METER'], ...rows]));
}

function show(reference: string, options: CommonOptions): void {
  const { name, path } = loadProfile(reference);
  const text = readUserFile(path);
  printResult(options, { name, ...(new YamlFile(path, text).valueAt([]) as object) }, () => text.trimEnd());
}

function importTable(path: string, options: CommonOptions & Partial<ImportOptions> & { output?: string }): void {
  const { base, output } = options;
  if (!base) {
    throw new UsageError(
      "Say how the table numbers its first register: --base 0, --base 1, or --base modicon for 40001 and 30001. The meter's manual tells.",
    );
  }
  const imported = importRegisterTable(path, readUserFile(path), { ...options, base });
  for (const note of imported.notes) console.error(note.replace(/\p{Cc}/gu, ' '));
  try {
    if (output) writeFileSync(output, imported.yaml, { flag: 'wx' });
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? new UsageError(`${output} already exists. Remove it, or name another file.`) : error;
  }
  printResult(options, imported, ({ yaml, points }) => (output ? `Wrote ${points} points to ${output}.` : yaml.trimEnd()));
}

export function addCommand(program: Command): void {
  const profiles = program
    .command('profiles')
    .description('list, show and import meter profiles')
    .addHelpText('after', examples('holdfast profiles', 'holdfast profiles show eastron-sdm630 > my-meter.yaml'));
  const listing = gatewayCommand(profiles.createCommand(), 'list', 'list the built-in profiles (the default)').action(list);
  profiles.addCommand(listing, { isDefault: true });
  gatewayCommand(profiles, 'show <profile>', 'print a profile: a built-in name, or a file to validate').action(show);
  gatewayCommand(profiles, 'import <csv>', "make a profile from a vendor's register table")
    .addOption(option('--base <base>', 'how the table numbers its first register (required)', z.enum(['0', '1', 'modicon'])))
    .addOption(option('--table <table>', 'for rows that name no table', z.enum(TABLES)))
    .addOption(option('--order <order>', 'for rows that name no word order', z.enum(ORDERS)))
    .addOption(option('--radix <radix>', 'for addresses such as 0010 that could be either', z.enum(['10', '16'])))
    .option('-o, --output <file>', 'write the profile to a new file')
    .addHelpText(
      'after',
      examples(
        'holdfast profiles import map.csv --base modicon -o my-meter.yaml',
        'holdfast profiles import map.csv --base 0 --table input --order CDAB',
      ),
    )
    .action(importTable);
}
