import * as z from 'zod';
import { deviceIdSchema } from '../ids.ts';
import { ratioSchema } from '../records/layout.ts';

/** A ratio and the time from which it holds. */
const ratioFromSchema = z.object({ fromMs: z.number(), ratio: ratioSchema });

const deviceSettingsSchema = z.object({
  id: deviceIdSchema,
  /** Oldest first. */
  ct: z.array(ratioFromSchema),
  vt: z.array(ratioFromSchema),
  commandTimeoutMs: z.number().int().positive(),
  commandMaxRetry: z.number().int().nonnegative(),
  /** Rule groups assigned in the cloud. Each is checked by itself, so one that is refused does not hold up the rest. */
  groups: z.array(z.object({ name: z.string(), hash: z.string(), definition: z.unknown() })),
});

/** Everything the cloud decides for one gateway. */
export const settingsSchema = z.object({
  /** Rises with each change. A gateway ignores settings that are not newer than its own, unless those came for another identity. */
  version: z.number().int().nonnegative(),
  maxPayloadBytes: z.number().int().positive(),
  devices: z.array(deviceSettingsSchema),
});

export type Settings = z.infer<typeof settingsSchema>;
export type DeviceSettings = z.infer<typeof deviceSettingsSchema>;

export const DEFAULT_COMMAND_POLICY = { commandTimeoutMs: 20_000, commandMaxRetry: 3 };
export const NO_SETTINGS: Settings = { version: 0, maxPayloadBytes: 65_535, devices: [] };

/** The cloud asks for one of a device's declared writes. It repeats the request until a result is recorded. */
export const commandRequestSchema = z.object({
  id: z.string().regex(/^[\w-]{1,64}$/),
  device: deviceIdSchema,
  name: z.string().max(64),
  /** On the cloud's clock. */
  expiresAtMs: z.number(),
  timeoutMs: z.number().int().positive(),
  maxRetry: z.number().int().nonnegative(),
});

export type CommandRequest = z.infer<typeof commandRequestSchema>;
