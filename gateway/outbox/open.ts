import { existsSync, rmSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { codeOf, messageOf, UsageError } from '../../shared/errors.ts';
import type { StoreEvent } from '../../shared/records/events.ts';
import { ballastPath, setStoreAside, storePath } from './files.ts';
import { History } from './history.ts';
import { mendFirstPage } from './salvage.ts';
import { MigrationFailed, StoreDamaged } from './schema.ts';
import { isDamage, Store } from './store.ts';
import { isWalDamaged } from './wal-check.ts';

/** Looks before it writes, since even closing a writer would checkpoint a newer version's store. */
function refuseNewerStore(path: string): void {
  try {
    if (existsSync(path) && statSync(path).size > 0) new Store(path, 'read').close();
  } catch (error) {
    if (error instanceof UsageError) throw error;
  }
}

/** Migrates an older store. */
export function openForWriting(dataDir: string): Store {
  try {
    return new Store(storePath(dataDir), 'write');
  } catch (error) {
    // A store that cannot be opened cannot be drained either, so this is when to spend the ballast.
    if (!(error instanceof MigrationFailed && /^SQLITE_(FULL|IOERR)/.test(codeOf(error.cause)))) throw error;
    rmSync(ballastPath(dataDir), { force: true });
    return new Store(storePath(dataDir), 'write');
  }
}

/** Moves a damaged store, already closed, out of the way of a new one. */
export function retireStore(dataDir: string, damage: unknown): StoreEvent {
  const path = setStoreAside(dataDir);
  mendFirstPage(path);
  return { what: 'damaged', problem: messageOf(damage), setAsideAs: basename(path) };
}

function readHistory(dataDir: string): History {
  const store = openForWriting(dataDir);
  try {
    return new History(dataDir, store);
  } catch (error) {
    store.close();
    throw error;
  }
}

/** Opens the store, or a new one in place of one that is damaged or gone. */
export function openHistory(dataDir: string, onDamage: (event: StoreEvent) => void): History {
  try {
    refuseNewerStore(storePath(dataDir));
    if (isWalDamaged(storePath(dataDir))) throw new StoreDamaged('its write-ahead log has lost commits');
    const history = readHistory(dataDir);
    if (history.isSalvaged) onDamage({ what: 'damaged', problem: 'the store was missing or empty', setAsideAs: null });
    return history;
  } catch (error) {
    if (!isDamage(error)) throw error;
    onDamage(retireStore(dataDir, error));
    return readHistory(dataDir);
  }
}
