/** Wrong usage or configuration: exit status 2. Any other error ends a command with status 1. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  // Node reports a failed connection to a name with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system, SQLite or PostgreSQL error, or '' when it has none. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | null)?.code ?? '');
}
