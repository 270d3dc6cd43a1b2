// The calls by which a gateway fetches a release, and says what became of it.
import * as z from 'zod';
import { plainText } from '../records/layout.ts';
import {
  architectureSchema,
  MAX_MANIFEST_BYTES,
  MAX_RELEASE_BYTES,
  releaseVersionSchema,
  sha256Schema,
} from '../release/manifest.ts';

export const MAX_PIECE_BYTES = 65_536;
export const MAX_DETAIL_CHARACTERS = 500;

/** One try of one release at one gateway. It is random, so a restored cloud cannot repeat one. */
export const attemptSchema = z.string().regex(/^[0-9a-f]{16}$/);

/** The reply to `release`, unless nothing waits. */
export const offerSchema = z.object({
  attempt: attemptSchema,
  manifest: z.string().max(MAX_MANIFEST_BYTES),
  signature: z.base64().max(88),
});
export type Offer = z.infer<typeof offerSchema>;

/** `release.piece`. The reply's data may be shorter than was asked for. */
export const pieceSchema = z.object({
  part: sha256Schema,
  from: z.int().min(0).max(MAX_RELEASE_BYTES),
  bytes: z.int().min(1).max(MAX_PIECE_BYTES),
});

/** `refused` changed nothing. `failed` was tried, and the gateway went back. */
export const ENDINGS = ['installed', 'refused', 'failed'] as const;

/** `release.progress`. It is refused once the offer has been withdrawn, which `trying` puts an end to. */
export const progressSchema = z.object({
  attempt: attemptSchema,
  state: z.enum(['downloading', 'trying', ...ENDINGS]),
  detail: plainText(MAX_DETAIL_CHARACTERS).nullable(),
});
export type Progress = z.infer<typeof progressSchema>;

/** The part `update` of a gateway's state. `build` is null unless it is the .deb under systemd. */
export const updateStateSchema = z.object({
  build: z.object({ version: releaseVersionSchema, architecture: architectureSchema }).nullable(),
  /** What this run is working on. */
  attempt: attemptSchema.optional(),
});
export type UpdateState = z.infer<typeof updateStateSchema>;
