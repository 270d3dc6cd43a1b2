import { Argument, type Command } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { diffDocuments } from '../../shared/site/document-text.ts';
import { printable } from '../../shared/text/printable.ts';
import { adoptCloudVersion } from '../config/adopt.ts';
import { documentInForce, documentOfFile } from '../config/document-of.ts';
import { type Config, loadConfig, loadFile } from '../config/load.ts';
import { describeOrigin, originStatus, originWarnings } from '../config/origin.ts';
import { forgetCloudVersion } from '../config/saved.ts';
import { askDaemon, whenStopped } from '../platform/control-socket.ts';
import { checkedSunSpecFor } from '../sunspec/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function show(options: CommonOptions): void {
  const { origin } = loadConfig(options.config);
  const status = originStatus(origin);
  printResult(options, { ...status, ...documentInForce(origin) }, ({ text }) => printable(text.trimEnd()));
  if (options.json) return;
  console.error(`\nThe gateway runs ${describeOrigin(status)}.`);
  for (const { message, remedy } of originWarnings(origin)) console.error(`${message}. ${remedy}`);
}

function diff(options: CommonOptions): void {
  const { cloud, file } = loadConfig(options.config).origin;
  // Both without their comments, of which the cloud has none from the file.
  const text = cloud ? diffDocuments(documentOfFile(cloud.read()), documentOfFile(file.read())) : '';
  printResult(options, { version: cloud?.version ?? null, diff: text }, () =>
    cloud
      ? printable(`From version ${cloud.version}, which is in force, to the file:\n${text.trimEnd()}`)
      : 'The file is in force.',
  );
}

function adopt(config: Config): string | null {
  if (config.origin.problem) throw new UsageError(`Nothing was changed, because ${config.origin.problem}.`);
  return adoptCloudVersion(config);
}

async function use(which: 'file' | 'cloud', options: CommonOptions): Promise<void> {
  const former = which === 'cloud' ? adopt(loadConfig(options.config)) : null;
  const config = loadFile(options.config);
  await checkedSunSpecFor(config);
  const stopped = (): undefined => void forgetCloudVersion(config.dataDir);
  const refusal = await askDaemon<string | null>(config.dataDir, 'useFile').catch(whenStopped(stopped));
  if (refusal) throw new Error(`The daemon did not take the file over: ${refusal}`);
  const written = former && `The cloud's version is now in ${config.path}, and what was there is in ${former}.\n`;
  printResult(
    options,
    { file: config.path, former },
    () => `${written ?? ''}The file is in force, and edits of it take effect on a reload.`,
  );
}

export function addCommand(program: Command): void {
  const config = program
    .command('config')
    .description('show the configuration in force, and settle a conflict between the file and the cloud')
    .addHelpText('after', examples('sudo holdfast config show', 'sudo holdfast config diff', 'sudo holdfast config use cloud'));
  gatewayCommand(config, 'show', 'print the buses, devices and rules in force, and say where they came from').action(show);
  gatewayCommand(config, 'diff', "show how the file differs from the cloud's version").action(diff);
  gatewayCommand(config, 'use', 'put the file in force again')
    .addArgument(
      new Argument('<which>', "file: as it is. cloud: with the cloud's version written into it").choices(['file', 'cloud']),
    )
    .action(use);
}
