// The one string that carries all a gateway needs to join a cloud.
import * as z from 'zod';
import { packJson, unpackJson, verifyChecksum, withChecksum } from './codec/envelope.ts';
import { UsageError } from './errors.ts';
import { gatewayIdSchema } from './ids.ts';
import { isLoopback } from './loopback.ts';

export const cloudUrlSchema = z.string().superRefine((text, context) => {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url?.hostname || !['mqtt:', 'mqtts:'].includes(url.protocol)) context.addIssue('must look like mqtts://host:8883');
  else if (url.username || url.password) context.addIssue('must not hold credentials: the token goes in token_file');
  else if (url.protocol === 'mqtt:' && !isLoopback(url.hostname)) {
    context.addIssue('mqtt:// would send the token in clear; use mqtts:// for any host but this one');
  }
});

const enrolmentSchema = z.object({
  id: gatewayIdSchema,
  url: cloudUrlSchema,
  token: z.string().regex(/^[\w-]{1,256}$/),
  /** In PEM. Null when the system's own roots will do, or there is no TLS. */
  ca: z.string().nullable(),
});

export type Enrolment = z.infer<typeof enrolmentSchema>;

const PREFIX = 'hf1_';

export function encodeEnrolment(enrolment: Enrolment): string {
  return PREFIX + withChecksum([packJson(enrolment)]).toString('base64url');
}

/** Forgives the quotes and line breaks that mail and chat add. Its errors never repeat the string, which is a secret. */
export function decodeEnrolment(text: string): Enrolment {
  const tidied = text.replace(/[^\w-]/g, '');
  if (!tidied.startsWith(PREFIX)) {
    throw new UsageError(`That is not an enrolment string. \`holdfast-cloud gateway add\` prints one, starting with ${PREFIX}.`);
  }
  try {
    const bytes = Buffer.from(tidied.slice(PREFIX.length), 'base64url');
    verifyChecksum(bytes);
    return enrolmentSchema.parse(unpackJson(bytes.subarray(0, -4)));
  } catch {
    throw new UsageError('The enrolment string is damaged or cut short. Copy the whole of it again.');
  }
}
