import { type Command, CommanderError, InvalidArgumentError } from 'commander';
import type * as z from 'zod';
import { messageOf, UsageError } from '../errors.ts';

/** Runs a program with the exit statuses both executables promise, and never shows a stack trace. */
export async function runProgram(program: Command): Promise<void> {
  // `holdfast outbox export | head` is not a failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  const overrideExit = (command: Command): void => command.exitOverride().commands.forEach(overrideExit);
  overrideExit(program);
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      return;
    }
    console.error(messageOf(error));
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}

/**
 * A commander parser for an option or argument. Commander's error repeats the text, so give a `name` for one that may
 * hold a secret, or that commander does not parse.
 */
export function parsedBy<T>(schema: z.ZodType<T>, name?: string): (text: string) => T {
  return (text) => {
    const result = schema.safeParse(text);
    if (result.success) return result.data;
    const message = result.error.issues[0]?.message ?? 'is not valid';
    throw name ? new UsageError(`${name} ${message}`) : new InvalidArgumentError(message);
  };
}

export function checkTimeRange({ from, to }: { from?: number; to?: number }): void {
  if (from !== undefined && to !== undefined && from >= to) throw new UsageError('--from must be before --to.');
}

export function printResult<T>(options: { json?: boolean }, result: T, forPeople: (result: T) => string): void {
  console.log(options.json ? JSON.stringify(result, null, 2) : forPeople(result));
}

/** Help text for `addHelpText('after', …)`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
