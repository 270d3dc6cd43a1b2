// The version that the cloud has set, and the outcome of its last offer. The daemon may write only in its data directory.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { codeOf } from '../../shared/errors.ts';
import { documentSchema } from '../../shared/site/document.ts';
import { outcomeSchema, uidSchema } from '../../shared/wire/config.ts';
import { syncFolder } from './replace-file.ts';

const savedVersionSchema = z.object({
  gateway: z.string(),
  uid: uidSchema,
  version: z.int(),
  hash: z.string(),
  fileHash: z.string(),
  document: documentSchema,
});
export type SavedVersion = z.infer<typeof savedVersionSchema>;

const attemptSchema = outcomeSchema.extend({
  gateway: z.string(),
  version: z.int(),
  /** Trials of it that have begun. Each is counted first, so one that kills the daemon counts too. */
  trials: z.int(),
  /** The permissions under which it was judged. */
  allowed: z.string(),
});
export type Attempt = z.infer<typeof attemptSchema>;

/** Written only once a version is confirmed, so a daemon that starts never finds one that is on trial. */
export const versionPath = (dataDir: string): string => join(dataDir, 'site.json');
export const attemptPath = (dataDir: string): string => join(dataDir, 'site-attempt.json');

/** What came for another id, as on a cloned card, does not count. */
function readOwn<Saved extends { gateway: string }>(path: string, schema: z.ZodType<Saved>, gateway: string): Saved | null {
  try {
    const saved = schema.safeParse(JSON.parse(readFileSync(path, 'utf8'))).data;
    if (!saved) throw new SyntaxError();
    return saved.gateway === gateway ? saved : null;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(codeOf(error))) return null;
    throw error instanceof SyntaxError ? new Error(`${path} is damaged`) : error;
  }
}

/** Throws when there is one that cannot be read. */
export function readSavedVersion(dataDir: string, gateway: string): SavedVersion | null {
  return readOwn(versionPath(dataDir), savedVersionSchema, gateway);
}

/** Without it the cloud merely offers the version again. */
export function readAttempt(dataDir: string, gateway: string): Attempt | null {
  try {
    return readOwn(attemptPath(dataDir), attemptSchema, gateway);
  } catch {
    return null;
  }
}

/** The file is in force from the next load on. */
export function forgetCloudVersion(dataDir: string): void {
  for (const path of [attemptPath(dataDir), versionPath(dataDir)]) rmSync(path, { force: true });
  if (existsSync(dataDir)) syncFolder(dataDir);
}
