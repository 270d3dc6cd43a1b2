import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { MAX_FRAME_BYTES } from '../../shared/wire/frame.ts';
import { type Message, UNADDRESSED } from '../../shared/wire/messages.ts';
import { isAnswering } from '../platform/db/database.ts';
import { answerFrame, type IngestParts } from './answer.ts';
import { isDatabaseFailure } from './faults.ts';
import { reportFault } from './report.ts';

export const INGEST_WORKERS = 6;
/** Frames this large are backlog. A few run at once, so that decoding, copying and syncing overlap. */
const BULK_BYTES = 16_384;
const BULK_WORKERS_PER_GATEWAY = 3;
const MAX_GATEWAY_FRAMES = 256;
const MAX_GATEWAY_BYTES = 4 * 2 ** 20;
const MAX_TOTAL_BYTES = 64 * 2 ** 20;
const DATABASE_PROBE_EVERY_MS = 500;
const DISK_FULL = '53100';
/** Once a balancer has taken the gateways away, no batch can show that there is room again. */
const OUT_OF_SPACE_FOR_MS = 30_000;

interface Line {
  gateway: string;
  frames: Buffer[];
  bytes: number;
  /** The sizes of its frames that are being answered. */
  running: number[];
}

function mayStart({ frames: [next], running }: Line): boolean {
  if (!next || running.length >= BULK_WORKERS_PER_GATEWAY) return false;
  return running.length === 0 || Math.min(next.length, ...running) >= BULK_BYTES;
}

/**
 * Starts each gateway's messages in order, and the gateways in turn. It is bounded: what does not fit is dropped,
 * which loses nothing, since only an ack releases a record from its outbox.
 */
export class IngestQueue {
  readonly #lines = new Map<string, Line>();
  /** Lines whose next frame may start, longest waiting first. */
  readonly #waiting = new Set<Line>();
  readonly #workers = new Set<Promise<void>>();
  /** Gateways left unanswered while the database was failing. */
  readonly #unanswered = new Set<string>();
  #totalBytes = 0;
  #closed = false;
  /** Runs from when the database last said that it is full, until it takes a batch. */
  #outOfSpace: NodeJS.Timeout | undefined;

  constructor(
    private readonly parts: IngestParts,
    private readonly send: (gateway: string, message: Message) => void,
  ) {}

  receive(gateway: string, payload: Buffer): void {
    if (this.#closed) return;
    const line = this.#lines.get(gateway) ?? { gateway, frames: [], bytes: 0, running: [] };
    const lineIsFull = line.frames.length >= MAX_GATEWAY_FRAMES || line.bytes + payload.length > MAX_GATEWAY_BYTES;
    if (payload.length > MAX_FRAME_BYTES || lineIsFull || this.#totalBytes + payload.length > MAX_TOTAL_BYTES) {
      this.parts.metrics.refused.inc({ reason: payload.length > MAX_FRAME_BYTES ? 'oversized' : 'queue_full' });
      return;
    }
    line.frames.push(payload);
    this.#account(line, payload.length);
    this.#lines.set(gateway, line);
    this.#schedule(line);
  }

  get isOutOfSpace(): boolean {
    return this.#outOfSpace !== undefined;
  }

  /** Takes nothing more, and resolves when all that was received has been answered. */
  async close(): Promise<void> {
    this.#closed = true;
    while (this.#workers.size > 0) await Promise.all(this.#workers);
  }

  #noteSpace(isOut: boolean): void {
    clearTimeout(this.#outOfSpace);
    this.#outOfSpace = isOut ? setTimeout(() => this.#noteSpace(false), OUT_OF_SPACE_FOR_MS).unref() : undefined;
  }

  #account(line: Line, bytes: number): void {
    line.bytes += bytes;
    this.#totalBytes += bytes;
    this.parts.metrics.queuedBytes.set(this.#totalBytes);
  }

  #schedule(changed: Line): void {
    if (mayStart(changed)) this.#waiting.add(changed);
    for (const line of this.#waiting) {
      if (this.#workers.size >= INGEST_WORKERS) return;
      this.#waiting.delete(line);
      if (mayStart(line)) this.#start(line, line.frames.shift() as Buffer);
      if (mayStart(line)) this.#waiting.add(line);
    }
  }

  #start(line: Line, payload: Buffer): void {
    this.#account(line, -payload.length);
    line.running.push(payload.length);
    const worker = this.#answer(line, payload).then(() => {
      this.#workers.delete(worker);
      line.running.splice(line.running.indexOf(payload.length), 1);
      if (line.frames.length + line.running.length === 0) this.#lines.delete(line.gateway);
      this.#schedule(line);
    });
    this.#workers.add(worker);
  }

  async #answer(line: Line, payload: Buffer): Promise<void> {
    try {
      const answer = await answerFrame(this.parts, line.gateway, payload);
      if (answer?.type === 'ack') this.#noteSpace(false);
      if (answer) this.send(line.gateway, answer);
    } catch (error) {
      if (!isDatabaseFailure(error)) return reportFault(this.parts, line.gateway, error);
      if (codeOf(error) === DISK_FULL) this.#noteSpace(true);
      this.parts.metrics.databaseErrors.inc();
      this.parts.log.error(`Not acknowledging, because the database failed: ${messageOf(error)}`, {
        kind: `database ${codeOf(error)}`.trim(),
      });
      line.frames = [];
      this.#account(line, -line.bytes);
      const isFirst = this.#unanswered.size === 0;
      this.#unanswered.add(line.gateway);
      if (isFirst) void this.#greetWhenDatabaseReturns();
    }
  }

  /** Spares gateways the rest of their backoff, and has them compare ledgers in case the database was restored. */
  async #greetWhenDatabaseReturns(): Promise<void> {
    for (let wasDown = false; !this.#closed; wasDown = true) {
      const isUp = await isAnswering(this.parts.db);
      if (isUp) {
        // After a failure with the database up, an immediate resend would only fail again, in a loop.
        if (wasDown) for (const gateway of this.#unanswered) this.send(gateway, { type: 'greet', ...UNADDRESSED });
        break;
      }
      await sleep(DATABASE_PROBE_EVERY_MS, undefined, { ref: false });
    }
    this.#unanswered.clear();
  }
}
