// How the CLI reads the history: from the files, or through a daemon that has them to itself because the disk is full.
import * as z from 'zod';
import { decodeBlock, encodeBlock } from '../../shared/codec/block.ts';
import { codeOf } from '../../shared/errors.ts';
import { askDaemon, type ControlHandlers, DaemonNotRunning } from '../platform/control-socket.ts';
import { Catalogue } from './catalogue.ts';
import type { Fetched, History, Missing } from './history.ts';
import { openForReading, type Stretch, walk } from './inspect.ts';
import { type Notes, unseal } from './notes.ts';
import type { Outbox } from './outbox.ts';
import { RELEASES_KEY, type Releases } from './releases.ts';

export interface Reader {
  catalogue: Catalogue;
  notes: Notes;
  isThroughDaemon: boolean;
  /** Every accepted seq in order: as records, or as a range that is no longer here. */
  walk(): Iterable<Stretch> | AsyncIterable<Stretch>;
  /** Always none through a daemon, whose buses cannot wait for SQLite to check a whole file. */
  structuralProblems(): string[];
  close(): void;
}

/** `block` is base64. */
type Answer = { block: string } | Omit<Missing, 'corrupt'>;

/** Each request holds up the buses for no longer than a batch for the cloud does. */
const WEIGHT_PER_REQUEST = 8192;
const fetchSchema = z.object({
  id: z.string(),
  number: z.int().positive(),
  range: z.tuple([z.int().positive(), z.int().positive()]),
});

export function readerOf(history: History): Reader {
  return {
    catalogue: history.catalogue,
    notes: history.notes,
    isThroughDaemon: false,
    walk: () => walk(history),
    structuralProblems: () => history.store?.structuralProblems() ?? [],
    close: () => history.close(),
  };
}

/** The daemon's side. */
export function outboxHandlers(outboxOf: () => Outbox | null): ControlHandlers {
  function opened(): Outbox {
    const outbox = outboxOf();
    if (!outbox) throw new Error('The daemon cannot open the outbox either. `holdfast status` says why.');
    return outbox;
  }
  return {
    outboxNotes(): [string, unknown][] {
      const outbox = opened();
      const saved = [...outbox.use((store) => unseal(store.notes()))];
      return [...saved, ...outbox.catalogue.allNotes()];
    },
    outboxFetch(params): Answer {
      const outbox = opened();
      const { id, number, range } = fetchSchema.parse(params);
      // The epoch may be a retired one, and its blocks are found by its id and number alone.
      const epoch = { ...outbox.current, id, number };
      const fetched = outbox.use(() => outbox.history.fetch(epoch, range, WEIGHT_PER_REQUEST));
      if ('lost' in fetched) return { lost: fetched.lost, reason: fetched.reason };
      return { block: encodeBlock(id, { firstSeq: range[0], records: fetched.records }).toString('base64') };
    },
  };
}

async function readerThroughDaemon(dataDir: string): Promise<Reader> {
  const notes: Notes = new Map(await askDaemon<[string, unknown][]>(dataDir, 'outboxNotes'));
  const catalogue = new Catalogue([notes]);
  const releases = (notes.get(RELEASES_KEY) as Releases | undefined) ?? [];
  catalogue.recall(dataDir, [[releases.at(-1)?.through[0] ?? 1, Number.MAX_SAFE_INTEGER]]);
  async function* walkThroughDaemon(): AsyncGenerator<Stretch> {
    for (const epoch of catalogue.epochs) {
      for (let firstSeq = 1; firstSeq <= epoch.lastSeq; ) {
        const answer = await askDaemon<Answer>(dataDir, 'outboxFetch', {
          id: epoch.id,
          number: epoch.number,
          range: [firstSeq, epoch.lastSeq],
        });
        const fetched: Fetched =
          'lost' in answer ? { ...answer, corrupt: [] } : decodeBlock(epoch.id, Buffer.from(answer.block, 'base64'));
        yield { epoch, firstSeq, fetched };
        firstSeq = 'lost' in fetched ? fetched.lost[1] + 1 : firstSeq + fetched.records.length;
      }
    }
  }
  return { catalogue, notes, isThroughDaemon: true, walk: walkThroughDaemon, structuralProblems: () => [], close(): void {} };
}

export async function openReader(dataDir: string): Promise<Reader> {
  try {
    return readerOf(openForReading(dataDir));
  } catch (error) {
    if (!codeOf(error).startsWith('SQLITE_BUSY')) throw error;
  }
  return readerThroughDaemon(dataDir).catch((error: unknown) => {
    throw error instanceof DaemonNotRunning ? new Error(`Another program has locked the outbox in ${dataDir}.`) : error;
  });
}
