import type { Command } from 'commander';
import { messageOf } from '../../shared/errors.ts';
import { standardErrorLog } from '../../shared/log.ts';
import { examples } from '../../shared/process/command-line.ts';
import { stopRequested } from '../../shared/process/signals.ts';
import type { Config } from '../config/load.ts';
import { isSupervised, restartRequested } from '../platform/restart.ts';
import { saveLogAtExit } from '../platform/saved-log.ts';
import type { SunSpec } from '../sunspec/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface Loaded {
  config: Config;
  sunspec: SunSpec | null;
}

async function run({ config: path }: CommonOptions): Promise<void> {
  const stopping = stopRequested();
  // Until the daemon is up, SIGHUP must not have its default effect of ending the process.
  let reloads: Promise<unknown> = Promise.resolve();
  let reload = async (): Promise<void> => {};
  process.on('SIGHUP', () => {
    reloads = reloads.then(() => reload());
  });
  const { saveMemoryUntilBusy, collectGarbage } = await import('../platform/memory.ts');
  saveMemoryUntilBusy();
  const { loadConfig } = await import('../config/load.ts');
  const load = async (): Promise<Loaded> => {
    const config = loadConfig(path);
    return { config, sunspec: await (await import('../sunspec/load.ts')).checkedSunSpecFor(config) };
  };
  let loaded = await load();
  collectGarbage();
  const [{ Daemon }, { feedWatchdog, notifySystemd }] = await Promise.all([
    import('../daemon.ts'),
    import('../platform/systemd.ts'),
  ]);
  const log = standardErrorLog();
  // Readings are for the service's user and group alone.
  process.umask(process.umask(0o027) | 0o027);
  let daemon = new Daemon(loaded.config, log, undefined, loaded.sunspec);
  saveLogAtExit(log, () => loaded.config.dataDir);
  feedWatchdog(() => daemon.isProgressing());
  for (;;) {
    const { config } = loaded;
    const restarting = restartRequested();
    reload = () => daemon.reload(() => loadConfig(path)).then(collectGarbage);
    await daemon.listen();
    collectGarbage();
    log.info(`Gateway ${config.id} is polling ${config.devices.length} devices, in epoch ${daemon.status().epoch}`);
    notifySystemd('READY=1');

    const isRestart = await Promise.race([stopping.then(() => false), restarting.then(() => true)]);
    reload = async () => {};
    await reloads;
    await daemon.stop();
    log.info(isRestart ? 'Stopped, to start again' : 'Stopped');
    if (!isRestart || isSupervised()) return;
    loaded = await load().catch((error) => {
      log.error(`Starting with the configuration of the last start. ${messageOf(error)}`);
      return loaded;
    });
    daemon = new Daemon(loaded.config, log, undefined, loaded.sunspec);
  }
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'run', 'run the daemon: SIGHUP reloads, SIGTERM commits and exits')
    .addHelpText('after', examples('holdfast run --config gateway.yaml'))
    .action(run);
}
