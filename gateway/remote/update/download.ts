// Fetches the parts of a release that the gateway lacks, behind its readings. What has arrived is kept across restarts.
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UsageError } from '../../../shared/errors.ts';
import { type Manifest, type Part, partsOf, sumOfBytes } from '../../../shared/release/manifest.ts';
import { unpackList } from '../../../shared/release/signature.ts';
import { formatSize } from '../../../shared/text/units.ts';
import { MAX_PIECE_BYTES } from '../../../shared/wire/releases.ts';
import { sleep } from '../../clock/timers.ts';
import type { Install } from '../../platform/install.ts';
import { collectGarbage, doneWithBuffer, noteOneOffWork } from '../../platform/memory.ts';
import type { RemoteHost } from '../host.ts';
import { checkRoom, hasContent, lackingFiles, sizeOf } from './files.ts';

const MIN_PIECE_BYTES = 2048;
/** A command or an ack waits behind one piece at most. */
const PIECE_MS = 1000;
const BACKLOG_WAIT_MS = 1000;
const BUDGET_WAIT_MS = 60_000;
/** A backlog that clears sooner than this is not worth a call. */
const WAIT_TOLD_AFTER_MS = 10_000;
/** Progress is told, and the disk looked at, after each tenth, or this much if that is more. */
const MIN_STEP_BYTES = 200_000;
/** A call and its reply, beside the piece. */
const CALL_BYTES = 200;
/** Some pieces outlive the quick collections, and are too small on the heap to cause a full one. */
const COLLECT_EVERY_BYTES = 2 ** 20;
const OUTAGE_HOURS = 48;
/** While it is not known how fast the outbox fills. */
const OUTBOX_GUESS_BYTES = 256 * 2 ** 20;

export function clearDownloads({ downloads }: Install, kept: Part[] = []): void {
  const names = new Set(kept.map(({ sha256 }) => sha256));
  for (const name of readdirSync(downloads))
    if (!names.has(name)) rmSync(join(downloads, name), { recursive: true, force: true });
}

export class Download {
  #pieceBytes = 2 * MIN_PIECE_BYTES;
  #totalBytes = 0;
  #leftBytes = 0;
  #leftParts = 0;
  #unpackedBytes = 0;
  #uncollectedBytes = 0;
  #nextStepAtLeftBytes = Number.POSITIVE_INFINITY;

  constructor(
    private readonly host: RemoteHost,
    private readonly install: Install,
    private readonly signal: AbortSignal,
    /** Throws when the update is no longer wanted or allowed. */
    private readonly tell: (detail: string) => Promise<void>,
  ) {}

