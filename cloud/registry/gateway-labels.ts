// What an operator says of a gateway: its name, its tags and its time zone.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { plainText } from '../../shared/records/layout.ts';
import { describeDifferences, recordChange } from '../platform/changes.ts';
import type { Database, Sql, Transaction } from '../platform/db/database.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { noticeSql } from '../platform/notices.ts';
import { MAX_TAGS, tagsSchema } from '../platform/tags.ts';
import { addGateway } from './gateways.ts';

export const labelsSchema = z.object({
  name: z.string().nullable(),
  tags: z.array(z.string()),
  timezone: z.string().nullable().describe("The site's IANA time zone"),
});
export type Labels = z.infer<typeof labelsSchema>;

export const labelChangeSchema = z.strictObject({
  name: plainText(128).trim().nullish().describe('Null or empty removes it'),
  timezone: plainText(64).trim().nullish().describe('An IANA time zone. Null or empty removes it'),
  tags: tagsSchema.optional().describe('Added to those that it has'),
  remove_tags: tagsSchema.optional(),
});
export type LabelChange = z.infer<typeof labelChangeSchema>;

/** Intl gives some zones a former name, such as Asia/Calcutta for Asia/Kolkata, so it only mends the letter case. */
async function checkedZone(given: string): Promise<string> {
  const known = (await import('../../shared/text/zones.ts')).zoneNamed(given);
  return known.toLowerCase() === given.toLowerCase() ? known : given;
}

export async function labelGateway(tx: Transaction, id: string, change: LabelChange, actor: string): Promise<Labels> {
  const key = await gatewayKeyOf(tx, id);
  const text = 'select name, tags, timezone from holdfast.gateways where key = $1 for no key update';
  const [before] = (await tx.query(text, [key])) as [Labels];
  const { name = before.name, timezone = before.timezone, tags = [], remove_tags = [] } = change;
  const both = tags.find((tag) => remove_tags.includes(tag));
  if (both) throw new UsageError(`The tag ${both} cannot be both added and removed.`);
  const after: Labels = {
    name: name || null,
    tags: [...new Set([...before.tags, ...tags])].filter((tag) => !remove_tags.includes(tag)).sort(),
    timezone: timezone ? await checkedZone(timezone) : null,
  };
  if (after.tags.length > MAX_TAGS) throw new UsageError(`A gateway can have at most ${MAX_TAGS} tags.`);
  const inWords = (labels: Labels): Record<string, unknown> => ({ ...labels, tags: labels.tags.join(', ') || null });
  const detail = describeDifferences(inWords(before), inWords(after));
  if (!detail) return after;
  await tx.query('update holdfast.gateways set name = $2, tags = $3::text[], timezone = $4 where key = $1', [
    key,
    after.name,
    after.tags,
    after.timezone,
  ]);
  await recordChange(tx, actor, { kind: 'gateway', subject: id, action: 'changed', detail });
  // Fleet rules that go by tag then look at its devices again.
  await tx.query(`select ${noticeSql('deviceChanged', 'id')} from holdfast.devices where gateway_key = $1`, [key]);
  return after;
}

/** Returns its token. A wrong label adds no gateway. */
export function addLabelledGateway(db: Database, id: string, labels: LabelChange, actor: string): Promise<string> {
  return db.transaction(async (tx) => {
    const token = await addGateway(tx, id);
    await recordChange(tx, actor, { kind: 'gateway', subject: id, action: 'added' });
    await labelGateway(tx, id, labels, actor);
    return token;
  });
}

export const tagCountSchema = z.object({ tag: z.string(), gateways: z.number() });

export function listTags(sql: Sql): Promise<z.infer<typeof tagCountSchema>[]> {
  return sql.query('select tag, count(*) as gateways from holdfast.gateways, unnest(tags) as tag group by tag order by tag');
}

/** That of its gateway, if that has one. */
export async function zoneOfDevice(sql: Sql, id: string): Promise<string | null> {
  const [row] = await sql.query<Pick<Labels, 'timezone'>>(
    'select g.timezone from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key where d.id = $1',
    [id],
  );
  return row?.timezone ?? null;
}
