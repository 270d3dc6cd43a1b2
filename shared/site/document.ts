// The site document: the part of a gateway's configuration that the cloud keeps a copy of, and may set.
import * as z from 'zod';
import type { YamlFile } from '../config/yaml-file.ts';
import { UsageError } from '../errors.ts';
import { isCustomProfile, loadProfile, type Profile, parseProfile } from '../profiles/profile.ts';
import { canonicalJson, shortHash } from '../rules/hash.ts';
import type { SiteFiles } from './files.ts';
import { type OutboxConfig, readOutbox } from './outbox.ts';
import { type RuledSite, readRules } from './rules.ts';
import { type Sending, sendingKeys, sendingOf } from './sending.ts';
import { readSite } from './site.ts';

export const documentSchema = z.object({
  /** YAML. */
  text: z.string(),
  /** The text of each custom profile, under the name that `profile:` gives it. That name is never opened as a path. */
  profiles: z.record(z.string(), z.string()),
});
export type SiteDocument = z.infer<typeof documentSchema>;

export interface SiteSettings extends RuledSite {
  outbox: OutboxConfig;
  sending: Sending;
}

export const DOCUMENT_SECTIONS = ['buses', 'devices', 'rules', 'outbox', 'cloud'];
const LOCAL_SECTIONS = ['id', 'data_dir', 'remote', 'local', 'metrics'];
export const LOCAL_CLOUD_KEYS = ['url', 'token_file', 'ca_file'];
const STAYS_LOCAL = "belongs in the gateway's own file, and the cloud cannot set it. Remove it";

const isMapping = (value: unknown): value is object => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Opens no file that the document names. */
export function filesOf({ profiles }: SiteDocument, ports: Omit<SiteFiles, 'profile'>): SiteFiles {
  return {
    ...ports,
    profile(reference): Profile {
      if (!isCustomProfile(reference)) return loadProfile(reference);
      const text = profiles[reference];
      if (text === undefined) throw new UsageError(`the custom profile ${reference} did not come with this configuration`);
      return parseProfile(reference, text);
    },
  };
}

function readSending(file: YamlFile): Sending {
  const cloud = file.valueAt(['cloud']);
  const local = LOCAL_CLOUD_KEYS.filter((key) => isMapping(cloud) && key in cloud);
  for (const key of local) file.report(['cloud', key], STAYS_LOCAL);
  return sendingOf(file.parse(['cloud'], (local.length > 0 ? z.object : z.strictObject)(sendingKeys).nullish()) ?? {});
}

/** Problems are noted in `file`. */
export function readDocument(file: YamlFile, gatewayId: string, files: SiteFiles): SiteSettings {
  const root = file.valueAt([]);
  // An empty file is more often a failed export than a wish to stop measuring.
  if (!isMapping(root)) file.report([], 'must hold buses and devices. For a site without any, write "devices: []"');
  for (const key of Object.keys(isMapping(root) ? root : {}))
    if (!DOCUMENT_SECTIONS.includes(key)) file.report([key], LOCAL_SECTIONS.includes(key) ? STAYS_LOCAL : 'unknown key');
  const site = readSite(file, gatewayId, files);
  return { ...site, rules: readRules(file, site.devices), outbox: readOutbox(file), sending: readSending(file) };
}

/** The document's part of a gateway's file, or the whole of a document. Empty sections are left out. */
export function documentValues(file: YamlFile): Record<string, unknown> {
  const sending = Object.entries(file.valueAt(['cloud']) ?? {}).filter(([key]) => !LOCAL_CLOUD_KEYS.includes(key));
  const sections = DOCUMENT_SECTIONS.map((key) => [key, key === 'cloud' ? Object.fromEntries(sending) : file.valueAt([key])]);
  return Object.fromEntries(sections.filter(([, value]) => Object.keys(value ?? {}).length > 0));
}

/** Comments, layout and the order of keys do not change it. */
export function documentHash(file: YamlFile, profiles: SiteDocument['profiles']): string {
  return shortHash(canonicalJson([documentValues(file), profiles]));
}