  async run(manifest: Manifest): Promise<void> {
    await this.#fetchAll([manifest.list]);
    const files = unpackList(manifest, readFileSync(this.#pathOf(manifest.list)));
    const parts = partsOf(await lackingFiles(this.install.program, files));
    clearDownloads(this.install, [manifest.list, ...parts]);
    this.#unpackedBytes = sumOfBytes(files);
    await this.#fetchAll(parts);
    this.#checkRoom();
  }

  #pathOf({ sha256 }: Part): string {
    return join(this.install.downloads, sha256);
  }

  async #fetchAll(parts: Part[]): Promise<void> {
    this.#totalBytes = sumOfBytes(parts);
    this.#nextStepAtLeftBytes = Number.POSITIVE_INFINITY;
    // A power cut can leave anything in a file, so each part gets a second chance.
    for (let tries = 0, left = parts; left.length > 0; tries++) {
      if (tries === 2) throw new UsageError('a part that it downloaded is not what was signed');
      const missing = left.map((part) => Math.max(0, part.bytes - sizeOf(this.#pathOf(part))));
      this.#leftBytes = missing.reduce((sum, bytes) => sum + bytes, 0);
      this.#leftParts = missing.filter(Boolean).length;
      const damaged: Part[] = [];
      for (const part of left) if (!(await this.#fetch(part))) damaged.push(part);
      left = damaged;
    }
  }

  /** False when it turned out damaged. */
  async #fetch(part: Part): Promise<boolean> {
    const { calls, timers } = this.host;
    const path = this.#pathOf(part);
    for (let from = sizeOf(path); from < part.bytes; ) {
      await this.#waitForTurn();
      const [bytes, askedMs] = [Math.min(this.#pieceBytes, part.bytes - from), timers.nowMs()];
      const { data } = await calls.call('release.piece', { part: part.sha256, from, bytes }, { signal: this.signal });
      if (data.length === 0 || data.length > bytes) throw new UsageError('the cloud sent a piece of the wrong size');
      const fitting = Math.floor((data.length * PIECE_MS) / Math.max(1, timers.nowMs() - askedMs));
      this.#pieceBytes = Math.max(MIN_PIECE_BYTES, Math.min(fitting, 2 * this.#pieceBytes, MAX_PIECE_BYTES));
      await appendFile(path, data);
      this.#release(data);
      from += data.length;
      this.#leftBytes -= data.length;
      if (from === part.bytes) this.#leftParts--;
    }
    if (await hasContent(path, part)) return true;
    rmSync(path, { force: true });
    return false;
  }

  #release(data: Buffer): void {
    doneWithBuffer(data);
    noteOneOffWork();
    this.#uncollectedBytes += data.length;
    if (this.#uncollectedBytes < COLLECT_EVERY_BYTES) return;
    this.#uncollectedBytes = 0;
    collectGarbage();
  }

  async #waitForTurn(): Promise<void> {
    const { timers, allowance } = this.host;
    const sinceMs = timers.nowMs();
    for (let told: string | null = null; ; ) {
      this.signal.throwIfAborted();
      const overBudget = allowance.refusalOf(this.#leftBytes + this.#leftParts * CALL_BYTES);
      if (!overBudget && !this.#areReadingsWaiting()) break;
      const cause = overBudget ? 'budget' : timers.nowMs() - sinceMs >= WAIT_TOLD_AFTER_MS ? 'backlog' : null;
      if (cause && cause !== told) {
        told = cause;
        this.#checkRoom();
        await this.tell(`${this.#progress()}; waiting: ${overBudget ?? 'its readings go first'}`);
        this.#nextStepAtLeftBytes = Number.POSITIVE_INFINITY;
      }
      await sleep(timers, overBudget ? BUDGET_WAIT_MS : BACKLOG_WAIT_MS, this.signal);
    }
    if (this.#leftBytes > this.#nextStepAtLeftBytes) return;
    this.#nextStepAtLeftBytes = this.#leftBytes - Math.max(MIN_STEP_BYTES, this.#totalBytes / 10);
    this.#checkRoom();
    await this.tell(this.#progress());
  }

  /** Those that the budget holds back do not wait for the link, and the download itself may be why they are held. */
  #areReadingsWaiting(): boolean {
    const { calls, status } = this.host;
    return Boolean(calls.link?.hasBacklog()) && status().data?.budget?.state !== 'holding';
  }

  #progress(): string {
    if (this.#unpackedBytes === 0) return 'fetching the list of files';
    return `downloaded ${formatSize(this.#totalBytes - this.#leftBytes)} of ${formatSize(this.#totalBytes)}`;
  }

  /** The outbox keeps the room that it needs to ride out an outage. */
  #checkRoom(): void {
    const { downloads, updates } = this.install;
    const { dataDir } = this.host.config();
    const { free_bytes: freeBytes, hours_left: hours } = this.host.status().outbox;
    const keptBytes = Math.min(freeBytes, hours ? (freeBytes / hours) * OUTAGE_HOURS : OUTBOX_GUESS_BYTES);
    const sharesDisk = [downloads, updates].some((folder) => statSync(folder).dev === statSync(dataDir).dev);
    checkRoom([
      [downloads, this.#leftBytes],
      [updates, this.#unpackedBytes],
      ...(sharesDisk ? [[dataDir, keptBytes] as [string, number]] : []),
    ]);
  }
}
