// Most devices are read at fixed addresses. One that has to be asked where its points are brings a reader of its own.

import type { Transport } from '../../shared/modbus/transport.ts';
import type { Timers } from '../clock/timers.ts';
import type { CounterWatch } from './counter-watch.ts';
import { DeviceReader, type Readable } from './device-reader.ts';

export type Reader = Pick<DeviceReader, 'read' | 'blank' | 'requests'>;
export type CreateReader = (
  device: Readable,
  transport: Transport,
  timers: Pick<Timers, 'nowMs'>,
  counters?: (CounterWatch | null)[],
) => Reader;

export const createReader: CreateReader = (device: Readable & { createReader?: CreateReader }, ...rest) =>
  device.createReader ? device.createReader(device, ...rest) : new DeviceReader(device, ...rest);
