// What an operator signs. The update unit of an old package must go on reading this, so keys are only ever added.
import * as z from 'zod';
import { UsageError } from '../errors.ts';

export const MAX_MANIFEST_BYTES = 4096;
export const MAX_LIST_BYTES = 2 ** 20;
export const MAX_RELEASE_BYTES = 512 * 2 ** 20;
export const TRIAL_SECONDS = { least: 10, usual: 600, most: 3600 };
/** In the program's folder of a .deb, holding its `Build`. */
export const BUILD_FILE = 'build.json';

const MAX_FILES = 5000;

export const releaseVersionSchema = z.string().regex(/^\d[\w.+~-]{0,63}$/, "must be a package's version, such as 0.2.0-1");
export const architectureSchema = z.string().regex(/^[a-z\d]{1,16}$/);
export const sha256Schema = z.string().regex(/^[0-9a-f]{64}$/);
const bytesSchema = z.int().min(0).max(MAX_RELEASE_BYTES);

export const buildSchema = z.object({
  version: releaseVersionSchema,
  architecture: architectureSchema,
  /** The newest that it can read. */
  outbox_format: z.int().min(1),
});
export type Build = z.infer<typeof buildSchema>;

/** A file packed with Brotli. It is checked as it is, so nothing unsigned reaches a decompressor. */
const partSchema = z.object({ sha256: sha256Schema, bytes: bytesSchema });
export type Part = z.infer<typeof partSchema>;

const publicKeySchema = z.string().max(200);
export const fingerprintSchema = z.string().regex(/^[0-9a-f]{16}$/, "must be a key's fingerprint, as `release list` shows it");

/** What a gateway does to its trusted keys once it has confirmed the release. */
export const keyChangesSchema = z.object({
  trust: z.array(publicKeySchema).max(5).default([]),
  distrust: z.array(fingerprintSchema).max(20).default([]),
});
export type KeyChanges = z.infer<typeof keyChangesSchema>;

const manifestSchema = buildSchema.extend({
  format: z.literal(1),
  /** The newer versions that it may replace. */
  downgrade_from: z.array(releaseVersionSchema).max(20),
  trial_seconds: z.int().min(TRIAL_SECONDS.least).max(TRIAL_SECONDS.most),
  /** The signer's public key, in PEM. A gateway goes by its own keys, and never by this one. */
  key: publicKeySchema,
  ...keyChangesSchema.shape,
  /** The part that lists the files. */
  list: partSchema.extend({ bytes: bytesSchema.max(MAX_LIST_BYTES) }),
});
export type Manifest = z.infer<typeof manifestSchema>;

const fileSchema = z.object({
  // No name can be only dots, so none leads out of the program's folder.
  path: z.string().regex(/^(?=.{1,255}$)\.?[\w@][\w@.+-]*(\/\.?[\w@][\w@.+-]*)*$/, 'is not a plain relative path'),
  executable: z.boolean(),
  sha256: sha256Schema,
  bytes: bytesSchema,
  part: partSchema,
});
export type ReleaseFile = z.infer<typeof fileSchema>;

export const sumOfBytes = (items: { bytes: number }[]): number => items.reduce((sum, { bytes }) => sum + bytes, 0);

/** Files with the same content share one. */
export function partsOf(files: ReleaseFile[]): Part[] {
  return [...new Map(files.map(({ part }) => [part.sha256, part])).values()];
}

const listSchema = z
  .array(fileSchema)
  .max(MAX_FILES)
  .refine((files) => sumOfBytes(files) <= MAX_RELEASE_BYTES, 'is too large');

function parseJson<T>(what: string, schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw new UsageError(
      `its ${what} cannot be read (${issue ? `${issue.path.join('.')} ${issue.message}`.trim() : 'not JSON'})`,
    );
  }
}

export const parseManifest = (text: string): Manifest => parseJson('manifest', manifestSchema, text);
export const parseList = (text: string): ReleaseFile[] => parseJson('list of files', listSchema, text);
