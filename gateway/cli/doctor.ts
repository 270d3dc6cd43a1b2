import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { bundleName, describeBundle } from '../../shared/diagnosis/bundle.ts';
import { DESCRIPTIONS } from '../../shared/diagnosis/options.ts';
import { messageOf, UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { type Config, loadConfig } from '../config/load.ts';
import { packBundle, readJournal } from '../doctor/bundle.ts';
import { examine } from '../doctor/examine.ts';
import { type Finding, formatFindings, isHealthy, problem } from '../doctor/finding.ts';
import { fetchStatus } from '../status/fetch.ts';
import type { Status } from '../status/status.ts';
import { checkedSunSpecFor } from '../sunspec/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

async function doctor(options: CommonOptions & { bundle?: string | true }): Promise<void> {
  let config: Config | null = null;
  let status: Status | null = null;
  let findings: Finding[];
  try {
    const declared = loadConfig(options.config);
    const sunspec = await checkedSunSpecFor(declared);
    config = declared;
    status = await fetchStatus(options.config);
    findings = await examine(sunspec?.withSavedPoints(config) ?? config, status);
    process.exitCode = isHealthy(findings) ? 0 : 1;
  } catch (error) {
    findings = [
      problem(config ? 'examination' : 'configuration', messageOf(error), 'Mend this, and run `holdfast doctor` again.'),
    ];
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
  const bundle = options.bundle === true ? bundleName('holdfast-support', new Date()) : (options.bundle ?? null);
  if (bundle) writeFileSync(bundle, await packBundle({ findings, config, status, journal: readJournal() }), { flag: 'wx' });
  printResult(
    options,
    { healthy: process.exitCode === 0, findings, bundle },
    () => formatFindings(findings) + (bundle ? `\n\n${describeBundle(bundle)}` : ''),
  );
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'doctor', DESCRIPTIONS.doctor)
    .option('--bundle [file]', 'also write a support archive, with no secrets in it')
    .addHelpText('after', examples('sudo holdfast doctor', 'sudo holdfast doctor --bundle'))
    .action(doctor);
}
