// Notes are the small JSON values kept beside the blocks. SQLite has no checksums, and a flipped bit in a
// layout's scale would be a silently wrong value, so each note carries its own.
import { crc32 } from 'node:zlib';

export interface SealedNote {
  key: string;
  text: string;
  checksum: number;
}

export type Notes = Map<string, unknown>;

export function seal(key: string, value: unknown): SealedNote {
  const text = JSON.stringify(value);
  return { key, text, checksum: crc32(key + text) };
}

/** Leaves out the notes that are damaged. */
export function unseal(sealed: Iterable<SealedNote>): Notes {
  const notes: Notes = new Map();
  for (const { key, text, checksum } of sealed) if (crc32(`${key}${text}`) === checksum) notes.set(key, JSON.parse(text));
  return notes;
}

export function withPrefix<Value>(notes: Notes, prefix: string): [key: string, value: Value][] {
  return [...notes].filter(([key]) => key.startsWith(prefix)) as [string, Value][];
}
