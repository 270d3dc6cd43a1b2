// The daemon's service, as the update unit sees it.
import { execFileSync } from 'node:child_process';

export interface Service {
  /** Returns at once. It leaves a service that someone has stopped as it is: they may be working on the pump. */
  restart(): void;
  /** `restarts` counts those after a crash, and may begin again from 0. */
  state(): { hasFailed: boolean; restarts: number };
}

const systemctl = (...args: string[]): string => execFileSync('systemctl', [...args, 'holdfast.service'], { encoding: 'utf8' });
const property = (name: string): string => systemctl('show', '--value', `--property=${name}`).trim();

export const systemdService: Service = {
  restart(): void {
    if (property('ActiveState') !== 'inactive') systemctl('restart', '--no-block');
  },
  state: () => ({ hasFailed: property('ActiveState') === 'failed', restarts: Number(property('NRestarts')) }),
};
