import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Running } from '../../demo/resources.ts';
import { type Scope, until } from './processes.ts';

export interface SerialLine {
  /** The end for the gateway. */
  master: string;
  /** The end for the meters. */
  slave: string;
  /** Both ends vanish, like an adapter that is pulled out. */
  unplug(): Promise<void>;
  /** A new line appears under the same two names. */
  plugIn(): Promise<void>;
}

/** A serial line made of two ptys. It needs socat, and ignores baud rate and parity. */
export async function startSerialLine(scope: Scope): Promise<SerialLine> {
  const folder = scope.folder();
  const master = join(folder, 'master');
  const slave = join(folder, 'slave');
  let socat: Running;
  async function plugIn(): Promise<void> {
    socat = scope.start('socat', [`pty,raw,echo=0,link=${master}`, `pty,raw,echo=0,link=${slave}`]);
    await until('socat has made its ptys', () => existsSync(master) && existsSync(slave));
  }
  await plugIn();
  return { master, slave, plugIn, unplug: async () => void (await socat.stop()) };
}
