// Why a request failed: which field of what came back was wrong, and which setting accepts it. It only explains; the framing
// has already decided.

import { isWithin, MAX_PADDING, quirkKeys } from '../../shared/modbus/quirks.ts';
import {
  type Diagnosis,
  EXCEPTION_FLAG,
  hasLongCount,
  isRead,
  type Request,
  replyBodyBytes,
  replyBytes,
} from '../../shared/modbus/request.ts';
import { isAscii, isSerial, type Transport } from '../../shared/modbus/transport.ts';
import { AsciiDecoder } from './ascii.ts';
import { hasValidCrc } from './crc.ts';
import { Inbox } from './framing.ts';
import { bytesBeforeHeader, isStrayTrailer, MBAP_BYTES, mayBeHeader, REQUEST_LENGTH } from './mbap.ts';

const MAX_HEARD_BYTES = 700;
const MAX_UNANSWERED = 16;
const LATE_WITHIN_MS = 10_000;
const OTHER_CLIENT = 'another client may hold its only connection';

/** What to check when a unit says nothing. */
export function silenceAdvice(transport: Transport): string {
  if (isSerial(transport)) {
    const isOnBoard = /^\/dev\/(serial\d|tty(?!USB|ACM)[A-Za-z]+\d)/.test(transport.path) && !transport.settings.direction;
    const direction =
      " A board's own RS-485 port may need `direction: rts`, with which the kernel switches it between sending and receiving.";
    return `Check its power, its unit id, baud rate and parity, and that A and B are not swapped.${isOnBoard ? direction : ''}`;
  }
  if (transport.kind !== 'tcp')
    return `Check its power and unit id, and the converter's baud rate, parity and mode. Also, ${OTHER_CLIENT}.`;
  return 'Check its unit id (often 1, 0 or 255), and that Modbus TCP is turned on in it. A converter that passes frames unchanged needs `rtu_over_tcp`.';
}

export function otherClientAdvice(what: string): string {
  return `${what}; if the device is up, ${OTHER_CLIENT}`;
}

/** For a connection that was closed, or kept silent, before its first reply. */
export function newLinkDiagnosis(what: string, { quirks }: Transport): Diagnosis {
  const delay = quirks?.connect_delay ? 'a longer `connect_delay`' : 'a rest after connecting, such as `connect_delay: 5s`';
  const message = `${what}, and nothing has answered on this connection; ${OTHER_CLIENT}, or it may need ${delay}`;
  return { field: 'connection', message, setting: null };
}

function wrong(field: string, what: string, setting: Diagnosis['setting'] = null): Diagnosis {
  return { field, message: `the reply's ${field} ${what}`, setting };
}

/** One diagnosis for all that is wrong with a reply, named after its first fault. */
function combined(faults: Diagnosis[]): Diagnosis | null {
  const [first] = faults;
  if (!first) return null;
  const setting = Object.assign({}, ...faults.map((fault) => fault.setting));
  const keys = Object.entries(setting).map(([key, value]) => `\`${key}: ${value}\``);
  const what = faults.map(({ message }) => message).join(', and ');
  if (keys.length === 0) return { field: first.field, message: what, setting: null };
  return { field: first.field, message: `${what}; to accept that, set ${keys.join(' and ')}`, setting };
}

/** A reply as it came, from its unit id on. */
interface Heard {
  body: Buffer;
  /** On RTU and ASCII, the bytes between its data and its checksum. */
  padBytes?: number;
  /** On Modbus TCP. */
  header?: { id: number; length: number; bodyBytes: number; trailer: Buffer };
}

function dataBytesOf(body: Buffer): number {
  return body[hasLongCount(body) ? 3 : 2] as number;
}

function byteCountFaults({ body }: Heard, request: Request): Diagnosis[] {
  const [given, expected] = [dataBytesOf(body), replyBytes(request) - 5];
  if (!isRead(body[1] as number) || given === expected) return [];
  const what = `is ${given}, not ${expected}`;
  if (request.functionCode < 3) return [wrong('byte count', what)];
  if (request.wide && 2 * given === expected)
    return [wrong('byte count', `${what}: take address ${request.address} out of \`wide_registers\``)];
  if (request.wide || given !== 2 * expected) return [wrong('byte count', what)];
  const isEnron = isWithin(quirkKeys.wide_registers.parse('enron') ?? [], request.address);
  return [wrong('byte count', `${what}, as with four bytes for each address`, { wide_registers: isEnron ? 'enron' : 'all' })];
}

function lengthFaults({ body, header, padBytes }: Heard, padding: number): Diagnosis[] {
  if (padBytes && padBytes !== padding) {
    const what = `is ${body.length + padBytes} bytes before its checksum, not ${body.length}, as with padding behind its data`;
    return [wrong('length', what, { padding: padBytes })];
  }
  if (!header) return [];
  const { length, bodyBytes, trailer } = header;
  if (body.length < bodyBytes) return [wrong('length', `is only ${body.length} bytes after its header, of ${bodyBytes}`)];
  const extra = length - bodyBytes;
  if (extra > Math.max(1, padding) && length !== REQUEST_LENGTH)
    return [
      wrong('length', `is ${length}, not ${bodyBytes}`, quirkKeys.padding.safeParse(extra).success ? { padding: extra } : null),
    ];
  if (padding === 0 && isStrayTrailer(trailer, length, bodyBytes))
    return [
      wrong('length', `leaves out a byte (${trailer.toString('hex').toUpperCase()}) that follows its data`, { padding: 1 }),
    ];
  return [];
}

