// How the CLI and the console speak of a configuration's versions.

export const STATE_WORDS = {
  waiting: 'waiting for the gateway',
  trying: 'on trial',
  running: 'running',
  refused: 'refused',
  went_back: 'tried and undone',
  conflict: 'in conflict',
  superseded: 'superseded',
} as const;

export function authorOf({ origin, author }: { origin: 'cloud' | 'found' | 'edit'; author: string | null }): string {
  return author ?? (origin === 'found' ? 'found on the gateway' : 'changed at the site');
}
