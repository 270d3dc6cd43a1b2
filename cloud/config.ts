// The one place where the cloud reads its environment. Everything else is given values.

import { readFileSync } from 'node:fs';
import { unescape as percentDecode } from 'node:querystring';
import * as z from 'zod';
import { messageOf, UsageError } from '../shared/errors.ts';
import { isLoopback } from '../shared/loopback.ts';
import { parsedBy } from '../shared/process/command-line.ts';
import { durationBetween } from '../shared/text/units.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface MailServer {
  url: URL;
  from: string;
}

export const DEFAULT_HISTORICAL_AFTER_MS = 300_000;
const SECRET_FILE_VARIABLE = /^(DATABASE_URL|PGPASSWORD|REDIS_URL|SMTP_URL|HOLDFAST_\w+_URL)_FILE$/;
const smtpUrlSchema = z.url({
  protocol: /^smtps?$/,
  hostname: /./,
  error: 'must look like smtps://USER:PASSWORD@mail.example.com:465, with special characters percent-encoded.',
});

let snapshot: Environment | undefined;

/** Reads it at the first call, and completes it in place for commander and pg, which look there themselves. */
export function environment(): Environment {
  if (snapshot) return snapshot;
  const { env } = process;
  for (const variable of Object.keys(env)) {
    const value = env[variable];
    // Compose passes a variable that is not set as empty text.
    if (value === '' && variable.startsWith('HOLDFAST_')) delete env[variable];
    // Docker and Kubernetes hand secrets over as files. A variable that is set itself wins.
    const name = SECRET_FILE_VARIABLE.exec(variable)?.[1];
    try {
      if (name && value) env[name] ||= readFileSync(value, 'utf8').trim();
    } catch (error) {
      throw new UsageError(`Cannot read ${variable}: ${messageOf(error)}`);
    }
  }
  snapshot = { ...env };
  return snapshot;
}

/** An alarm that arrives later than this is historical: it goes into a summary, and gets no message of its own. */
export function historicalAfterMsOf({ HOLDFAST_HISTORICAL_AFTER: given }: Environment): number {
  return given
    ? parsedBy(durationBetween(1000, 30 * 86_400_000), 'HOLDFAST_HISTORICAL_AFTER')(given)
    : DEFAULT_HISTORICAL_AFTER_MS;
}

/** Null when there is none. */
export function mailServerOf({ SMTP_URL, SMTP_FROM }: Environment): MailServer | null {
  if (!SMTP_URL) return null;
  const url = new URL(parsedBy(smtpUrlSchema, 'SMTP_URL')(SMTP_URL));
  const user = percentDecode(url.username);
  return {
    url,
    from: SMTP_FROM || (user.includes('@') ? user : `holdfast@${isLoopback(url.hostname) ? 'localhost' : url.hostname}`),
  };
}
