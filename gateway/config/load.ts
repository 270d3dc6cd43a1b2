import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { cloudUrlSchema } from '../../shared/enrolment.ts';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { documentHash, filesOf, readDocument, type SiteDocument, type SiteSettings } from '../../shared/site/document.ts';
import { filesIn } from '../../shared/site/files.ts';
import { type OutboxConfig, readOutbox } from '../../shared/site/outbox.ts';
import { type Permissions, permissionsSchema } from '../../shared/site/permissions.ts';
import { type LocalRules, readRules } from '../../shared/site/rules.ts';
import { type Sending, sendingKeys, sendingOf } from '../../shared/site/sending.ts';
import { readSite, type SiteConfig } from '../../shared/site/site.ts';
import { dataDirOf, openConfig } from './file.ts';
import { type Origin, sourceOf } from './origin.ts';
import { readSavedVersion } from './saved.ts';

export interface CloudConfig extends Sending {
  url: string;
  tokenFile: string;
  caFile: string | null;
}

export type { OutboxConfig };

export interface Config extends SiteConfig {
  path: string;
  id: string;
  dataDir: string;
  cloud: CloudConfig | null;
  remote: Permissions;
  outbox: OutboxConfig;
  metrics: { host: string; port: number } | null;
  rules: LocalRules;
  origin: Origin;
}

const cloudSchema = z.strictObject({
  url: cloudUrlSchema,
  token_file: z.string().min(1),
  ca_file: z.string().min(1).optional(),
  ...sendingKeys,
});

const metricsSchema = z.strictObject({ host: z.string().default('127.0.0.1'), port: z.number().int().min(1).max(65_535) });

const SECTIONS = ['id', 'data_dir', 'cloud', 'remote', 'outbox', 'metrics', 'buses', 'devices', 'rules'];
const sectionsSchema = z.strictObject(
  Object.fromEntries(SECTIONS.map((key) => [key, z.unknown().optional()])),
  'must hold settings such as "id: pump-07". `holdfast init` writes a starter file.',
);

/** The file alone. Throws InvalidFile with every problem in it, and in the profiles it names. */
export function loadFile(givenPath: string, file = openConfig(givenPath)): Config {
  const path = resolve(givenPath);
  const beside = (relative: string): string => resolve(dirname(path), relative);
  file.parse([], sectionsSchema);
  const id = file.parse(['id'], gatewayIdSchema) ?? 'gateway';
  const dataDir = dataDirOf(file);
  const cloud = file.parse(['cloud'], cloudSchema.nullish());
  const remote = file.parse(['remote'], permissionsSchema.nullish()) ?? permissionsSchema.parse({});
  const outbox = readOutbox(file);
  const metrics = file.parse(['metrics'], metricsSchema.nullish()) ?? null;
  const profiles: SiteDocument['profiles'] = {};
  const site = readSite(file, id, filesIn(dirname(path), profiles));
  const rules = readRules(file, site.devices);
  file.throwIfInvalid();
  return {
    path,
    id,
    dataDir,
    cloud: cloud
      ? {
          url: cloud.url,
          tokenFile: beside(cloud.token_file),
          caFile: cloud.ca_file ? beside(cloud.ca_file) : null,
          ...sendingOf(cloud),
        }
      : null,
    remote,
    outbox,
    metrics,
    ...site,
    rules,
    origin: {
      file: sourceOf(documentHash(file, profiles), { text: file.text, profiles }),
      cloud: null,
      isTrial: false,
      problem: null,
      setback: null,
    },
  };
}

/** A document that was checked when it was taken. */
export function settingsOf({ id, path }: Config, document: SiteDocument): SiteSettings {
  const file = new YamlFile('configuration', document.text);
  const settings = readDocument(file, id, filesOf(document, filesIn(dirname(path))));
  file.throwIfInvalid();
  return settings;
}

/** The only way by which a document gets into a configuration, so this is all that the cloud can change. */
export function withSettings(config: Config, settings: SiteSettings, origin: Origin): Config {
  const { buses, devices, rules, outbox, sending } = settings;
  return { ...config, buses, devices, rules, outbox, cloud: config.cloud && { ...config.cloud, ...sending }, origin };
}

/** The configuration in force: the file, with the cloud's version in place of its document if there is one. Throws as `loadFile`. */
export function loadConfig(givenPath: string, file = openConfig(givenPath)): Config {
  const own = loadFile(givenPath, file);
  try {
    const saved = readSavedVersion(own.dataDir, own.id);
    if (!saved || saved.hash === own.origin.file.hash) return own;
    const { uid, version, hash, fileHash, document } = saved;
    const cloud = { ...sourceOf(hash, document), uid, version, fileHash };
    return withSettings(own, settingsOf(own, document), { ...own.origin, cloud });
  } catch (error) {
    const isForbidden = codeOf(error) === 'EACCES';
    const cause = isForbidden ? `this user may not read ${own.dataDir}; use sudo` : messageOf(error).split('\n')[0];
    // The rest of 0.1.0's commands work without that permission, at a site that the cloud never configures.
    if (!isForbidden || own.remote.configure) own.origin.problem = `the cloud's version cannot be read: ${cause}`;
    return own;
  }
}
