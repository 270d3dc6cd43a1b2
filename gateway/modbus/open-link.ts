import { once } from 'node:events';
import { connect } from 'node:net';
import { messageOf } from '../../shared/errors.ts';
import type { Link, LinkEvents, OpenLink } from './transport.ts';

// Every socket reads into this one buffer: bytes are consumed before the callback returns.
const INPUT = Buffer.allocUnsafeSlow(4096);

async function openSocket(host: string, port: number, events: LinkEvents, signal: AbortSignal): Promise<Link> {
  const callback = (length: number): boolean => {
    events.onBytes(INPUT, length);
    return true;
  };
  const socket = connect({ host, port, noDelay: true, onread: { buffer: INPUT, callback } });
  let open = false;
  const lose = (reason: string): void => {
    socket.destroy();
    if (open) events.onLost(reason);
    open = false;
  };
  socket.on('error', (error) => lose(messageOf(error))).on('end', () => lose('the device closed the connection'));
  try {
    await once(socket, 'connect', { signal });
  } catch (error) {
    socket.destroy();
    throw error;
  }
  open = true;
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
