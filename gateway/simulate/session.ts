// The slaves' side of one connection or serial line: it takes bytes, and sends replies with their delays and faults.

import { EXCEPTION_FLAG, Exception, isRead } from '../../shared/modbus/request.ts';
import { frameGapMs, frameMs, type LineSettings } from '../../shared/modbus/transport.ts';
import { NEVER, type Timer, type Timers } from '../clock/timers.ts';
import { AsciiDecoder, toAsciiFrame } from '../modbus/ascii.ts';
import { hasValidCrc, sealFrame } from '../modbus/crc.ts';
import { Inbox } from '../modbus/framing.ts';
import { MBAP_BYTES } from '../modbus/mbap.ts';
import { bentFrame, bentTcpFrame, paddedRtuFrame, type SimulatedQuirks } from './quirks.ts';
import { exceptionFrame, type Fault, type SimulatedUnit } from './unit.ts';

export interface PendingReply {
  atMs: number;
  bytes: Buffer;
}

export interface SessionOptions {
  framing: 'tcp' | 'rtu' | 'ascii';
  quirks: SimulatedQuirks;
  /** With these, frames take the time they would on a serial line. */
  settings: LineSettings | null;
  /** Repeat each request, as some adapters do. */
  echo: boolean;
  /** Makes Modbus TCP a gateway to a serial line, which waits this long for a unit. */
  gatewayTimeoutMs: number | null;
  /** A serial line outlives its connections: replies that one session leaves here go to the next. */
  leftOnLine: PendingReply[];
  units: ReadonlyMap<number, SimulatedUnit>;
  timers: Timers;
  random(): number;
  send(bytes: Buffer): void;
  hangUp(): void;
}

const DEFAULT_LATE_MS = 1500;
const DEVICE_FAILURE = 4;
const MAX_WAITING_REPLIES = 1024;
const KEEP_ALIVE = Buffer.of(0xff);

export class Session {
  readonly #inbox = new Inbox();
  readonly #waiting: PendingReply[] = [];
  readonly #isSerial: boolean;
  readonly #timer: Timer;
  readonly #ascii = new AsciiDecoder();
  readonly #deafUntilMs: number;
  #hung = false;
  /** The request that a gateway is waiting on. */
  #transaction: { id: number; unit: number; functionCode: number; untilMs: number } | null = null;

  constructor(private readonly options: SessionOptions) {
    this.#timer = options.timers.create(() => this.#sendDue());
    this.#isSerial = options.framing !== 'tcp' || options.gatewayTimeoutMs !== null;
    const nowMs = options.timers.nowMs();
    const { deaf = 0, greeting } = options.quirks;
    this.#deafUntilMs = nowMs + deaf;
    if (greeting) options.send(Buffer.from(greeting));
    for (const { atMs, bytes } of this.#isSerial ? options.leftOnLine.splice(0) : []) if (atMs > nowMs) this.#sendAt(atMs, bytes);
  }

  receive(bytes: Buffer, length = bytes.length): void {
    if (this.#hung || this.options.timers.nowMs() < this.#deafUntilMs) return;
    const inbox = this.#inbox;
    const input = this.options.framing === 'ascii' ? this.#ascii.decode(bytes, length) : bytes.subarray(0, length);
    inbox.append(input, input.length);
    const used = this.options.framing === 'tcp' ? this.#takeTcpRequests() : this.#takeRtuRequests();
    inbox.drop(used);
  }

  close(): void {
    this.#hung = true;
    this.#timer.dispose();
    if (this.#isSerial) this.options.leftOnLine.push(...this.#waiting.splice(0));
  }

  #takeTcpRequests(): number {
    const { bytes, length } = this.#inbox;
    let at = 0;
    while (length - at >= MBAP_BYTES && !this.#hung) {
      const protocolAndLength = bytes.readUInt32BE(at + 2);
      if (protocolAndLength < 2 || protocolAndLength > 254) {
        this.options.hangUp();
        return length;
      }
      const end = at + MBAP_BYTES + protocolAndLength;
      if (end > length) break;
      this.#onRequest(bytes.subarray(at + MBAP_BYTES, end), bytes.readUInt16BE(at));
      at = end;
    }
    return at;
  }

  #takeRtuRequests(): number {
    const { bytes, length } = this.#inbox;
    let used = 0;
    for (let at = 0; length - at >= 8; at++) {
      const end = at + (bytes[at + 1] === 15 || bytes[at + 1] === 16 ? 9 + (bytes[at + 6] as number) : 8);
      if (end > length || !hasValidCrc(bytes, at, end)) continue;
      if (this.options.echo) this.#sendAt(0, this.#framed(Buffer.from(bytes.subarray(at, end))));
      this.#onRequest(bytes.subarray(at, end - 2), 0);
      used = end;
      at = end - 1;
    }
    return Math.max(used, length - 264);
  }

  #onRequest(request: Buffer, transactionId: number): void {
    const { units, timers, settings, framing, gatewayTimeoutMs, quirks } = this.options;
    const nowMs = timers.nowMs();
    if (framing === 'tcp' && gatewayTimeoutMs !== null) {
      const untilMs = nowMs + gatewayTimeoutMs;
      this.#transaction = { id: transactionId, unit: request[0] as number, functionCode: request[1] as number, untilMs };
      this.#setTimer();
    }
    const unit = units.get(request[0] as number);
    if (!unit) return;
    unit.requests++;
    if (unit.silent || (unit.pauseMs > 0 && nowMs < unit.repliedMs + unit.pauseMs)) return;
    const fault = unit.takeFault(request.length >= 4 ? request.readUInt16BE(2) : 0);
    let frame =
      fault?.kind === 'exception'
        ? exceptionFrame(unit.id, request[1] as number, fault.code ?? DEVICE_FAILURE)
        : unit.answer(request);
    if (fault?.kind === 'drop') return;
    if (fault?.kind === 'hang' || fault?.kind === 'disconnect') {
      // A serial line has no connection to lose, so there both only lose the reply.
      this.#hung = fault.kind === 'hang' && framing === 'tcp';
      if (fault.kind === 'disconnect') this.options.hangUp();
      return;
    }
    if (fault?.kind === 'short' && isRead(frame[1] as number) && frame.length > 7) {
      frame = Buffer.from(frame.subarray(0, -2));
      frame[2] = frame.length - 5;
      sealFrame(frame);
    }
    const lateMs = fault?.kind === 'late' ? (fault.delayMs ?? DEFAULT_LATE_MS) : 0;
    const replyMs = frameMs(frame.length, settings) + frameGapMs(settings);
    const readyMs = nowMs + frameMs(request.length + 2, settings) + unit.delayMs + lateMs;
    // On RTU a unit answers in order, so a late reply holds up its later ones.
    unit.repliedMs = (this.#isSerial ? Math.max(readyMs, unit.repliedMs) : readyMs) + replyMs;
    // A gateway bends what it passes on, and not the unit behind it.
    if (framing !== 'tcp') frame = paddedRtuFrame(bentFrame(frame, quirks), quirks);
    const bytes = this.#isSerial ? this.#framed(frame) : this.#tcpFrame(transactionId, frame);
    this.#sendAt(unit.repliedMs, fault ? this.#damaged(bytes, fault) : bytes);
    if (fault?.kind === 'duplicate') this.#sendAt(unit.repliedMs + replyMs + (fault.delayMs ?? 0), bytes);
  }

  #framed(rtuFrame: Buffer): Buffer {
    return this.options.framing === 'ascii' ? toAsciiFrame(rtuFrame) : rtuFrame;
  }

