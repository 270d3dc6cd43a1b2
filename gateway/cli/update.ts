import type { Command } from 'commander';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserBytes } from '../../shared/process/user-file.ts';
import { formatTable } from '../../shared/text/table.ts';
import { systemTimers } from '../clock/timers.ts';
import { distrustKey, trustedKeys, trustKey } from '../credentials/release-keys.ts';
import { type Install, isOnTrial, thisInstall } from '../platform/install.ts';
import { readBuild, readNote } from '../remote/update/handover.ts';
import { applyUpdate } from '../remote/update/unit/apply.ts';
import { systemdService } from '../remote/update/unit/service.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

const STANDARD_INPUT = 0;

function withInstall<Result>(work: (install: Install) => Result): Result {
  const install = thisInstall();
  if (!install) throw new UsageError('Only a gateway that was installed from the .deb takes updates over its uplink.');
  try {
    return work(install);
  } catch (error) {
    throw codeOf(error) === 'EACCES' ? new Error('No permission for that. Use sudo.') : error;
  }
}

function status(options: CommonOptions): void {
  const result = withInstall((install) => ({
    ...readBuild(install.program),
    on_trial: isOnTrial(install),
    package_version: readBuild(install.packaged).version,
    keys: trustedKeys(install).map(({ fingerprint }) => fingerprint),
    last_update: readNote(install, 'outcomes')?.[0] ?? null,
  }));
  printResult(options, result, ({ version, architecture, on_trial, package_version, keys, last_update: last }) =>
    formatTable([
      ['Release', `${version} for ${architecture}${on_trial ? ', on trial' : ''}`],
      ['Package', package_version],
      ['Trusted keys', keys.join(', ') || 'none, so every update is refused'],
      ['Last update', last ? [`${last.version ?? 'A release'} ${last.state}`, last.detail].filter(Boolean).join(': ') : 'none'],
    ]),
  );
}

function trust(path: string, options: CommonOptions): void {
  const given = readUserBytes(path, path === '-' ? STANDARD_INPUT : path);
  const fingerprint = withInstall((install) => trustKey(install, given));
  printResult(options, { fingerprint }, () => `Trusting the key ${fingerprint}. Updates also need "remote: { update: true }".`);
}

function distrust(fingerprint: string, options: CommonOptions): void {
  withInstall((install) => distrustKey(install, fingerprint));
  printResult(options, { fingerprint, removed: true }, () => `No longer trusting the key ${fingerprint}.`);
}

async function apply(): Promise<void> {
  const install = thisInstall();
  // systemd sees to it that there is only one at a time.
  if (!install || !process.env.INVOCATION_ID) throw new UsageError('This is for holdfast-update.service to run.');
  for await (const step of applyUpdate({ install, service: systemdService, timers: systemTimers() })) console.log(step);
}

export function addCommand(program: Command): void {
  const update = program
    .command('update')
    .description('choose whose releases this gateway takes over its uplink')
    .addHelpText('after', examples('sudo holdfast update trust release-key.pub', 'sudo holdfast update status'));
  gatewayCommand(update, 'status', 'show the release in use, the trusted keys and how the last update ended').action(status);
  gatewayCommand(update, 'trust', 'take releases that are signed with this key')
    .argument('<file>', 'an Ed25519 public key in PEM, or - to read it from standard input')
    .action(trust);
  gatewayCommand(update, 'distrust', 'stop taking them').argument('<fingerprint>', 'as `status` shows it').action(distrust);
  update.command('apply', { hidden: true }).action(apply);
}
