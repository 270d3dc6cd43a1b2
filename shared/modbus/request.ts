import { Quality } from '../records/quality.ts';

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
  /** The id that it is sent to, where `unit` is only what the reply will say. */
  sendTo?: number;
  /** Each address holds two of the registers that `count` counts. */
  wide?: true;
}

export interface Diagnosis {
  /** Such as `transaction id`, `unit id`, `byte count`, `length` or `connection`. */
  field: string;
  /** What was wrong and what to do, without a capital or a full stop. */
  message: string;
  /** The keys that accept it, as they are written in the file, or null if none does. */
  setting: Record<string, string | number> | null;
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
  /** Which field was wrong, where that is known. */
  diagnosis?: Diagnosis;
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

/**
 * The length of the reply that starts at `at` with its unit id, without a CRC, or 0 when none can start there.
 * A byte count is never 0, so a 0 in its place is the first of two bytes. Needs three bytes before `end`.
 */
export function replyBodyBytes(bytes: Buffer, at: number, end: number): number {
  const functionCode = bytes[at + 1] as number;
  if (functionCode >= 1 && functionCode <= 4) {
    const count = bytes[at + 2] as number;
    return count > 0 ? 3 + count : 4 + (at + 3 < end ? (bytes[at + 3] as number) : 0);
  }
  if (functionCode & EXCEPTION_FLAG) return 3;
  return [5, 6, 15, 16].includes(functionCode) ? 6 : 0;
}

export function hasLongCount(bytes: Buffer, at = 0): boolean {
  return bytes[at + 2] === 0 && isRead(bytes[at + 1] as number);
}

/** The frame with a byte count of one byte. Its CRC no longer fits. */
export function withPlainCount(frame: Buffer): Buffer {
  return Buffer.concat([frame.subarray(0, 2), frame.subarray(3)]);
}

/** Whether an RTU frame has the function and length of this request's answer, or is an exception to it. */
export function fits(frame: Buffer, request: Request): boolean {
  return frame[1] === request.functionCode
    ? frame.length === replyBytes(request)
    : frame[1] === (request.functionCode | EXCEPTION_FLAG);
}

/** Whether the frame is a TCP gateway's word that the unit behind it said nothing. */
export function isGatewayException(frame: Buffer): boolean {
  return (frame[1] as number) >= EXCEPTION_FLAG && (frame[2] === Exception.targetSilent || frame[2] === Exception.noGatewayPath);
}

/** Whether the unit itself spoke. A TCP gateway reports a silent unit behind it with an exception of its own. */
export function unitAnswered({ quality, exception }: Reply): boolean {
  if (quality !== Quality.exception) return quality === Quality.good;
  return exception !== Exception.noGatewayPath && exception !== Exception.targetSilent;
}