  #tcpFrame(transactionId: number, rtuFrame: Buffer): Buffer {
    return bentTcpFrame(transactionId, bentFrame(rtuFrame, this.options.quirks), this.options.quirks);
  }

  #damaged(bytes: Buffer, { kind }: Fault): Buffer {
    const below = (limit: number): number => Math.floor(this.options.random() * limit);
    if (kind === 'truncate') return bytes.subarray(0, 1 + below(bytes.length - 1));
    if (kind === 'noise') return Buffer.concat([Buffer.from(Array.from({ length: 1 + below(4) }, () => below(256))), bytes]);
    if (kind === 'corrupt') {
      // TCP's own checksum protects the data, so there the damage is a confused device's: unit, function or byte count.
      const at = this.#isSerial ? below(bytes.length) : MBAP_BYTES + below(3);
      bytes[at] = (bytes[at] as number) ^ (1 << below(8));
    }
    return bytes;
  }

  #sendAt(atMs: number, bytes: Buffer): void {
    const waiting = this.#waiting;
    if (waiting.length >= MAX_WAITING_REPLIES) return;
    waiting.splice(waiting.findLastIndex((other) => other.atMs <= atMs) + 1, 0, { atMs, bytes });
    this.#sendDue();
  }

  #sendDue(): void {
    const nowMs = this.options.timers.nowMs();
    while ((this.#waiting[0]?.atMs ?? NEVER) <= nowMs) this.#send((this.#waiting.shift() as PendingReply).bytes);
    const transaction = this.#transaction;
    if (transaction && transaction.untilMs <= nowMs)
      this.#send(exceptionFrame(transaction.unit, transaction.functionCode, Exception.targetSilent));
    this.#setTimer();
  }

  #setTimer(): void {
    this.#timer.set(Math.min(this.#waiting[0]?.atMs ?? NEVER, this.#transaction?.untilMs ?? NEVER));
  }

  /** A gateway takes the first sound frame of the right unit and function for the answer, whichever request it belongs to. */
  #send(bytes: Buffer): void {
    const transaction = this.#transaction;
    if (this.options.framing !== 'tcp' || !this.#isSerial) this.#write(bytes);
    else if (transaction && bytes.length >= 5 && hasValidCrc(bytes, 0, bytes.length)) {
      if (bytes[0] !== transaction.unit || ((bytes[1] as number) & ~EXCEPTION_FLAG) !== transaction.functionCode) return;
      this.#transaction = null;
      this.#write(this.#tcpFrame(transaction.id, bytes));
    }
  }

  #write(bytes: Buffer): void {
    this.options.send(this.options.quirks['keep-alive'] ? Buffer.concat([bytes, KEEP_ALIVE]) : bytes);
  }
}
