import { messageOf } from '../../shared/errors.ts';
import { connectTcp } from '../platform/connect-tcp.ts';
import type { Link, LinkEvents, OpenLink } from './transport.ts';

// Every socket reads into this one buffer: bytes are consumed before the callback returns.
const INPUT = Buffer.allocUnsafeSlow(4096);

async function openSocket(host: string, port: number, events: LinkEvents, signal: AbortSignal): Promise<Link> {
  const callback = (length: number): boolean => {
    events.onBytes(INPUT, length);
    return true;
  };
  const socket = await connectTcp({ host, port, noDelay: true, onread: { buffer: INPUT, callback } }, signal);
  let open = true;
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
      socket.destroy();
    },
  };
}

export const openLink: OpenLink = async (transport, events, signal) => {
  if (transport.kind !== 'rtu') return openSocket(transport.host, transport.port, events, signal);
  const { openSerialPort } = await import('./serial-port.ts');
  return openSerialPort(transport.path, transport.settings, events);
};
