// Site documents as text: their custom profiles, and the difference between two.
import { createTwoFilesPatch } from 'diff';
import type { YamlFile } from '../config/yaml-file.ts';
import { isCustomProfile } from '../profiles/profile.ts';
import type { SiteDocument } from './document.ts';

/** Comparing takes time that grows with the square of the lines that differ. */
const MAX_CHANGED_LINES = 2000;

/** As its devices name them. The file need not be valid. */
export function customProfilesOf(file: YamlFile): Set<string> {
  const devices = file.valueAt(['devices']);
  const named: unknown[] = Array.isArray(devices) ? devices.map((device) => device?.profile) : [];
  return new Set(named.filter((name): name is string => typeof name === 'string' && isCustomProfile(name)));
}

/** PostgreSQL stores neither NUL nor half a surrogate pair. */
export function isStorable({ text, profiles }: SiteDocument): boolean {
  return ![text, ...Object.entries(profiles).flat()].some((part) => /[\0\p{Cs}]/u.test(part));
}

function diffTexts(name: string, before = '', after = ''): string {
  if (before === after) return '';
  const patch = createTwoFilesPatch(name, name, before, after, undefined, undefined, {
    maxEditLength: MAX_CHANGED_LINES,
    context: 3,
  });
  return patch?.replace(/^(Index: .*\n)?=+\n/, '') ?? `--- ${name}\n+++ ${name}\nMore than ${MAX_CHANGED_LINES} lines differ.\n`;
}

/** In unified format. Empty when they are the same. */
export function diffDocuments(before: SiteDocument, after: SiteDocument): string {
  const profiles = Object.keys({ ...before.profiles, ...after.profiles }).sort();
  return [
    diffTexts('configuration', before.text, after.text),
    ...profiles.map((name) => diffTexts(name, before.profiles[name], after.profiles[name])),
  ].join('');
}
