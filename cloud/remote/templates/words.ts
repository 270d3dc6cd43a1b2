// What the CLI and the console say of a template's dry run. Forty sites with one change read as one.
import { firstFew } from '../../../shared/text/phrases.ts';
import type { SiteReview } from './request.ts';

export interface Shared {
  gateways: string[];
  text: string;
}

function grouped(entries: { gateway: string; key: string; text: string }[]): Shared[] {
  const groups = new Map<string, Shared>();
  for (const { gateway, key, text } of entries) {
    const group = groups.get(key) ?? { gateways: [], text };
    group.gateways.push(gateway);
    groups.set(key, group);
  }
  return [...groups.values()];
}

/** Sites at which the same lines change. The lines around them are those of the first. */
export function sharedDiffs(sites: SiteReview[]): Shared[] {
  const changed = sites.filter(({ diff, problems }) => diff !== '' && problems.length === 0);
  return grouped(changed.map(({ gateway, diff }) => ({ gateway, text: diff, key: diff.replace(/^[ @].*\n/gm, '') })));
}

export function problemLines(sites: SiteReview[]): string[] {
  const entries = sites.flatMap(({ gateway, problems }) =>
    problems.map(({ file, line, message }) => `${file}:${line}: ${message}`).map((text) => ({ gateway, text, key: text })),
  );
  return grouped(entries).map(({ gateways, text }) => `${text} (at ${firstFew(gateways, 5)})`);
}
