// Sends what one request prints to the cloud: in small pieces, one at a time, and behind readings and alarms.
import type { Additions } from '../../../shared/diagnosis/proposal.ts';
import type { Progress, Terminal } from '../../../shared/diagnosis/terminal.ts';
import { messageOf } from '../../../shared/errors.ts';
import { formatSize } from '../../../shared/text/units.ts';
import {
  MAX_OUTPUT_CHARACTERS,
  type Part,
  REPORT_AT_LEAST_EVERY_MS,
  REPORT_TOPIC,
  type Report,
  type ReportReply,
  reportReplySchema,
} from '../../../shared/wire/diagnosis.ts';
import { sleep } from '../../clock/timers.ts';
import type { RemoteHost } from '../host.ts';

export type ReporterHost = Pick<RemoteHost, 'calls' | 'allowance' | 'timers' | 'log' | 'stopping'>;

/** The reason of a stop that the user asked for, and so needs no explaining. */
const CANCELLED = new Error('it was cancelled');

/** An alarm may queue behind one piece, so a piece takes this long on the link at most. */
const PIECE_SECONDS = 0.2;
const [MIN_PIECE_BYTES, USUAL_PIECE_BYTES, MAX_PIECE_BYTES] = [256, 1024, 8192];
/** What a character costs once its frame is deflated: at most about this much. */
const BYTES_PER_CHARACTER = { stdout: 0.4, stderr: 0.4, file: 0.8 };
const MAX_PARTS_PER_PIECE = 100;
const FIRST_REPORT_MS = 500;
const OUTPUT_EVERY_MS = 2000;
const PROGRESS_EVERY_MS = 5000;
/** A gateway that never catches up is just the kind that needs a diagnosis, so a piece gives way only for this long. */
const GIVE_WAY_MS = 1000;
/** The cloud has given the request up by then. */
const UNANSWERED_MS = 4 * REPORT_AT_LEAST_EVERY_MS;
/** Output up to this size is always sent, so that a site whose budget is spent can still say so. */
const FREE_BYTES = 4096;
/** After a cancel, more than this is not worth its data. */
const WORTH_FINISHING_BYTES = 16_384;
const ROOM_FOR_LAST_WORDS = 1000;

const bytesOf = (parts: Part[]): number =>
  parts.reduce((sum, { stream, text }) => sum + text.length * BYTES_PER_CHARACTER[stream], 0);

export class Reporter implements Terminal {
  additions: Additions | undefined;
  #waiting: Part[] = [];
  #partsSent = 0;
  #characters = 0;
  #bytes = 0;
  #progress: Progress | undefined;
  #exitStatus: number | undefined;
  #isCutShort = false;
  #isAskedToReport = false;
  #wake = new AbortController();
  readonly #sending: Promise<boolean>;

