// The options that several commands share.
import { userInfo } from 'node:os';
import { type Command, Option } from 'commander';
import * as z from 'zod';
import { cloudUrlSchema } from '../../shared/enrolment.ts';
import { parsedBy } from '../../shared/process/command-line.ts';
import { environment } from '../config.ts';
import { keySchema, limitSchema } from '../platform/paging.ts';

export interface DatabaseOptions {
  databaseUrl?: string;
  json?: boolean;
}

export interface RedisOptions {
  redisUrl?: string;
}

const redisUrlSchema = z
  .string()
  .refine(
    (url) => url === '' || (URL.canParse(url) && /^rediss?:\/\//.test(url)),
    'must look like redis://HOST:6379, or rediss:// for TLS.',
  );

/** Adds a subcommand that takes `--database-url` and `--json`. */
export function cloudCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .addOption(new Option('--database-url <url>', 'PostgreSQL 15 or later').env('DATABASE_URL'))
    .option('--json', 'print JSON');
}

/** For one that may be repeated, or list values with commas. */
export function listParsedBy<T>(schema: z.ZodType<T>): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, ...text.split(',').map(parsedBy(schema))];
}

export function redisOption(): Option {
  return new Option('--redis-url <url>', 'the Redis that caches device details, if there is one')
    .env('REDIS_URL')
    .argParser(parsedBy(redisUrlSchema, 'REDIS_URL'));
}

export function publicUrlOption(): Option {
  return new Option('--public-url <url>', 'where gateways reach this cloud: mqtts://ingest.example.com:8883')
    .env('HOLDFAST_PUBLIC_URL')
    .argParser(parsedBy(cloudUrlSchema));
}

export interface PageOptions {
  limit: number;
  before?: number;
}

export function withPaging(command: Command): Command {
  return command
    .addOption(new Option('--limit <count>', 'how many to show').argParser(parsedBy(limitSchema())).default(50))
    .option('--before <id>', 'continue with those older than this one', parsedBy(keySchema));
}

export function noteOlder(next: number | null): void {
  if (next !== null) console.error(`There are older ones: add --before ${next}`);
}

/** Who is recorded as having acted. */
export function actor(): string {
  try {
    return `cli:${environment().SUDO_USER ?? userInfo().username}`;
  } catch {
    // A container may run under a uid that has no name.
    return 'cli';
  }
}
