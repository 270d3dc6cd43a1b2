// Notes in a file, one to a line, so that damage costs only the lines that it touches.
import { readFileSync } from 'node:fs';
import { type Notes, type SealedNote, seal, unseal } from './notes.ts';

export function noteLines(notes: Notes): string {
  return [...notes].map(([key, value]) => `${JSON.stringify(seal(key, value))}\n`).join('');
}

export function readNoteFile(path: string): Notes {
  let lines: string[];
  try {
    lines = readFileSync(path, 'utf8').split('\n');
  } catch {
    return new Map();
  }
  return unseal(
    lines.flatMap((line): SealedNote[] => {
      try {
        return line ? [{ ...JSON.parse(line) }] : [];
      } catch {
        return [];
      }
    }),
  );
}
