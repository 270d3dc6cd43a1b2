import { readFileSync } from 'node:fs';
import type { Config } from '../config/load.ts';

function tokenOf(config: Config | null): string {
  try {
    return config?.cloud ? readFileSync(config.cloud.tokenFile, 'utf8').trim() : '';
  } catch {
    return '';
  }
}

/** Nothing that is reported should hold a secret. This is for one that was pasted where it does not belong. */
export function secretRemover(config: Config | null): (text: string) => string {
  const token = tokenOf(config);
  return (text) => (token ? text.replaceAll(token, '[removed]') : text).replace(/\bhf[a-z]\d?[_:.][\w-]{20,}/g, '[removed]');
}
