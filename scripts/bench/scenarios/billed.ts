// What small sites cost on a SIM. They run in a network of their own, so this machine's gets no interface or address.
import { packagePath } from '../../../shared/package.ts';
import { IN_OWN_NETWORK } from '../../rigs/carrier.ts';
import type { Scope } from '../../rigs/processes.ts';
import type { Figure, Settings } from '../figure.ts';

async function measure(scope: Scope, settings: Settings, which: 'targets' | 'others'): Promise<Figure[]> {
  const program = [process.execPath, '--import', 'tsx', packagePath('scripts/bench/billed-sites.ts')];
  const [command = '', ...args] = [...IN_OWN_NETWORK, ...program, which, JSON.stringify(settings)];
  const running = scope.start(command, args, { cwd: packagePath('') });
  settings.progress(`this takes about ${settings.billedMinutes + 2} minutes`);
  // It has servers of its own to stop, which a kill would leave behind.
  scope.defer(() => running.stop('SIGINT'));
  const { status, stdout, stderr } = await running.finished;
  if (stderr) settings.progress(stderr.trim());
  if (status !== 0) throw new Error('The billed sites could not be measured. They need root, iproute2 and Mosquitto.');
  return JSON.parse(stdout);
}

export const billed = (scope: Scope, settings: Settings): Promise<Figure[]> => measure(scope, settings, 'targets');
export const billedOthers = (scope: Scope, settings: Settings): Promise<Figure[]> => measure(scope, settings, 'others');
