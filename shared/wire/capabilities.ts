// What a gateway can do beyond 0.1.0, as its hello announces it. The cloud goes by these, and never by a version number.
import * as z from 'zod';

/** Append only: a name keeps its meaning for ever. */
export const CAPABILITIES = [
  /** It takes `sections`, and answers for each. Which sections and keys it knows is in those answers. */
  'sections',
  /** It reads a command's `value`. 0.1.0 would drop it, and write whatever its file says under that name. */
  'command_values',
  /** It calls the cloud when nudged: remote management, as far as its file allows. */
  'calls',
  /** Behind an existing broker, it signs its frames with its token when the cloud asks. */
  'proof',
] as const;

/** What a cloud can do beyond 0.1.0, as its welcome announces it. */
export const CLOUD_CAPABILITIES = [
  'calls',
  /** It takes signs of life in place of heartbeats that would say nothing new, and frames that ask for no ack. */
  'quiet',
] as const;

export type Capability = (typeof CAPABILITIES)[number];

/** Any names, since a gateway may be newer than its cloud. */
export const capabilitiesSchema = z
  .array(z.string().regex(/^[\w.]{1,32}$/))
  .max(64)
  .readonly();
