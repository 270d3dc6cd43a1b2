import type { LineQuirks } from './quirks.ts';
import { type Request, replyBytes, requestBytes } from './request.ts';

export const PARITIES = ['none', 'even', 'odd'] as const;
export const DIRECTIONS = ['rts', 'rts_inverted'] as const;
export const SERIAL_KINDS = ['rtu', 'ascii'] as const;
export const NETWORK_KINDS = ['tcp', 'rtu_over_tcp', 'ascii_over_tcp'] as const;

export interface LineSettings {
  baud: number;
  parity: (typeof PARITIES)[number];
  stopBits: 1 | 2;
  /** 8 when absent. */
  dataBits?: 7 | 8;
  /** Frames are text, with two characters for each byte. */
  ascii?: true;
  /** The kernel switches the RS-485 driver on with RTS, or with its inverse. */
  direction?: (typeof DIRECTIONS)[number];
}

export interface SerialTransport extends LineQuirks {
  kind: (typeof SERIAL_KINDS)[number];
  path: string;
  settings: LineSettings;
}

export interface NetworkTransport extends LineQuirks {
  kind: (typeof NETWORK_KINDS)[number];
  host: string;
  port: number;
  /** Those of the serial line behind the converter, where they are known. */
  settings: LineSettings | null;
}

export type Transport = SerialTransport | NetworkTransport;

export const DEFAULT_LINE_SETTINGS: LineSettings = { baud: 9600, parity: 'none', stopBits: 1 };
/** As the serial line specification has them. */
export const DEFAULT_ASCII_SETTINGS: LineSettings = { baud: 9600, parity: 'even', stopBits: 1, dataBits: 7, ascii: true };

export function isSerial(transport: Transport): transport is SerialTransport {
  return transport.kind === 'rtu' || transport.kind === 'ascii';
}

export function isAscii(kind: Transport['kind']): boolean {
  return kind === 'ascii' || kind === 'ascii_over_tcp';
}

/** Whether a reply names its request. Where none does, only its unit, shape and timing tell it from another. */
export function hasTransactionIds({ kind, quirks }: Transport): boolean {
  return kind === 'tcp' && quirks?.transaction_id !== 'ignore';
}

/** An open port or socket. */
export interface Link {
  write(bytes: Buffer): void;
  /** No event follows. */
  close(): Promise<void>;
}

export interface LinkEvents {
  /** The first `length` bytes are new, and valid only during the call. */
  onBytes(bytes: Buffer, length: number): void;
  onLost(reason: string): void;
}

export type OpenLink = (transport: Transport, events: LinkEvents, signal: AbortSignal) => Promise<Link>;

export function characterMs(settings: LineSettings | null): number {
  if (!settings) return 0;
  return (1000 * (1 + (settings.dataBits ?? 8) + (settings.parity === 'none' ? 0 : 1) + settings.stopBits)) / settings.baud;
}

/** The silence that ends an RTU frame: 3.5 characters, and a fixed 1.75 ms above 19200 baud. */
export function frameGapMs(settings: LineSettings | null): number {
  return settings ? Math.max(1.75, 3.5 * characterMs(settings)) : 0;
}

/** How long a frame takes that has this length on RTU. */
export function frameMs(rtuBytes: number, settings: LineSettings | null): number {
  return (settings?.ascii ? 2 * rtuBytes + 1 : rtuBytes) * characterMs(settings);
}

/** How long a request and its reply occupy the line, with their gaps but without the meter's own delay. */
export function wireTimeMs(request: Request, settings: LineSettings | null): number {
  if (!settings) return 0;
  return frameMs(requestBytes(request), settings) + frameMs(replyBytes(request), settings) + 2 * frameGapMs(settings);
}

export function describeSettings({ baud, parity, stopBits, dataBits = 8 }: LineSettings): string {
  return `${baud} ${dataBits}${parity.charAt(0).toUpperCase()}${stopBits}`;
}

/** The path, or `host:port`. */
export function addressOf(transport: Transport): string {
  if (isSerial(transport)) return transport.path;
  return `${transport.host.includes(':') ? `[${transport.host}]` : transport.host}:${transport.port}`;
}
