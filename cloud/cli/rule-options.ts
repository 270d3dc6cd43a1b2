// What the commands for alarms, messages and device commands share.
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { parsedBy } from '../../shared/process/command-line.ts';
import { keySchema, pageQuery } from '../platform/paging.ts';

const LOOK_EVERY_MS = 200;

export function withPaging(command: Command): Command {
  return command
    .addOption(new Option('--limit <count>', 'how many to show').argParser(parsedBy(pageQuery.limit)).default(50))
    .option('--before <id>', 'continue with those older than this one', parsedBy(keySchema));
}

export function noteOlder(next: number | null): void {
  if (next !== null) console.error(`There are older ones: add --before ${next}`);
}

/** Who is recorded as having acted. */
export function actor(): string {
  try {
    return `cli:${process.env.SUDO_USER ?? userInfo().username}`;
  } catch {
    // A container may run under a uid that has no name.
    return 'cli';
  }
}

/** Checks options together, with the schema that the API uses. */
export function checked<T>(
  schema: z.ZodType<T>,
  given: unknown,
  optionOf: (field: string) => string = (field) => `--${field}`,
): T {
  const { data, error } = schema.safeParse(given);
  if (error) throw new UsageError(error.issues.map(({ path, message }) => `${optionOf(String(path[0]))}: ${message}`).join('\n'));
  return data;
}

/** Looks again until it is no longer pending or the time is up, and returns what it saw last. */
export async function whilePending<T>(look: () => Promise<T>, isPending: (seen: T) => boolean, limitMs: number): Promise<T> {
  const deadlineMs = performance.now() + limitMs;
  for (;;) {
    const seen = await look();
    if (!isPending(seen) || performance.now() >= deadlineMs) return seen;
    await sleep(LOOK_EVERY_MS);
  }
}
