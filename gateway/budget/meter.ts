// Counts the uplink's IP bytes. The socket gives the payload exactly. Node cannot ask the kernel for the number of packets, so
// that follows from the sizes and times of the frames, by the rules of Linux's TCP.
import { isIP, type Socket } from 'node:net';
import { acksOf, HEADER_BYTES, payloadBytesOf, segmentsOf } from '../../shared/budget/packets.ts';
import { codeOf } from '../../shared/errors.ts';
import { frameTypeOf } from '../../shared/wire/frame.ts';
import { downTopic, upTopic } from '../../shared/wire/topics.ts';
import type { CloudConnection, OpenUplink } from '../uplink/connect.ts';

/** An `attempt` gets no connection, and `connecting` ends with the subscription. A `transfer` is remote management's. */
export type Purpose = 'attempt' | 'connecting' | 'transfer' | 'usual';
export type Spend = (bytes: number, purpose: Purpose) => void;

/** An end that is in a dialogue holds its ACK back for this long, to send it with its answer. */
const DELAYED_ACK_MS = 40;
/** Frames that follow each other this closely share their packets. */
const SAME_BURST_MS = 2;
const SYN_BYTES = 60;
const RESET_BYTES = 40;
const IPV6_EXTRA_BYTES = 20;
/** A question and its answer, without the name. */
const DNS_BYTES = 106;
/** After the two SYNs and up to the subscription or the refusal, beside those that a long certificate adds. */
const PLAIN_HANDSHAKE_PACKETS = 7;
const TLS_HANDSHAKE_PACKETS = 12;
const CLOSING_PACKETS = 2;
const NEVER_LEFT = /^(ENETUNREACH|EHOSTUNREACH|EADDRNOTAVAIL|EAI_AGAIN|ENOENT|EACCES)$/;

/** One end of the connection, as a receiver. */
class End {
  /** It answered the last data at once, so it will wait for an answer to carry its next ACK. */
  #isInDialogue = false;
  #burst = { atMs: Number.NEGATIVE_INFINITY, bytes: 0, isAnswered: true };

  get receivedAtMs(): number {
    return this.#burst.atMs;
  }

