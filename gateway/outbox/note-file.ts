// Notes in a file, one to a line, so that damage costs only the lines that it touches.
import { appendFileSync, readFileSync } from 'node:fs';
import { replaceFile } from './files.ts';
import { type Notes, type SealedNote, seal, unseal } from './notes.ts';

export function noteLines(notes: Notes): string {
  return [...notes].map(([key, value]) => `${JSON.stringify(seal(key, value))}\n`).join('');
}

/** A file with fewer notes is simply written again. */
const APPEND_FROM_NOTES = 256;

function readLines(path: string): string[] {
  try {
    return readFileSync(path, 'utf8').split('\n').filter(Boolean);
  } catch {
    return [];
  }
}

/** Durable when it returns. The newline ends whatever a power cut left of the last line. */
export function appendNotes(path: string, notes: Notes): void {
  appendFileSync(path, `\n${noteLines(notes)}`, { flush: true, mode: 0o640 });
}

/** Makes the file hold just these notes. Of many, only those that changed are written, to spare the card. */
export function saveNotes(path: string, notes: Notes): void {
  const lines = notes.size < APPEND_FROM_NOTES ? [] : readLines(path);
  const saved = notesIn(lines);
  if (saved.size === 0 || lines.length > 2 * notes.size || [...saved.keys()].some((key) => !notes.has(key)))
    replaceFile(path, noteLines(notes));
  else appendNotes(path, new Map([...notes].filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(saved.get(key)))));
}

/** Of several lines for one key, the last counts. */
export function readNoteFile(path: string): Notes {
  return notesIn(readLines(path));
}

export function notesIn(lines: string[]): Notes {
  return unseal(
    lines.flatMap((line): SealedNote[] => {
      try {
        return [{ ...JSON.parse(line) }];
      } catch {
        return [];
      }
    }),
  );
}
