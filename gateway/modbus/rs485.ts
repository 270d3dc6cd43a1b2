// A board's own UART drives its RS-485 transceiver with RTS. Only the kernel can switch that in time for the reply, and Node
// cannot send the ioctl that asks it to. Perl can, as for the port's lock.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { DIRECTIONS } from '../../shared/modbus/transport.ts';

const TIOCGRS485 = 0x542e;
const TIOCSRS485 = 0x542f;
/** The flags of `struct serial_rs485`, in linux/serial.h. */
const ENABLED = 1;
const RTS_LEVEL = { rts: 2, rts_inverted: 4 };

/** Keeps the board's own delays and other flags. The kernel writes back what its driver made of the request. */
const HELPER = `
  my ($flags, $state) = (shift() + 0, "\\0" x 32);
  open(PORT, '+<&=3') && ioctl(PORT, ${TIOCGRS485}, $state) or exit 1;
  substr($state, 0, 4) = pack('L', unpack('L', $state) & ~${RTS_LEVEL.rts | RTS_LEVEL.rts_inverted} | $flags);
  ioctl(PORT, ${TIOCSRS485}, $state) && (unpack('L', $state) & $flags) == $flags or exit 1;`;

export async function switchDirection(fd: number, direction: (typeof DIRECTIONS)[number]): Promise<void> {
  const helper = spawn('perl', ['-e', HELPER, String(ENABLED | RTS_LEVEL[direction])], {
    stdio: ['ignore', 'ignore', 'ignore', fd],
    env: { PATH: process.env.PATH },
  });
  const [status] = await once(helper, 'exit').catch(() => {
    throw new Error('`direction` needs perl. Install it.');
  });
  if (status !== 0)
    throw new Error(
      `its driver has no RS-485 mode for \`direction: ${direction}\`. A USB adapter switches by itself: remove the key.`,
    );
}
