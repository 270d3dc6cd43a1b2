// A site document as a file on the operator's machine.
import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import type { SiteDocument } from '../../shared/site/document.ts';
import { customProfilesOf } from '../../shared/site/document-text.ts';

const SHOWN_FROM = /^# Shown from (\S+), version (\d+)\.[ \t]*(\r?\n|$)/gm;

/** The last line of `config show`. When it comes back in `config set`, its author has seen that version. */
export function shownFrom(gateway: string, version: number): string {
  return `# Shown from ${gateway}, version ${version}.`;
}

/** Undefined for one that is not there, which the cloud may have already. */
export function readProfileBeside(path: string, reference: string): string | undefined {
  const profile = resolve(dirname(path), reference);
  return statSync(profile, { throwIfNoEntry: false })?.isFile() ? readUserFile(profile) : undefined;
}

/** `-` is standard input. */
export function readSiteFile(
  path: string,
  gateway: string,
): SiteDocument & { name: string; seenVersion?: number; shownFrom?: string } {
  const name = path === '-' ? 'standard input' : path;
  const given = readUserFile(name, path === '-' ? 0 : path);
  const profiles = [...customProfilesOf(new YamlFile(name, given))].map((named) => [named, readProfileBeside(path, named)]);
  const marks = [...given.matchAll(SHOWN_FROM)];
  const seen = marks.find(([, id]) => id === gateway);
  return {
    name,
    // The lines after it keep their numbers.
    text: given.replace(SHOWN_FROM, (line, _id, _version, end, at) => (at + line.length === given.length ? '' : end)),
    profiles: Object.fromEntries(profiles.filter(([, text]) => text !== undefined)),
    seenVersion: seen && Number(seen[2]),
    shownFrom: (seen ?? marks[0])?.[1],
  };
}
