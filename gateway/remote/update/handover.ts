// The files by which the daemon and the update unit talk. Each writes only in its own folder.
// The unit is the package's, and may be much older than the daemon, so keys are only ever added.
import { closeSync, constants, fstatSync, openSync, readSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { plainText } from '../../../shared/records/layout.ts';
import { BUILD_FILE, type Build, buildSchema, keyChangesSchema, releaseVersionSchema } from '../../../shared/release/manifest.ts';
import { attemptSchema, ENDINGS, MAX_DETAIL_CHARACTERS, offerSchema } from '../../../shared/wire/releases.ts';
import { syncFolder } from '../../outbox/files.ts';
import type { Install } from '../../platform/install.ts';

const MAX_NOTE_BYTES = 2 ** 20;
const detailSchema = plainText(MAX_DETAIL_CHARACTERS).nullable();

/** The devices that answered the version before, and that the new one must read. */
const answeringSchema = z.array(z.string()).default([]);

const outcomeSchema = z.object({
  attempt: attemptSchema,
  /** Null when its signature was not good. */
  version: releaseVersionSchema.nullable(),
  state: z.enum(ENDINGS),
  detail: detailSchema,
});
export type Outcome = z.infer<typeof outcomeSchema>;

const trialSchema = keyChangesSchema.extend({
  attempt: attemptSchema,
  version: releaseVersionSchema,
  seconds: z.number(),
  starts: z.number(),
  answering: answeringSchema,
  verdict: outcomeSchema.pick({ state: true, detail: true }).optional(),
});
export type Trial = z.infer<typeof trialSchema>;

const NOTES = {
  /** Writing it starts the unit. */
  request: ['downloads', offerSchema.extend({ answering: answeringSchema })],
  /** From the version on trial: what it has not done yet, or null. */
  health: ['downloads', z.object({ attempt: attemptSchema, lacking: detailSchema })],
  /** There from before the switch until after it is confirmed or undone. While it is, systemd keeps the unit running. */
  trial: ['updates', trialSchema],
  /** The trial that a .deb has ended. Its `postinst` moves the note here, or the attempt would be offered and taken again. */
  replaced: ['updates', trialSchema],
  /** Newest first. */
  outcomes: ['updates', z.array(outcomeSchema)],
} as const;
type Name = keyof typeof NOTES;
type Note<N extends Name> = z.infer<(typeof NOTES)[N][1]>;

export const notePath = (install: Install, name: Name): string => join(install[NOTES[name][0]], `${name}.json`);

/** Root reads the daemon's files with this. It follows no link, and waits on no pipe. */
export function openPlainFile(path: string): number {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  if (fstatSync(file).isFile()) return file;
  closeSync(file);
  throw new Error(`${path} is not a plain file`);
}

export function readPlainFile(path: string, maxBytes: number): Buffer {
  const file = openPlainFile(path);
  try {
    const bytes = Buffer.alloc(Math.min(maxBytes, fstatSync(file).size));
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

/** Null when it is missing, or is not what it should be. */
export function readNote<N extends Name>(install: Install, name: N): Note<N> | null {
  try {
    return NOTES[name][1].parse(JSON.parse(readPlainFile(notePath(install, name), MAX_NOTE_BYTES).toString())) as Note<N>;
  } catch {
    return null;
  }
}

/** Both ends must be able to read it, and after a power cut it is the old one or the new one. */
export function writeNote<N extends Name>(install: Install, name: N, note: Note<N>): void {
  const path = notePath(install, name);
  writeFileSync(`${path}.new`, JSON.stringify(note), { flush: true, mode: 0o644 });
  renameSync(`${path}.new`, path);
  syncFolder(dirname(path));
}

export function outcomeOf(install: Install, attempt: string): Outcome | undefined {
  const recorded = readNote(install, 'outcomes')?.find((outcome) => outcome.attempt === attempt);
  const replaced = recorded ? null : readNote(install, 'replaced');
  if (replaced?.attempt !== attempt) return recorded;
  return { attempt, version: replaced.version, state: 'failed', detail: 'a .deb was installed by hand during its trial' };
}

export function readBuild(program: string): Build {
  return buildSchema.parse(JSON.parse(readPlainFile(join(program, BUILD_FILE), MAX_NOTE_BYTES).toString()));
}

export const asDetail = (text: string): string => text.slice(0, MAX_DETAIL_CHARACTERS).replace(/[\p{Cc}\p{Cs}]+/gu, ' ');
