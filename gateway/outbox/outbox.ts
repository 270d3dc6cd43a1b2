// The durable queue: what has been accepted, what the cloud has acknowledged, and what has to go when space runs out.
import { codeOf } from '../../shared/errors.ts';
import type { RangeSet } from '../../shared/ranges.ts';
import type { LossReason, StoreEvent } from '../../shared/records/events.ts';
import type { StreamRecord } from '../../shared/records/record.ts';
import type { OutboxConfig } from '../config/load.ts';
import { cutIntoBlocks, LooseBlocks } from './blocks.ts';
import type { Catalogue, Epoch } from './catalogue.ts';
import { removeStore, setAsidePaths } from './files.ts';
import type { History } from './history.ts';
import type { Notes } from './notes.ts';
import { openForWriting, openHistory, retireStore } from './open.ts';
import { earlier, isBefore, type Position } from './position.ts';
import { ACK_AGES_KEY, type AckAges, ageAcks, lastToRelease, RELEASES_KEY, withRelease } from './releases.ts';
import { PAGE_BYTES } from './schema.ts';
import { type DiskSpace, type Room, Space } from './space.ts';
import { type Change, isDamage, type Store } from './store.ts';

export interface OutboxOptions {
  dataDir: string;
  config: OutboxConfig;
  gateway: string;
  epochId: string;
  bootId: string;
  monoMs(): number;
  diskSpace(): DiskSpace;
  onDamage(event: StoreEvent): void;
}

export class NoRoom extends Error {
  constructor(readonly reason: Room['limit']) {
    super(reason === 'disk_full' ? 'the disk is full' : 'the outbox has reached max_size');
  }
}

/** What a byte of block takes in the store, pages partly filled and all. */
const STORED_BYTES_PER_BYTE = 1.25;
const SAVE_ACKS_EVERY_MS = 60_000;
const RETIRE_AT_MOST_EVERY_MS = 60_000;
const MAX_BLOCKS_PER_RELEASE = 1024;
const DAMAGED_THROUGH_KEY = 'damaged-through';

export class Outbox {
  readonly history: History;
  readonly catalogue: Catalogue;
  readonly current: Epoch;
  /** The id that the run before this one had. */
  readonly previousGateway: string | null;
  /** The first seq of the newest commit. */
  newestCommitSeq = 1;
  /** The last record that someone may be waiting for: any event but a count of refused polls. */
  newestPressingSeq = 0;
  /** The last alarm or command result. */
  newestAlarmSeq = 0;
  /** What this run has added to the store, not counting deletions. */
  bytesStored = 0;
  /** The room that the last commit of readings asked for: its blocks, in the WAL and again in the database. */
  neededBytes = 0;
  readonly #loose = new LooseBlocks();
  #space: Space | null = null;
  readonly #ackAges: AckAges;
  /** Notes that a new store has to inherit from a damaged one. */
  #inherited: Notes = new Map();
  readonly #ackedSinceSave = new Set<Epoch>();
  #damagedThrough: Position | null = null;
  #agedAtMs: number;
  #savedAtMs: number;
  #retiredAtMs = Number.NEGATIVE_INFINITY;
  #copyTriedAtMs = Number.NEGATIVE_INFINITY;
  #pruneFailedAtMs = Number.NEGATIVE_INFINITY;
  #layoutsPrunedFrom = 0;