function* tcpReplies(bytes: Buffer): Generator<Heard> {
  for (let at = 0; at + MBAP_BYTES + 2 <= bytes.length; at++) {
    const start = at + MBAP_BYTES;
    const bodyBytes = mayBeHeader(bytes, at, bytes.length) && replyBodyBytes(bytes, start, bytes.length);
    if (bodyBytes === false || bodyBytes === 0) continue;
    const end = Math.min(bytes.length, start + (bodyBytes || 3));
    const trailer = bytes.subarray(end, end + bytesBeforeHeader(bytes, end, bytes.length));
    yield {
      body: bytes.subarray(start, end),
      header: { id: bytes.readUInt16BE(at), length: bytes[at + 5] as number, bodyBytes, trailer },
    };
    at = end - 1;
  }
}

function* rtuReplies(bytes: Buffer): Generator<Heard> {
  for (let at = 0; at + 5 <= bytes.length; at++) {
    const end = at + replyBodyBytes(bytes, at, bytes.length);
    const lastCrcAt = end === at ? -1 : Math.min(end + MAX_PADDING, bytes.length - 2);
    let crcAt = end;
    while (crcAt <= lastCrcAt && !hasValidCrc(bytes, at, crcAt + 2)) crcAt++;
    if (crcAt > lastCrcAt) continue;
    yield { body: bytes.subarray(at, end), padBytes: crcAt - end };
    at = crcAt + 1;
  }
}

/** Keeps what a line hears while a request has no answer. */
export class Diagnoser {
  /** The first explanation for the current request. */
  found: Diagnosis | null = null;
  readonly #heard = new Inbox();
  /** Requests that nothing came back for. Their replies may come late, and then have nothing wrong with them. */
  #unanswered: { request: Request; id: number; atMs: number }[] = [];

  begin(): void {
    this.#heard.length = 0;
  }

  hear(bytes: Buffer, length: number): void {
    if (this.#heard.length + length <= MAX_HEARD_BYTES) this.#heard.append(bytes, length);
  }

  /** `sent` got no answer. With `checksIds` false, another transaction id is no fault of the device. */
  examine(transport: Transport, request: Request, sent: Buffer, checksIds: boolean, nowMs: number): void {
    let heard: Buffer = this.#heard.bytes.subarray(0, this.#heard.length);
    const isTcp = transport.kind === 'tcp';
    if (!isTcp && heard.includes(sent)) heard = heard.subarray(heard.indexOf(sent) + sent.length);
    if (isAscii(transport.kind)) heard = new AsciiDecoder().decode(heard);
    const id = isTcp ? sent.readUInt16BE() : 0;
    const isOwn = ({ body }: Heard): boolean => ((body[1] as number) & ~EXCEPTION_FLAG) === request.functionCode;
    const replies = [...(isTcp ? tcpReplies : rtuReplies)(heard)].filter((reply) => !this.#isLate(reply, id, nowMs));
    const isNumbered = isTcp && transport.quirks?.transaction_id !== 'ignore';
    const reply = replies.findLast((reply) => isOwn(reply) && (!isNumbered || checksIds || reply.header?.id === id));
    if (!reply) {
      this.#unanswered = [...this.#unanswered.slice(1 - MAX_UNANSWERED), { request, id, atMs: nowMs }];
      if (replies.length === 0) this.found ??= this.#foreignFrame(transport, request, heard, id, isOwn);
      return;
    }
    const [unit, returnedId = id] = [reply.body[0] as number, reply.header?.id];
    const isOtherUnit = unit !== request.unit && !(isNumbered && (unit === 0 || unit === 255));
    this.found ??= combined([
      ...(isNumbered && returnedId !== id
        ? [wrong('transaction id', `is ${returnedId}, not ${id}`, { transaction_id: 'ignore' })]
        : []),
      ...(isOtherUnit ? [wrong('unit id', `is ${unit}, not ${request.unit}`, { reply_unit: unit })] : []),
      ...(reply.body.length > 2 ? byteCountFaults(reply, request) : []),
      ...lengthFaults(reply, transport.quirks?.padding ?? 0),
    ]);
  }

  #isLate({ body, header }: Heard, sentId: number, nowMs: number): boolean {
    const index = this.#unanswered.findIndex(({ request, id, atMs }) => {
      if (nowMs - atMs > LATE_WITHIN_MS || body[0] !== request.unit) return false;
      // A gateway may hand a late reply on under the current id.
      if (header && header.id !== sentId) return header.id === id;
      return body[1] === request.functionCode && dataBytesOf(body) === replyBytes(request) - 5;
    });
    return index >= 0 && this.#unanswered.splice(index, 1).length > 0;
  }

  /** Nothing that came has this bus's framing. */
  #foreignFrame(
    { kind }: Transport,
    request: Request,
    heard: Buffer,
    id: number,
    isOwn: (reply: Heard) => boolean,
  ): Diagnosis | null {
    if (kind === 'rtu_over_tcp' && [...tcpReplies(heard)].some(isOwn))
      return wrong('framing', 'is Modbus TCP; name the bus with `tcp` in place of `rtu_over_tcp`');
    if (kind !== 'tcp') return null;
    if ([...rtuReplies(heard)].some(isOwn)) return wrong('framing', 'is RTU; name the bus with `rtu_over_tcp` in place of `tcp`');
    if (heard.length < MBAP_BYTES + 2 || heard.readUInt16BE() !== id) return null;
    if (heard.readUInt16BE(2) !== 0) return wrong('protocol id', `is ${heard.readUInt16BE(2)}, not 0`);
    if (!mayBeHeader(heard, 0, heard.length)) return wrong('length', `is ${heard.readUInt16BE(4)}`);
    return isOwn({ body: heard.subarray(MBAP_BYTES) }) ? null : wrong('function', `is ${heard[7]}, not ${request.functionCode}`);
  }
}