  /** Returns the packets that this adds: the data's and their ACKs. */
  receives(bytes: number, nowMs: number): number {
    const packetsOf = (total: number): number => segmentsOf(total) + acksOf(segmentsOf(total));
    const isSameBurst = !this.#burst.isAnswered && nowMs - this.#burst.atMs <= SAME_BURST_MS;
    const before = isSameBurst ? this.#burst.bytes : 0;
    if (!isSameBurst && !this.#burst.isAnswered) this.#isInDialogue = false;
    this.#burst = { atMs: nowMs, bytes: before + bytes, isAnswered: false };
    return packetsOf(before + bytes) - packetsOf(before);
  }

  /** Returns the ACKs that were counted and that this answer spares. */
  answers(isPrompt: boolean): number {
    if (this.#burst.isAnswered) return 0;
    const isSpared = isPrompt && this.#isInDialogue && segmentsOf(this.#burst.bytes) === 1;
    this.#isInDialogue = isPrompt;
    this.#burst.isAnswered = true;
    return Number(isSpared);
  }
}

class ConnectionMeter {
  socket: Socket | null = null;
  #headerBytes = HEADER_BYTES;
  /** What has been counted so far. A frame is estimated when it is published, and the socket's figure later corrects that. */
  #payloadBytes = 0;
  #socketBytes = 0;
  #fastestAnswerMs = Number.POSITIVE_INFINITY;
  readonly #gateway = new End();
  readonly #cloud = new End();

  constructor(
    private readonly spend: Spend,
    private readonly monoMs: () => number,
    private readonly isTls: boolean,
  ) {}

  attach(socket: Socket, tookMs: number): void {
    this.socket = socket;
    this.#fastestAnswerMs = tookMs;
    if (socket.remoteFamily === 'IPv6') this.#headerBytes += IPV6_EXTRA_BYTES;
    this.spend(2 * (SYN_BYTES + this.#headerBytes - HEADER_BYTES), 'connecting');
  }

  /** One that is refused has as many packets: those that close it stand in for the subscription's. */
  shookHands(): void {
    const received = this.socket?.bytesRead ?? 0;
    const usual = received === 0 ? 3 : this.isTls ? TLS_HANDSHAKE_PACKETS : PLAIN_HANDSHAKE_PACKETS;
    this.#count(0, usual + 2 * Math.max(0, segmentsOf(received) - 2), 'connecting');
  }

  closed(): void {
    this.#count(0, CLOSING_PACKETS, 'connecting');
  }

  sent(frame: Buffer, topic: string): void {
    const [nowMs, bytes] = [this.monoMs(), payloadBytesOf(frame.length, topic, this.isTls)];
    const spared = this.#gateway.answers(nowMs - this.#gateway.receivedAtMs < DELAYED_ACK_MS);
    this.#count(bytes, this.#cloud.receives(bytes, nowMs) - spared, frameTypeOf(frame) === 'call' ? 'transfer' : 'usual');
  }

  received(frame: Buffer, topic: string): void {
    const [nowMs, bytes] = [this.monoMs(), payloadBytesOf(frame.length, topic, this.isTls)];
    const tookMs = nowMs - this.#cloud.receivedAtMs;
    if (tookMs >= 0) this.#fastestAnswerMs = Math.min(this.#fastestAnswerMs, tookMs);
    // The way there and back, and as much again for its jitter.
    const spared = this.#cloud.answers(tookMs < DELAYED_ACK_MS + 2 * this.#fastestAnswerMs);
    this.#count(0, this.#gateway.receives(bytes, nowMs) - spared, frameTypeOf(frame) === 'reply' ? 'transfer' : 'usual');
  }

  #count(unwrittenBytes: number, packets: number, purpose: Purpose): void {
    const { bytesRead = 0, bytesWritten = 0 } = this.socket ?? {};
    const before = this.#payloadBytes;
    // A socket that has been destroyed may forget its counts.
    if (bytesRead + bytesWritten >= this.#socketBytes && this.socket)
      this.#payloadBytes = this.#socketBytes = bytesRead + bytesWritten;
    this.#payloadBytes += unwrittenBytes;
    this.spend(this.#payloadBytes - before + packets * this.#headerBytes, purpose);
  }
}

/** An attempt that got no connection. A SYN that has no answer is repeated after 1, 3, 7 and 15 seconds. */
function failedAttemptBytes(error: unknown, tookMs: number): number {
  if (codeOf(error) === 'ENOTFOUND') return 0;
  return SYN_BYTES * Math.floor(1 + Math.log2(1 + tookMs / 1000)) + (codeOf(error) === 'ECONNREFUSED' ? RESET_BYTES : 0);
}

/** The same connections, with their bytes told to `spend` as they pass. */
export function metered(open: OpenUplink, spend: Spend, monoMs: () => number): OpenUplink {
  return async (options): Promise<CloudConnection> => {
    const { protocol, hostname } = new URL(options.cloud.url);
    const meter = new ConnectionMeter(spend, monoMs, protocol === 'mqtts:');
    const lookupBytes = isIP(hostname.replace(/^\[|\]$/g, '')) ? 0 : DNS_BYTES + 2 * hostname.length;
    const startMs = monoMs();
    const onSocket = (socket: Socket): void => {
      meter.attach(socket, monoMs() - startMs);
      options.onSocket?.(socket);
    };
    let connection: CloudConnection;
    try {
      connection = await open({ ...options, onSocket });
    } catch (error) {
      if (meter.socket) {
        spend(lookupBytes, 'connecting');
        meter.shookHands();
      } else if (!NEVER_LEFT.test(codeOf(error))) spend(lookupBytes + failedAttemptBytes(error, monoMs() - startMs), 'attempt');
      throw error;
    }
    spend(lookupBytes, 'connecting');
    meter.shookHands();
    const [up, down] = [upTopic(options.gateway), downTopic(options.gateway)];
    return {
      ...connection,
      publish(frame): void {
        meter.sent(frame, up);
        connection.publish(frame);
      },
      onFrame: (listener) =>
        connection.onFrame((frame) => {
          meter.received(frame, down);
          listener(frame);
        }),
      closed: connection.closed.finally(() => meter.closed()),
    };
  };
}
