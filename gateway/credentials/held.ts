// The token and CA that were enrolled, and those that have replaced them over the link. The daemon may not write beside its
// configuration, so the latter are in the data directory, and count only while the enrolled files stay as they were.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { codeOf } from '../../shared/errors.ts';
import { joinCertificates } from '../../shared/wire/credentials.ts';
import type { CloudConfig } from '../config/load.ts';
import { replaceFile } from '../outbox/files.ts';

const heldSchema = z.object({
  enrolledToken: z.string(),
  enrolledCa: z.string().nullable(),
  /** The one that the cloud accepted last is first. A cloud that is restored from a backup needs an earlier one. */
  tokens: z.array(z.string()),
  /** Saved before the cloud hears of it, and never replaced while the cloud may take it. */
  next: z.string().nullable(),
  /** What the broker accepted last. An existing broker keeps the enrolled token, however often the cloud's is renewed. */
  password: z.string(),
  ca: z.string().nullable(),
});
export type Held = z.infer<typeof heldSchema>;

const MAX_TOKENS = 4;

export const credentialsPath = (dataDir: string): string => join(dataDir, 'credentials.json');

/** Null when there is none, or it is damaged. A file that cannot be read just now must not be taken for either. */
function readSaved(dataDir: string): Held | null {
  try {
    return heldSchema.safeParse(JSON.parse(readFileSync(credentialsPath(dataDir), 'utf8'))).data ?? null;
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

export function readHeld({ url, tokenFile, caFile }: CloudConfig, dataDir: string): Held {
  const enrolledToken = readFileSync(tokenFile, 'utf8').trim();
  const enrolledCa = caFile && new URL(url).protocol === 'mqtts:' ? readFileSync(caFile, 'utf8') : null;
  const enrolled: Held = { enrolledToken, enrolledCa, tokens: [], next: null, password: enrolledToken, ca: enrolledCa };
  const saved = readSaved(dataDir);
  if (!saved) return enrolled;
  const ca = saved.enrolledCa === enrolledCa ? saved.ca : enrolledCa;
  if (saved.enrolledToken === enrolledToken) return { ...saved, enrolledCa, ca };
  // Either it was enrolled again, and the file's CA is right, or only its token was changed by hand, and the saved one is.
  return { ...enrolled, ca: ca && enrolledCa && ca !== enrolledCa ? joinCertificates(enrolledCa, ca) : ca };
}

/** Its group may read it only if that of the enrolled token may. */
export function saveHeld({ tokenFile }: CloudConfig, dataDir: string, held: Held): void {
  const mode = 0o600 | (statSync(tokenFile).mode & 0o040);
  replaceFile(credentialsPath(dataDir), JSON.stringify({ ...held, tokens: held.tokens.slice(0, MAX_TOKENS) }), mode);
}

/** Each token that may hold, once, and the likeliest first. */
export function tokensOf({ tokens, next, enrolledToken }: Held, ...first: (string | null)[]): string[] {
  return [...new Set([...first, tokens[0] ?? enrolledToken, next, ...tokens, enrolledToken])].filter((token) => token !== null);
}