  /** Writes nothing but a migration, so it opens on a full disk. Throws UsageError for the store of a newer version. */
  constructor(private readonly options: OutboxOptions) {
    this.history = openHistory(options.dataDir, options.onDamage);
    this.catalogue = this.history.catalogue;
    const { notes, isSalvaged } = this.history;
    this.#ackAges = (notes.get(ACK_AGES_KEY) as AckAges | undefined) ?? [];
    if (isSalvaged) this.#inherited = new Map(notes);
    this.#agedAtMs = this.#savedAtMs = options.monoMs();
    this.previousGateway = this.catalogue.epochs.at(-1)?.gateway ?? null;
    this.current = this.catalogue.beginEpoch(options, this.history.newestStoredEpoch);
    this.#damagedThrough = isSalvaged ? null : ((notes.get(DAMAGED_THROUGH_KEY) as Position | undefined) ?? null);
    if (!this.#damagedThrough && setAsidePaths(options.dataDir).length > 0) this.#noteDamagedStores();
  }

  get config(): OutboxConfig {
    return this.options.config;
  }

  set config(config: OutboxConfig) {
    this.options.config = config;
    this.#space = null;
  }

  /** Runs `work` on the store. If that proves damaged, sets it aside and runs `work` on a new one. */
  use<T>(work: (store: Store) => T): T {
    try {
      return work(this.#store());
    } catch (error) {
      if (!isDamage(error) || this.options.monoMs() - this.#retiredAtMs < RETIRE_AT_MOST_EVERY_MS) throw error;
      this.#replaceStore(error);
      return work(this.#store());
    }
  }

  room(): Room {
    return this.use((store) => this.#spaceOf(store).measure());
  }

  /**
   * Accepts the records and saves the notes, all or nothing, with one fsync. Readings need room by the configured
   * policy, and NoRoom is thrown without it; events alone may draw on the reserve.
   */
  append(records: StreamRecord[], notes: Notes): void {
    const blocks = cutIntoBlocks(this.current, records);
    const bytes = blocks.reduce((sum, { data }) => sum + data.length, 0);
    const hasReadings = records.some(({ kind }) => kind === 'reading');
    if (hasReadings) this.neededBytes = 2 * STORED_BYTES_PER_BYTE * bytes + 16 * PAGE_BYTES;
    this.use((store) => {
      const space = this.#spaceOf(store);
      if (hasReadings) this.#makeRoom(store, space);
      else space.measure();
      for (;;) {
        try {
          const merge = this.#loose.takeMerge(this.history, this.current);
          this.#write(store, { replacing: merge?.replacing, blocks: merge ? [merge.block, ...blocks] : blocks, notes });
          this.bytesStored += STORED_BYTES_PER_BYTE * (bytes - (merge?.savedBytes ?? 0));
          return;
        } catch (error) {
          if (codeOf(error) !== 'SQLITE_FULL') throw error;
          const freed = this.#release(store, space, this.catalogue.acknowledgedThrough(), 'beyond_keep_acked');
          if (!freed && (hasReadings || !space.drawOnReserve())) throw new NoRoom(space.measure().limit);
        }
      }
    });
    if (records.length > 0) this.newestCommitSeq = this.current.lastSeq + 1;
    const pressing = records.findLastIndex(({ kind }) => kind !== 'reading' && kind !== 'refused');
    if (pressing >= 0) {
      this.newestPressingSeq = this.newestCommitSeq + pressing;
      const alarm = records.findLastIndex(({ kind }) => kind === 'alarm' || kind === 'command');
      if (alarm >= 0) this.newestAlarmSeq = this.newestCommitSeq + alarm;
    }
    this.current.lastSeq += records.length;
    this.#loose.add(blocks);
    this.#refreshCopy();
  }

  /** The cloud's word on an epoch. It goes down only when the cloud has been restored from a backup. */
  setAcked(epoch: Epoch, through: number): void {
    const before = epoch.acked;
    epoch.acked = Math.min(through, epoch.lastSeq);
    this.#ackedSinceSave.add(epoch);
    // Or a gateway that is killed every minute would list all its epochs at each start.
    if (!epoch.running && epoch.acked === epoch.lastSeq && epoch.acked !== before) this.#saveAck(epoch);
  }

  recall(numbers: RangeSet): void {
    this.catalogue.recall(this.options.dataDir, numbers);
  }

  /** Deletes some of what has been acknowledged for longer than `keep_acked`. Returns whether notes await a commit. */
  deleteExpired(): boolean {
    const nowMs = this.options.monoMs();
    if (nowMs - this.#savedAtMs >= SAVE_ACKS_EVERY_MS) this.#saveAcks();
    const acknowledged = this.catalogue.acknowledgedThrough();
    const keepMs = this.#space?.isOversized ? 0 : this.config.keepAckedMs;
    const expired = ageAcks(this.#ackAges, nowMs - this.#agedAtMs, acknowledged, keepMs);
    this.#agedAtMs = nowMs;
    if (expired) this.#removeDamagedStores(earlier(expired, acknowledged));
    if (expired && isBefore(this.history.releases.at(-1)?.through ?? [0, 0], expired)) {
      this.use((store) => this.#release(store, this.#spaceOf(store), earlier(expired, acknowledged), 'beyond_keep_acked'));
    }
    this.#prune();
    return this.catalogue.unsaved.size > 0;
  }

  /** Ends the epoch. The files are closed even when that cannot be written: the next start then finds its end. */
  close(): void {
    try {
      Object.assign(this.current, { running: false, endKnown: true });
      this.catalogue.changed(this.current);
      this.#saveAcks();
      this.#prune();
      this.catalogue.copyIsStale = true;
      this.#copyTriedAtMs = Number.NEGATIVE_INFINITY;
      this.append([], new Map());
    } finally {
      this.history.close();
    }
  }

  #store(): Store {
    this.history.store ??= openForWriting(this.options.dataDir);
    return this.history.store;
  }

  #spaceOf(store: Store): Space {
    this.#space ??= new Space(store, this.options.dataDir, this.config.maxBytes, this.options.diskSpace);
    return this.#space;
  }

  #replaceStore(damage: unknown): void {
    this.#retiredAtMs = this.options.monoMs();
    this.history.close();
    this.#space = null;
    const event = retireStore(this.options.dataDir, damage);
    this.#inherited = new Map([...this.history.reopenDamaged(), ...this.#inherited, ...this.catalogue.allNotes()]);
    this.#noteDamagedStores();
    this.options.onDamage(event);
  }

  #write(store: Store, change: Change): void {
    const { unsaved } = this.catalogue;
    const hasOwnNotes = unsaved.size + this.#inherited.size > 0;
    store.write(hasOwnNotes ? { ...change, notes: new Map([...this.#inherited, ...unsaved, ...(change.notes ?? [])]) } : change);
    if (!hasOwnNotes) return;
    unsaved.clear();
    this.#inherited.clear();
  }

  /** Deletes no more than this commit needs, so that a lowered `max_size` is reached step by step and not in one long stall. */
  #makeRoom(store: Store, space: Space): void {
    const { neededBytes } = this;
    let room = space.measure();
    for (const before = room.bytes; room.isPinned || room.bytes < neededBytes; room = space.measure()) {
      if (room.isPinned) throw new NoRoom(room.limit);
      if (space.isOversized && room.bytes - before >= neededBytes) return;
      const acknowledged = this.catalogue.acknowledgedThrough();
      const freed =
        (room.limit === 'disk_full' && this.#removeDamagedStores(acknowledged)) ||
        this.#release(store, space, acknowledged, 'beyond_keep_acked') ||
        (this.config.whenFull === 'drop_oldest' &&
          room.bytes + room.usedBytes >= neededBytes &&
          this.#release(store, space, this.#end(), 'dropped_oldest'));
      if (!freed) throw new NoRoom(room.limit);
    }
    space.replenish(room);
  }

  /** Deletes the oldest blocks, none past `limit` and few enough for the WAL. False when there are none. */
  #release(store: Store, space: Space, limit: Position, reason: LossReason): boolean {
    const releaseThrough = lastToRelease(store.oldestBlocks(MAX_BLOCKS_PER_RELEASE), limit, this.#end(), space.unitBytes / 4);
    if (!releaseThrough) return false;
    const releases = withRelease(this.history.releases, releaseThrough, reason);
    store.write({ releaseThrough, notes: new Map([[RELEASES_KEY, releases]]) });
    this.history.releases = releases;
    return true;
  }

  #end(): Position {
    return [this.current.number, this.current.lastSeq];
  }

  /** Whatever the damaged stores hold lies before the present end of the stream. */
  #noteDamagedStores(): void {
    this.#damagedThrough = this.#end();
    this.catalogue.unsaved.set(DAMAGED_THROUGH_KEY, this.#damagedThrough);
  }

  /** Removes them if they hold nothing beyond `position`. */
  #removeDamagedStores(position: Position): boolean {
    if (!this.#damagedThrough || isBefore(position, this.#damagedThrough)) return false;
    setAsidePaths(this.options.dataDir).forEach(removeStore);
    this.history.reopenDamaged();
    this.#damagedThrough = null;
    this.catalogue.unsaved.set(DAMAGED_THROUGH_KEY, undefined);
    return true;
  }

  /** Acks are saved lazily, to spare the card: after a crash the cloud's ledger restores them. */
  #saveAcks(): void {
    for (const epoch of this.#ackedSinceSave) this.#saveAck(epoch);
    if (this.#ackedSinceSave.size > 0) this.catalogue.unsaved.set(ACK_AGES_KEY, this.#ackAges);
    this.#ackedSinceSave.clear();
    this.#savedAtMs = this.options.monoMs();
  }

  #saveAck(epoch: Epoch): void {
    if (this.catalogue.epochNumbered(epoch.number) === epoch) this.catalogue.changed(epoch);
  }

  #prune(): void {
    const nowMs = this.options.monoMs();
    if (nowMs - this.#pruneFailedAtMs < SAVE_ACKS_EVERY_MS) return;
    // A damaged store can hold blocks that the sound one has released.
    const heldFrom = this.#damagedThrough ? 0 : (this.history.releases.at(-1)?.through[0] ?? 0);
    try {
      this.catalogue.retire(this.options.dataDir, heldFrom);
    } catch {
      // A full or failing disk. The epochs stay for now.
      this.#pruneFailedAtMs = nowMs;
    }
    if (heldFrom > this.#layoutsPrunedFrom) this.catalogue.pruneLayouts(heldFrom);
    this.#layoutsPrunedFrom = heldFrom;
  }

  #refreshCopy(): void {
    const nowMs = this.options.monoMs();
    if (!this.catalogue.copyIsStale || nowMs - this.#copyTriedAtMs < SAVE_ACKS_EVERY_MS) return;
    try {
      this.catalogue.writeCopy(this.options.dataDir);
    } catch {
      // The records are accepted all the same. The copy is tried again later.
      this.#copyTriedAtMs = nowMs;
    }
  }
}
