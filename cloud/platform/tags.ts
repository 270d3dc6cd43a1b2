// Tags, by which rollouts and fleet rules name gateways.
import * as z from 'zod';

export const MAX_TAGS = 32;

/** Letter case is dropped, so that North and north are never two groups. */
export const tagSchema = z
  .string()
  .normalize()
  .toLowerCase()
  .regex(/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:-]{0,63}$/u, 'must be 1 to 64 letters, digits, "_", "-", "." or ":", such as north');

export const tagsSchema = z.array(tagSchema).max(MAX_TAGS);
