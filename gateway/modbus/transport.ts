import { type Request, replyBytes, requestBytes } from './request.ts';

export const PARITIES = ['none', 'even', 'odd'] as const;

export interface LineSettings {
  baud: number;
  parity: (typeof PARITIES)[number];
  stopBits: 1 | 2;
}

export type Transport =
  | { kind: 'rtu'; path: string; settings: LineSettings }
  /** `settings` describe the serial line behind the converter, where they are known. */
  | { kind: 'tcp' | 'rtu_over_tcp'; host: string; port: number; settings: LineSettings | null };

export const DEFAULT_LINE_SETTINGS: LineSettings = { baud: 9600, parity: 'none', stopBits: 1 };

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
  return (1000 * (1 + 8 + (settings.parity === 'none' ? 0 : 1) + settings.stopBits)) / settings.baud;
}

/** The silence that ends an RTU frame: 3.5 characters, and a fixed 1.75 ms above 19200 baud. */
export function frameGapMs(settings: LineSettings | null): number {
  return settings ? Math.max(1.75, 3.5 * characterMs(settings)) : 0;
}

/** How long a request and its reply occupy the line, with their gaps but without the meter's own delay. */
export function wireTimeMs(request: Request, settings: LineSettings | null): number {
  return (requestBytes(request) + replyBytes(request)) * characterMs(settings) + 2 * frameGapMs(settings);
}

export function describeSettings({ baud, parity, stopBits }: LineSettings): string {
  return `${baud} 8${parity.charAt(0).toUpperCase()}${stopBits}`;
}

/** The path, or `host:port`. */
export function addressOf(transport: Transport): string {
  if (transport.kind === 'rtu') return transport.path;
  return `${transport.host.includes(':') ? `[${transport.host}]` : transport.host}:${transport.port}`;
}
