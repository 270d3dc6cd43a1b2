// Reads a data directory without changing it, whether or not a daemon is running on it.
import { existsSync } from 'node:fs';
import { codeOf, messageOf } from '../../shared/errors.ts';
import type { Epoch } from './catalogue.ts';
import { storePath } from './files.ts';
import { type Fetched, History } from './history.ts';
import { stateIn } from './recorder.ts';
import { isDamage, Store } from './store.ts';

/** Each read is short, so a slow consumer never holds up the daemon's checkpoints. */
const WEIGHT_PER_READ = 8192;

/** With the retired epochs that still have blocks. */
export function openForReading(dataDir: string): History {
  const history = openWithoutRetired(dataDir);
  history.catalogue.recall(dataDir, [[history.releases.at(-1)?.through[0] ?? 0, Number.MAX_SAFE_INTEGER]]);
  return history;
}

export function openWithoutRetired(dataDir: string): History {
  const path = storePath(dataDir);
  try {
    return new History(dataDir, existsSync(path) ? new Store(path, 'read') : null);
  } catch (error) {
    if (isDamage(error)) throw new Error(`${path} is damaged: ${messageOf(error)}. The daemon sets it aside and salvages it.`);
    if (/^(EACCES|SQLITE_(CANTOPEN|READONLY))/.test(codeOf(error))) throw new Error(`No permission to read ${path}. Use sudo.`);
    throw error;
  }
}

export function readSavedState(dataDir: string, prefix: string): Map<string, unknown> {
  const history = openWithoutRetired(dataDir);
  history.close();
  return stateIn(history.notes, prefix);
}

export type Stretch = { epoch: Epoch; firstSeq: number; fetched: Fetched };

/** Every accepted seq in order: as records, or as a range that is no longer here. */
export function* walk(history: History): Generator<Stretch> {
  for (const epoch of history.catalogue.epochs) {
    for (let firstSeq = 1; firstSeq <= epoch.lastSeq; ) {
      const fetched = history.fetch(epoch, [firstSeq, epoch.lastSeq], WEIGHT_PER_READ);
      yield { epoch, firstSeq, fetched };
      firstSeq = 'lost' in fetched ? fetched.lost[1] + 1 : firstSeq + fetched.records.length;
    }
  }
}
