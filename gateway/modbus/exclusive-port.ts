// serialport takes only an advisory flock, and neither it nor Node can send the ioctl that makes the kernel refuse other
// programs. Perl can, and is part of every Debian system.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { realpath } from 'node:fs/promises';

const TIOCEXCL = 0x540c;
const TIOCNXCL = 0x540d;

/**
 * The flag outlasts our descriptor on a pty, and on any port that someone else had open before, and would lock us out too.
 * So the helper stays, and clears it when its input ends: also when we are killed.
 */
const HELPER = `
  $0 = 'holdfast: port lock';
  $SIG{$_} = 'IGNORE' for qw(HUP INT TERM PIPE);
  open(PORT, '+<&=3') && ioctl(PORT, ${TIOCEXCL}, 0) or exit 1;
  syswrite(STDOUT, "\\n");
  <STDIN>;
  ioctl(PORT, ${TIOCNXCL}, 0);`;

/** systemd kills the helper together with a crashed service, and a pty would then refuse every later start. */
async function mightStayLocked(path: string): Promise<boolean> {
  return process.env.NOTIFY_SOCKET !== undefined && (await realpath(path).catch(() => '')).startsWith('/dev/pts/');
}

/** Keeps all but root from opening the port, until the returned function is called. Without perl it does nothing. */
export async function makeExclusive(path: string, fd: number): Promise<() => Promise<void>> {
  if (process.platform !== 'linux' || (await mightStayLocked(path))) return async () => undefined;
  // As descriptor 3, because Node would make one of the first three blocking. Detached, to outlive a signal to our group.
  const helper = spawn('perl', ['-e', HELPER], {
    stdio: ['pipe', 'pipe', 'ignore', fd],
    detached: true,
    env: { PATH: process.env.PATH },
  });
  const ended = once(helper, 'exit').catch(() => undefined);
  await (helper.stdout ? Promise.race([once(helper.stdout, 'data'), ended]) : ended);
  return async () => {
    helper.stdin?.destroy();
    await ended;
  };
}
