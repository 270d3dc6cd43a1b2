// Remote configuration. The gateway says what it runs; the cloud asks for the text that it lacks, or offers a version.
import * as z from 'zod';
import { packJson, unpackJson, verifyChecksum, withChecksum } from '../codec/envelope.ts';
import { messageOf, UsageError } from '../errors.ts';
import { documentSchema, type SiteDocument } from '../site/document.ts';

/** The part of a gateway's state, and the topic of nudges. The part is a hash of the report, which is sent only when that is new. */
export const CONFIG_TOPIC = 'config';
/** Small enough to hold an alarm up for only a moment on a slow link. */
export const CHUNK_BYTES = 4096;
export const MAX_PACKED_BYTES = 2 ** 20;
export const MAX_REASON_CHARACTERS = 2000;

const hash = z.string().regex(/^[0-9a-f]{16}$/);
const count = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const offset = count.max(MAX_PACKED_BYTES);
const reason = z
  .string()
  .max(MAX_REASON_CHARACTERS)
  .transform((text) => text.replace(/[^\P{Cc}\n]|\p{Cs}/gu, ' '));
export const uidSchema = z.string().regex(/^[0-9a-f]{32}$/);

export const outcomeSchema = z.object({
  uid: uidSchema,
  state: z.enum(['trying', 'running', 'refused', 'went_back']),
  reason: reason.nullable(),
});
export type Outcome = z.infer<typeof outcomeSchema>;

export const reportSchema = z.object({
  /** Of the document that it runs. */
  hash,
  /** Null when that is its own file's. */
  uid: uidSchema.nullable(),
  /** The hash of an edit of its file that is not in force. */
  edit: hash.nullable(),
  /** Why it has nothing of its own worth keeping: it is a new box, or its copy of the cloud's version is damaged. */
  lacks: reason.nullable(),
  /** Of the last version that it was offered. */
  outcome: outcomeSchema.nullable(),
});
export type Report = z.infer<typeof reportSchema>;

export const syncSchema = reportSchema.extend({
  /** Rises within a run, so that a late repeat changes nothing. */
  seq: count,
  digest: hash,
  /** Why the text that the cloud asked for will not come. */
  withheld: reason.nullable(),
});
export type Sync = z.infer<typeof syncSchema>;

export const offerSchema = z.object({ uid: uidSchema, version: count, bytes: offset });
export type Offer = z.infer<typeof offerSchema>;

export const syncReplySchema = z.object({
  wants: hash.optional(),
  /** The number that this cloud gives to what the gateway runs. */
  running: count.optional(),
  offer: offerSchema.optional(),
});
export type SyncReply = z.infer<typeof syncReplySchema>;

export const putSchema = z.object({ hash, offset, bytes: offset });
export const getSchema = z.object({ uid: uidSchema, offset });

export function packDocument({ text, profiles }: SiteDocument): Buffer {
  return withChecksum([packJson({ text, profiles })]);
}

export function unpackDocument(bytes: Buffer): SiteDocument {
  try {
    verifyChecksum(bytes);
    return documentSchema.parse(unpackJson(bytes.subarray(0, -4)));
  } catch (error) {
    throw new UsageError(`the configuration arrived damaged (${error instanceof z.ZodError ? 'wrong shape' : messageOf(error)})`);
  }
}
