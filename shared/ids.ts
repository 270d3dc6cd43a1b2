import * as z from 'zod';

// Ids appear in MQTT topics and Redis keys, so they exclude every character that has a meaning there.
export const gatewayIdSchema = z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 letters, digits, "_" or "-"');
export const deviceIdSchema = z.string().regex(/^[\w.-]{1,64}$/, 'must be 1 to 64 letters, digits, "_", "-" or "."');
export const variableSchema = deviceIdSchema;
export const epochIdSchema = z.string().regex(/^[0-9a-f]{16}$/);
