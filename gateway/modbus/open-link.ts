import { messageOf } from '../../shared/errors.ts';
import { isSerial, type Link, type LinkEvents, type OpenLink } from '../../shared/modbus/transport.ts';
import { connectTcp } from '../platform/connect-tcp.ts';

// Every socket reads into this one buffer: bytes are consumed before the callback returns.
const INPUT = Buffer.allocUnsafeSlow(4096);
/** A device that takes one connection refuses the next until it has closed its end of this one. */
const CLOSE_WAIT_MS = 300;

async function openSocket(host: string, port: number, events: LinkEvents, signal: AbortSignal): Promise<Link> {
  let open = true;
  const callback = (length: number): boolean => {
    if (open) events.onBytes(INPUT, length);
    return true;
  };
  const socket = await connectTcp({ host, port, noDelay: true, onread: { buffer: INPUT, callback } }, signal);
  const lose = (reason: string): void => {
    socket.destroy();
    if (open) events.onLost(reason);
    open = false;
  };
  socket.on('error', (error) => lose(messageOf(error))).on('end', () => lose('the device closed the connection'));
  return {
    write: (bytes) => void socket.write(bytes),
    async close(): Promise<void> {
      open = false;
      if (socket.destroyed) return;
      // Not a reset, which a pulled cable would lose: the kernel keeps repeating our FIN, and so frees the device's slot later.
      const timer = setTimeout(() => socket.destroy(), CLOSE_WAIT_MS);
      await new Promise((resolve) => socket.end().once('close', resolve));
      clearTimeout(timer);
    },
  };
}

export const openLink: OpenLink = async (transport, events, signal) => {
  if (!isSerial(transport)) return openSocket(transport.host, transport.port, events, signal);
  const { openSerialPort } = await import('./serial-port.ts');
  return openSerialPort(transport.path, transport.settings, events);
};
