// How much the store may still take, and the reserves that keep it working once that is nothing.
import { existsSync, rmSync, statfsSync } from 'node:fs';
import { ballastPath, replaceFile } from './files.ts';
import { PAGE_BYTES } from './schema.ts';
import { BOOKKEEPING_ROWS, RESERVE_ROW_BYTES, type Store } from './store.ts';

export interface DiskSpace {
  freeBytes: number;
  totalBytes: number;
}

export interface Room {
  /** For readings, without deleting anything. */
  bytes: number;
  /** Taken by blocks and notes. */
  usedBytes: number;
  /** The database and its WAL. */
  fileBytes: number;
  limit: 'quota_full' | 'disk_full';
  /** Someone else's long read has let the WAL outgrow the quota. Deleting blocks would only make that worse. */
  isPinned: boolean;
}

const MAX_UNIT_BYTES = 256 * 1024;
const MAX_SYSTEM_MARGIN_BYTES = 64 * 2 ** 20;
/** Rewriting blocks the buses, so it has to be brief. */
const MAX_REWRITE_BYTES = 8 * 2 ** 20;
const SYSTEM_MARGIN_SHARE = 0.02;

export function diskSpaceOf(path: string): DiskSpace {
  const { bavail, blocks, bsize } = statfsSync(path);
  return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
}

/**
 * Sizes are in units of at most 256 KiB. The WAL is checkpointed at one and keeps three. Inside the database, two are
 * a reserve for events, which no other program can take. The ballast file is two more, given up when another program
 * fills the disk so suddenly that the WAL can no longer be checkpointed, or has not got its space yet.
 */
export class Space {
  readonly unitBytes: number;
  /** The file is larger than a lowered `max_size` allows. It is rewritten once little enough is left in it. */
  isOversized = false;
  /** Null before the first measurement. */
  #wasTight: boolean | null = null;
  #hasBallast: boolean;

  constructor(
    private readonly store: Store,
    private readonly dataDir: string,
    private readonly maxBytes: number,
    private readonly diskSpace: () => DiskSpace,
  ) {
    this.unitBytes = Math.floor(Math.min(MAX_UNIT_BYTES, maxBytes / 16));
    this.#hasBallast = existsSync(ballastPath(dataDir));
    store.sizeWal(this.unitBytes, 3 * this.unitBytes);
  }

  /** Also holds the file to its quota, or on a tight disk to its present size. */
  measure(): Room {
    const { fileBytes, freeBytes, walBytes } = this.store.sizes();
    const walAllowance = 4 * this.unitBytes;
    const disk = this.diskSpace();
    // The system gets its margin only once the store has the little that it needs to work at all.
    const forSystem =
      fileBytes < 3 * this.unitBytes ? 0 : Math.min(MAX_SYSTEM_MARGIN_BYTES, disk.totalBytes * SYSTEM_MARGIN_SHARE);
    const marginBytes = walAllowance + forSystem;
    this.isOversized = fileBytes > this.maxBytes;
    const isTight = disk.freeBytes <= marginBytes;
    // Once each time that space returns, since a filesystem may lack shared memory for good.
    if (this.store.isExclusive && !isTight && this.#wasTight !== false) this.store.share();
    this.store.limitFile(isTight ? fileBytes : this.maxBytes - walAllowance);
    // SQLite deletes the WAL when its last user closes, and a new one is too short to get by on a full disk.
    const isWalShort = walBytes < 2 * this.unitBytes;
    if (isTight && (!this.#wasTight || isWalShort)) this.#checkpointAtAnyCost();
    if (isWalShort && (!isTight || this.#giveUpBallast())) this.store.allocateWal(3 * this.unitBytes);
    this.#wasTight = isTight;
    const byQuota = this.maxBytes - walAllowance - (fileBytes - freeBytes);
    const byDisk = freeBytes + Math.max(0, disk.freeBytes - marginBytes);
    const walOutgrew = walBytes > walAllowance && (isTight || fileBytes - freeBytes + walBytes > this.maxBytes);
    return {
      bytes: Math.min(byQuota, byDisk) - this.#missingReserveRows() * (RESERVE_ROW_BYTES + PAGE_BYTES),
      usedBytes: Math.max(0, fileBytes - freeBytes - this.store.reserveRows() * RESERVE_ROW_BYTES),
      fileBytes: fileBytes + walBytes,
      limit: byDisk < byQuota ? 'disk_full' : 'quota_full',
      isPinned: walOutgrew && !this.store.checkpoint(),
    };
  }

  /** Builds up whatever reserve is missing. Call it only when there is room. */
  replenish(room: Room): void {
    if (this.isOversized && !this.#wasTight && room.usedBytes < MAX_REWRITE_BYTES) this.store.shrink();
    const missing = this.#missingReserveRows();
    if (missing > 0) {
      // A new store also claims a unit of free pages, so there is always some room to turn over.
      const extra =
        this.store.sizes().fileBytes < 3 * this.unitBytes && room.bytes > 2 * this.unitBytes
          ? Math.ceil(this.unitBytes / RESERVE_ROW_BYTES)
          : 0;
      this.store.write({ reserveRows: missing + extra });
      if (extra > 0) this.store.write({ reserveRows: -extra });
    }
    if (!this.#hasBallast && !this.#wasTight && this.diskSpace().freeBytes > 16 * this.unitBytes) {
      replaceFile(ballastPath(this.dataDir), Buffer.alloc(2 * this.unitBytes));
      this.#hasBallast = true;
    }
  }

  /** Frees part of the reserve for events. False when only the part for bookkeeping is left. */
  drawOnReserve(): boolean {
    if (this.store.reserveRows() <= BOOKKEEPING_ROWS) return false;
    this.#checkpointAtAnyCost();
    this.store.write({ reserveRows: -1 });
    return true;
  }

  #missingReserveRows(): number {
    return Math.max(0, Math.ceil((2 * this.unitBytes) / RESERVE_ROW_BYTES) - this.store.reserveRows());
  }

  #checkpointAtAnyCost(): void {
    try {
      this.store.checkpoint();
    } catch (error) {
      if (!this.#giveUpBallast()) throw error;
      this.store.checkpoint();
    }
  }

  /** False when there is none. */
  #giveUpBallast(): boolean {
    if (!this.#hasBallast) return false;
    rmSync(ballastPath(this.dataDir), { force: true });
    this.#hasBallast = false;
    return true;
  }
}
