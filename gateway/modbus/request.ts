import { Quality } from '../../shared/records/quality.ts';

export const TABLES = ['holding', 'input', 'coil', 'discrete'] as const;
export type Table = (typeof TABLES)[number];

export const READ_FUNCTION: Record<Table, number> = { coil: 1, discrete: 2, holding: 3, input: 4 };
export const MAX_READ_REGISTERS = 125;
export const MAX_READ_BITS = 2000;
export const EXCEPTION_FLAG = 0x80;

export const Exception = { illegalFunction: 1, illegalAddress: 2, illegalValue: 3, noGatewayPath: 10, targetSilent: 11 } as const;

export interface Request {
  unit: number;
  /** 1 to 6, 15 or 16. */
  functionCode: number;
  address: number;
  /** Registers or bits. */
  count: number;
  /** What a write carries: two bytes for each register, or 0 or 1 in a byte for each coil. */
  payload?: Buffer;
}

export interface Reply {
  /** `good`, `exception`, `timeout`, `bad_reply` or `disconnected`. */
  quality: number;
  /** The registers or packed bits of a good read. Valid only until the callback that was given it returns. */
  data: Buffer;
  /** The exception code, or 0. */
  exception: number;
  /** False when the request certainly never reached the wire. */
  sent: boolean;
  detail: string;
}

export const NO_DATA = Buffer.alloc(0);

export function failure(quality: number, detail: string, sent: boolean): Reply {
  return { quality, data: NO_DATA, exception: 0, sent, detail };
}

export function holdsBits(table: Table): boolean {
  return table === 'coil' || table === 'discrete';
}

export function readRequest(unit: number, table: Table, address: number, count: number): Request {
  return { unit, functionCode: READ_FUNCTION[table], address, count };
}

export function isRead(functionCode: number): boolean {
  return functionCode >= 1 && functionCode <= 4;
}

/** The length of the RTU frame that asks this. */
export function requestBytes({ functionCode, count }: Request): number {
  if (functionCode <= 6) return 8;
  return 9 + (functionCode === 15 ? Math.ceil(count / 8) : 2 * count);
}

/** The length of the RTU frame that answers this without an exception. */
export function replyBytes({ functionCode, count }: Request): number {
  if (!isRead(functionCode)) return 8;
  return 5 + (functionCode <= 2 ? Math.ceil(count / 8) : 2 * count);
}

/** Whether the unit itself spoke. A TCP gateway reports a silent unit behind it with an exception of its own. */
export function unitAnswered({ quality, exception }: Reply): boolean {
  if (quality !== Quality.exception) return quality === Quality.good;
  return exception !== Exception.noGatewayPath && exception !== Exception.targetSilent;
}
