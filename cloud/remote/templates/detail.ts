// A site template with all that is shown of it.
import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { parseTemplate } from './placeholders.ts';
import { listSites, templateSiteSchema } from './sites.ts';
import { findTemplate, listRevisions, revisionSchema, siteTemplateSchema } from './store.ts';
import { namesOf, valuesAsCsv } from './values.ts';

export const templateDetailSchema = siteTemplateSchema.extend({
  placeholders: z.array(z.string()),
  values_csv: z.string().describe('The values again, with an empty row for each of its sites that has none'),
  sites: z.array(templateSiteSchema).describe('Against the newest revision, worst first'),
  revisions: z.array(revisionSchema).describe('The last 100, newest first'),
});
export type TemplateDetail = z.infer<typeof templateDetailSchema>;

export async function templateDetail(sql: Sql, name: string, revision?: number): Promise<TemplateDetail> {
  const template = await findTemplate(sql, name, revision);
  const revisions = await listRevisions(sql, name);
  const sites = await listSites(sql, revisions[0] ?? template);
  const placeholders = namesOf(parseTemplate(name, template.text).placeholders);
  const known = new Set(template.values.map(({ gateway }) => gateway));
  const empty = sites.filter(({ gateway }) => !known.has(gateway)).map(({ gateway }) => ({ gateway, values: {} }));
  const values_csv = await valuesAsCsv(placeholders, [...template.values, ...empty]);
  return { ...template, placeholders, values_csv, sites, revisions };
}
