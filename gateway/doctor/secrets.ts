import type { Config } from '../config/load.ts';
import { readHeld, tokensOf } from '../credentials/held.ts';

/** The enrolled one, and those that have replaced it. */
function tokensIn(config: Config | null): string[] {
  try {
    return config?.cloud ? tokensOf(readHeld(config.cloud, config.dataDir)).filter(Boolean) : [];
  } catch {
    return [];
  }
}

/** Nothing that is reported should hold a secret. This is for one that was pasted where it does not belong. */
export function secretRemover(config: Config | null): (text: string) => string {
  const tokens = tokensIn(config);
  return (text) =>
    tokens
      .reduce((rest, token) => rest.replaceAll(token, '[removed]'), text)
      .replace(/\bhf[a-z]\d?[_:.][\w-]{20,}/g, '[removed]');
}
