import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { cloudUrlSchema } from '../../shared/enrolment.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { filesIn } from '../../shared/site/files.ts';
import { type OutboxConfig, readOutbox } from '../../shared/site/outbox.ts';
import { type Permissions, permissionsSchema } from '../../shared/site/permissions.ts';
import { type LocalRules, readRules } from '../../shared/site/rules.ts';
import { type Sending, sendingKeys, sendingOf } from '../../shared/site/sending.ts';
import { readSite, type SiteConfig } from '../../shared/site/site.ts';
import { dataDirOf, openConfig } from './file.ts';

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

/** Throws InvalidFile with every problem in the file, and in the profiles it names. */
export function loadConfig(givenPath: string, file = openConfig(givenPath)): Config {
  const path = resolve(givenPath);
  const beside = (relative: string): string => resolve(dirname(path), relative);
  file.parse([], sectionsSchema);
  const id = file.parse(['id'], gatewayIdSchema) ?? 'gateway';
  const dataDir = dataDirOf(file);
  const cloud = file.parse(['cloud'], cloudSchema.nullish());
  const remote = file.parse(['remote'], permissionsSchema.nullish()) ?? permissionsSchema.parse({});
  const outbox = readOutbox(file);
  const metrics = file.parse(['metrics'], metricsSchema.nullish()) ?? null;
  const site = readSite(file, id, filesIn(dirname(path)));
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
  };
}
