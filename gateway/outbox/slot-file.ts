// One small value in a file that is written in place, so that saving it needs no free space and no working store.
import { closeSync, fdatasyncSync, openSync, readFileSync, writeSync } from 'node:fs';
import { replaceFile } from './files.ts';
import { notesIn } from './note-file.ts';
import { seal } from './notes.ts';

const SLOT_BYTES = 16_384;

/** Writes alternate between two slots, so a power cut can tear only the newer value. */
export class SlotFile<Value> {
  value: Value | null = null;
  #writes = 0;
  #isAllocated = false;

  /** Never throws: a file that cannot be read holds nothing. */
  constructor(private readonly path: string) {
    try {
      const content = readFileSync(path);
      this.#isAllocated = content.length === 2 * SLOT_BYTES;
      for (const start of [0, SLOT_BYTES]) this.#readSlot(content.toString('utf8', start, start + SLOT_BYTES));
    } catch {
      // It is made below.
    }
    if (!this.#isAllocated) this.write(this.value);
  }

  /** Returns whether the value is now on disk. */
  write(value: Value | null): boolean {
    const writes = this.#writes + 1;
    const line = `${JSON.stringify(seal(String(writes), value))}\n`;
    try {
      if (Buffer.byteLength(line) > SLOT_BYTES) return false;
      if (this.#isAllocated) this.#overwrite(line, (writes % 2) * SLOT_BYTES);
      else replaceFile(this.path, Buffer.concat([0, 1].map(() => Buffer.concat([Buffer.from(line)], SLOT_BYTES))));
    } catch {
      return false;
    }
    this.#isAllocated = true;
    this.#writes = writes;
    this.value = value;
    return true;
  }

  #overwrite(line: string, position: number): void {
    const file = openSync(this.path, 'r+');
    try {
      writeSync(file, line, position);
      fdatasyncSync(file);
    } finally {
      closeSync(file);
    }
  }

  /** A slot that a power cut has torn holds nothing. */
  #readSlot(text: string): void {
    for (const [key, value] of notesIn([text.slice(0, text.indexOf('\n'))])) {
      if (Number(key) <= this.#writes) continue;
      this.#writes = Number(key);
      this.value = value as Value | null;
    }
  }
}