  constructor(
    private readonly host: ReporterHost,
    private readonly id: number,
    private readonly stop: AbortController,
    private readonly withoutSecrets: (text: string) => string,
  ) {
    this.#sending = this.#sendAll().catch((error) => {
      if (!host.stopping.aborted) host.log.warn(`Gave up a request from the cloud: ${messageOf(error)}`);
      stop.abort(CANCELLED);
      return false;
    });
  }

  get hasEnded(): boolean {
    return this.#exitStatus !== undefined;
  }

  readonly print = (text: string): void => this.#add({ stream: 'stdout', text: `${this.withoutSecrets(text)}\n` });
  readonly note = (text: string): void => this.#add({ stream: 'stderr', text: `${this.withoutSecrets(text)}\n` });

  readonly progress = (progress: Progress): void => {
    this.#progress = progress;
  };

  attach(file: Buffer): void {
    this.#add({ stream: 'file', text: file.toString('base64') });
  }

  reportNow(): void {
    this.#isAskedToReport = true;
    this.#wake.abort();
  }

  /** True when the cloud has all of it, and has not cancelled the request. */
  end(exitStatus: number): Promise<boolean> {
    const { aborted, reason } = this.stop.signal;
    const wasStopped = aborted && reason !== CANCELLED;
    if (wasStopped) this.#waiting.push({ stream: 'stderr', text: `Stopped: ${messageOf(reason)}.\n` });
    this.#exitStatus = wasStopped || this.#isCutShort ? 1 : exitStatus;
    this.reportNow();
    return this.#sending;
  }

  /** A part is taken whole or not at all, so that half a result never passes for all of it. */
  #add(part: Part): void {
    const bytes = bytesOf([part]);
    const isTooLong = this.#characters + part.text.length > MAX_OUTPUT_CHARACTERS - ROOM_FOR_LAST_WORDS;
    const refusal = isTooLong
      ? `its output would be over ${formatSize(MAX_OUTPUT_CHARACTERS)}`
      : this.#bytes + bytes > FREE_BYTES && this.host.allowance.refusalOf(bytesOf(this.#waiting) + bytes)?.replace(/\.$/, '');
    if (refusal) {
      this.#isCutShort = true;
      this.stop.abort(new Error(refusal));
      return;
    }
    this.#characters += part.text.length;
    this.#bytes += bytes;
    const last = this.#waiting.at(-1);
    if (last?.stream === part.stream) last.text += part.text;
    else this.#waiting.push(part);
  }

  #nextPiece(): Part[] {
    const rate = this.host.calls.link?.bytesPerSecond();
    let room = rate ? Math.min(MAX_PIECE_BYTES, Math.max(MIN_PIECE_BYTES, rate * PIECE_SECONDS)) : USUAL_PIECE_BYTES;
    const piece: Part[] = [];
    for (let first = this.#waiting[0]; first && room > 0 && piece.length < MAX_PARTS_PER_PIECE; first = this.#waiting[0]) {
      let length = Math.ceil(room / BYTES_PER_CHARACTER[first.stream]);
      // Not between the halves of a surrogate pair.
      if ((first.text.codePointAt(length - 1) ?? 0) > 0xffff) length++;
      const part = { stream: first.stream, text: first.text.slice(0, length) };
      first.text = first.text.slice(length);
      if (first.text === '') this.#waiting.shift();
      room -= bytesOf([part]);
      piece.push(part);
    }
    return piece;
  }

  async #untilDue(): Promise<void> {
    const { timers, stopping } = this.host;
    const startMs = timers.nowMs();
    const isDue = (): boolean => {
      const everyMs = this.#waiting.length > 0 ? OUTPUT_EVERY_MS : this.#progress ? PROGRESS_EVERY_MS : REPORT_AT_LEAST_EVERY_MS;
      return timers.nowMs() - startMs >= (this.#partsSent === 0 && this.#waiting.length > 0 ? FIRST_REPORT_MS : everyMs);
    };
    while (!this.#isAskedToReport && !stopping.aborted && !isDue()) {
      this.#wake = new AbortController();
      await sleep(timers, FIRST_REPORT_MS, this.#wake.signal);
    }
  }

  async #call(report: Report): Promise<ReportReply['next']> {
    const { calls, timers, stopping } = this.host;
    stopping.throwIfAborted();
    const giveUp = new AbortController();
    const abort = (): void => giveUp.abort(new Error('the cloud did not answer'));
    const timer = timers.create(abort);
    timer.set(timers.nowMs() + UNANSWERED_MS);
    stopping.addEventListener('abort', abort);
    try {
      return reportReplySchema.parse((await calls.call(REPORT_TOPIC, report, giveUp)).body).next;
    } finally {
      timer.dispose();
      stopping.removeEventListener('abort', abort);
    }
  }

  async #sendAll(): Promise<boolean> {
    const { calls, timers } = this.host;
    for (;;) {
      await this.#untilDue();
      for (let waitedMs = 0; waitedMs < GIVE_WAY_MS && calls.link?.hasBacklog(); waitedMs += 100) await sleep(timers, 100);
      const parts = this.#nextPiece();
      const isLast = this.hasEnded && this.#waiting.length === 0;
      const ending = isLast && { exit_status: this.#exitStatus as Report['exit_status'], additions: this.additions };
      const report = { id: this.id, after: this.#partsSent, parts, progress: this.#progress, ...ending };
      this.#isAskedToReport = this.#waiting.length > 0;
      this.#progress = undefined;
      this.#partsSent += parts.length;
      const next = await this.#call(report);
      if (next !== 'continue') this.stop.abort(CANCELLED);
      if (isLast || next === 'drop') return next === 'continue';
      if (next === 'finish' && bytesOf(this.#waiting) > WORTH_FINISHING_BYTES) {
        this.#waiting = [];
        this.#isCutShort = true;
        if (this.#exitStatus === 0) this.#exitStatus = 1;
      }
    }
  }
}
