import type { Command } from 'commander';
import * as z from 'zod';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { UsageError } from '../../shared/errors.ts';
import { option } from '../../shared/process/checked-option.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { builtInProfileNames, loadProfile, type Profile } from '../../shared/profiles/profile.ts';
import { FAMILIES, type Family } from '../../shared/profiles/variables.ts';
import { SUNSPEC } from '../../shared/site/site.ts';
import { formatTable } from '../../shared/text/table.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';
import { addImportCommand } from './profiles-import.ts';

const FAMILY_TITLES: Record<Family, string> = {
  meter: 'ELECTRICITY METERS',
  inverter: 'INVERTERS AND BATTERIES',
  drive: 'DRIVES',
  flow: 'FLOW AND HEAT METERS',
  genset: 'GENSET CONTROLLERS',
  io: 'I/O MODULES',
};

const ABOUT_SUNSPEC =
  'A device that speaks SunSpec, as many inverters do, takes `profile: sunspec`. `holdfast read` then lists its points.';

/** A nameplate's "SDM-630" finds the SDM630. */
function lettersAndDigits(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

function matches({ name, family, description }: Profile, words: string[]): boolean {
  const texts = [name, description, family ? `${family} ${FAMILY_TITLES[family]}` : ''].map(lettersAndDigits);
  return words.every((word) => texts.some((text) => text.includes(lettersAndDigits(word))));
}

function summaryOf({ name, family, description, points, sources, checkedOnHardware }: Profile) {
  return {
    name,
    family,
    description,
    variables: points.map((point) => point.name),
    needs_ct_ratio: points.some((point) => point.ct),
    sources,
    checked_on_hardware: checkedOnHardware,
  };
}

function formatList(profiles: ReturnType<typeof summaryOf>[]): string {
  if (profiles.length === 0)
    return `No built-in profile matches. \`holdfast profiles import\` makes one from a register table.\n${ABOUT_SUNSPEC}`;
  const tables = FAMILIES.flatMap((family) => {
    const rows = profiles
      .filter((profile) => profile.family === family)
      .map(({ name, variables, description, needs_ct_ratio, checked_on_hardware }) => [
        name,
        variables.length,
        `${description}${needs_ct_ratio ? ' (needs ct_ratio)' : ''}${checked_on_hardware ? ' (checked on hardware)' : ''}`,
      ]);
    return rows.length > 0 ? formatTable([[FAMILY_TITLES[family], 'POINTS', 'DEVICES'], ...rows]) : [];
  });
  const advice = "Unless marked, a profile comes from documents only: compare its first reading with the device's display.";
  return [...tables, `${ABOUT_SUNSPEC}\n${advice}`].join('\n\n');
}

function list(words: string[], options: CommonOptions & { family?: Family }): void {
  const profiles = builtInProfileNames()
    .map((name) => loadProfile(name))
    .filter((profile) => (!options.family || profile.family === options.family) && matches(profile, words));
  printResult(options, profiles.map(summaryOf), formatList);
}

function show(reference: string, options: CommonOptions): void {
  if (reference === SUNSPEC) throw new UsageError(`sunspec has no file: its points are found on the device. ${ABOUT_SUNSPEC}`);
  const { name, path } = loadProfile(reference);
  const text = readUserFile(path);
  printResult(options, { name, ...(new YamlFile(path, text).valueAt([]) as object) }, () => text.trimEnd());
}

export function addCommand(program: Command): void {
  const profiles = program
    .command('profiles')
    .description('list, show and import device profiles')
    .addHelpText(
      'after',
      examples(
        'holdfast profiles',
        'holdfast profiles huawei',
        'holdfast profiles --family drive',
        'holdfast profiles show eastron-sdm630 > my-meter.yaml',
      ),
    );
  const listing = gatewayCommand(
    profiles.createCommand(),
    'list [words...]',
    'list the built-in profiles, or those that mention every word (the default)',
  )
    .addOption(option('--family <family>', 'only this kind of device', z.enum(FAMILIES)))
    .action(list);
  profiles.addCommand(listing, { isDefault: true });
  gatewayCommand(profiles, 'show <profile>', 'print a profile: a built-in name, or a file to validate').action(show);
  addImportCommand(profiles);
}
