// Epochs that the cloud has whole leave the catalogue for a file that is read only when someone asks for them: an export, or a
// cloud that was restored and has to list what it lost.
import { join } from 'node:path';
import { countOf, includes, intersection, type Range, type RangeSet, union } from '../../shared/ranges.ts';
import type { EpochFacts } from '../../shared/wire/messages.ts';
import type { TrueTime } from '../clock/true-time.ts';
import { replaceFile, syncFolder } from './files.ts';
import { appendNotes, noteLines, readNoteFile } from './note-file.ts';
import type { Notes } from './notes.ts';

export const RETIRED_KEY = 'retired';
/** Of those whose blocks are gone. The file is cut back to this once it has twice as many. */
const MAX_RELEASED_KEPT = 5000;

export interface RetiredEpoch extends EpochFacts {
  time?: TrueTime;
}

/** All that the catalogue remembers of them. */
export interface Retired {
  numbers: RangeSet;
  /** Totals for those that may still have blocks in the store. */
  held: { epochs: number; records: number; layouts: RangeSet };
}

export const NONE_RETIRED: Retired = { numbers: [], held: { epochs: 0, records: 0, layouts: [] } };

const retiredPath = (dataDir: string): string => join(dataDir, 'retired-epochs.jsonl');

type Line = [id: string, bootId: string, lastSeq: number, endKnown: boolean, trueOffsetMs: number | null, time: TrueTime | null];

function notesOf(epochs: RetiredEpoch[]): Notes {
  const lineOf = ({ id, bootId, lastSeq, endKnown, trueOffsetMs, time }: RetiredEpoch): Line => [
    id,
    bootId,
    lastSeq,
    endKnown,
    trueOffsetMs,
    time ?? null,
  ];
  return new Map(epochs.map((epoch) => [String(epoch.number), lineOf(epoch)]));
}

export function numbersOf(epochs: { number: number }[]): RangeSet {
  return union(
    epochs.map(({ number }): Range => [number, number]),
    [],
  );
}

export function readRetired(dataDir: string, numbers: RangeSet): RetiredEpoch[] {
  return [...readNoteFile(retiredPath(dataDir))].flatMap(([key, line]) => {
    const [id, bootId, lastSeq, endKnown, trueOffsetMs, time] = line as Line;
    const number = Number(key);
    return includes(numbers, number) ? [{ id, number, bootId, lastSeq, endKnown, trueOffsetMs, time: time ?? undefined }] : [];
  });
}

/** Durable when it returns, and returns the numbers that the file now has. Epochs below `heldFrom` have no blocks left. */
export function writeRetired(dataDir: string, before: RangeSet, added: RetiredEpoch[], heldFrom: number): RangeSet {
  const numbers = union(before, numbersOf(added));
  if (countOf(intersection(before, [[0, heldFrom - 1]])) < 2 * MAX_RELEASED_KEPT) {
    appendNotes(retiredPath(dataDir), notesOf(added));
    if (before.length === 0) syncFolder(dataDir);
    return numbers;
  }
  const all = [...readRetired(dataDir, before), ...added].sort((a, b) => a.number - b.number);
  const kept = all.slice(Math.max(0, all.filter(({ number }) => number < heldFrom).length - MAX_RELEASED_KEPT));
  replaceFile(retiredPath(dataDir), noteLines(notesOf(kept)));
  return numbersOf(kept);
}
