// serialport opens and configures the port. We read it ourselves: its stream spins a core when the adapter vanishes,
// and it reads on the thread pool, so input that is already waiting could not be seen before a timeout is judged.

import { readSync, writeSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { SerialPort } from 'serialport';
import { codeOf, messageOf } from '../../shared/errors.ts';
import type { LineSettings, Link, LinkEvents } from '../../shared/modbus/transport.ts';
import { makeExclusive } from './exclusive-port.ts';
import { switchDirection } from './rs485.ts';

interface UnixPort {
  fd: number;
  poller: { once(event: 'readable', listener: (error: Error | null) => void): void };
  close(): Promise<void>;
}

/** serialport changes the line settings before it tries the lock, so finding out by opening would disturb the owner. */
async function refuseIfLocked(path: string): Promise<void> {
  const { dev, ino } = await stat(path);
  const device = [dev >> 8, dev & 0xff].map((part) => part.toString(16).padStart(2, '0')).join(':');
  const locks = await readFile('/proc/locks', 'utf8').catch(() => '');
  const owner = new RegExp(`FLOCK +ADVISORY +WRITE +(\\d+) +${device}:${ino} `).exec(locks)?.[1];
  if (owner) throw new Error(`it is in use by process ${owner}`);
}

function openFailure(error: unknown): Error {
  if (codeOf(error) === 'ENOENT') return new Error('no such port. Is the adapter plugged in? Look in /dev/serial/by-id.');
  if (/permission denied/i.test(messageOf(error))) return new Error("permission denied. Join the port's group, usually dialout.");
  if (/resource busy/i.test(messageOf(error)))
    return new Error('another program has it to itself. `sudo fuser PORT` shows which.');
  return new Error(messageOf(error).replace(/^Error:? /, ''));
}

async function openPort(path: string, { baud, parity, stopBits, dataBits = 8 }: LineSettings): Promise<UnixPort> {
  try {
    await refuseIfLocked(path);
    return (await SerialPort.binding.open({ path, baudRate: baud, parity, stopBits, dataBits })) as unknown as UnixPort;
  } catch (error) {
    throw openFailure(error);
  }
}

export async function openSerialPort(path: string, settings: LineSettings, events: LinkEvents): Promise<Link> {
  const port = await openPort(path, settings);
  if (settings.direction) {
    await switchDirection(port.fd, settings.direction).catch(async (error) => {
      await port.close();
      throw error;
    });
  }
  // A machine that cannot start another process must still measure.
  const share = await makeExclusive(path, port.fd).catch(() => async () => undefined);
  const input = Buffer.allocUnsafeSlow(4096);
  let closing: Promise<void> | undefined;
  let open = true;

  function close(): Promise<void> {
    open = false;
    // Closing fails when the adapter is already gone, which is the result we want.
    closing ??= share()
      .then(() => port.close())
      .catch(() => undefined);
    return closing;
  }

  function lose(reason: string): void {
    if (open) void close().then(() => events.onLost(`the port went away (${reason})`));
  }

  function onReadable(error: Error | null): void {
    let length = 0;
    try {
      if (error) throw error;
      length = open ? readSync(port.fd, input) : 0;
      if (length === 0) throw new Error('hung up');
    } catch (failure) {
      if (codeOf(failure) !== 'EAGAIN') lose(messageOf(failure));
    }
    if (open) port.poller.once('readable', onReadable);
    if (length > 0) events.onBytes(input, length);
  }

  port.poller.once('readable', onReadable);
  return {
    write(bytes): void {
      try {
        if (open && writeSync(port.fd, bytes) < bytes.length) lose('its output is stuck');
      } catch (error) {
        lose(messageOf(error));
      }
    },
    close,
  };
}
