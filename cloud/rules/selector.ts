// The devices that a fleet rule goes to by their gateways' tags and their own profiles.
import * as z from 'zod';
import { plainText } from '../../shared/records/layout.ts';
import type { Sql } from '../platform/db/database.ts';
import { tagsSchema } from '../platform/tags.ts';

export const selectorSchema = z.object({
  tags: tagsSchema.default([]).describe('It follows the devices of gateways that have any of these'),
  profiles: z
    .array(plainText(128).trim().min(1))
    .max(100)
    .default([])
    .describe('It follows the devices that have any of these. With tags too, a device needs both'),
});
export type Selector = z.infer<typeof selectorSchema>;

export const NO_SELECTOR: Selector = { tags: [], profiles: [] };

export function tidied({ tags, profiles }: Partial<Selector>): Selector {
  return { tags: [...new Set(tags)].sort(), profiles: [...new Set(profiles)].sort() };
}

export function selectorInWords({ tags, profiles }: Selector): Record<string, string | null> {
  return { tags: tags.join(', ') || null, profiles: profiles.join(', ') || null };
}

const DEVICES = `holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key
  left join holdfast.layouts l on l.key = d.layout_key`;

/** SQL: `r` has tags or profiles, and they select the row of DEVICES. */
const SELECTS = `(r.tags <> '{}' or r.profiles <> '{}') and d.removed_at is null and g.revoked_at is null
  and (r.tags = '{}' or r.tags && g.tags) and (r.profiles = '{}' or l.profile = any(r.profiles))`;

export function selectedDevices(sql: Sql, { tags, profiles }: Selector): Promise<{ key: number; id: string }[]> {
  return sql.query(
    `select d.key, d.id from (select $1::text[] as tags, $2::text[] as profiles) r, ${DEVICES} where ${SELECTS} order by d.id`,
    [tags, profiles],
  );
}

/** SQL: the assignments that are missing (`is_wanted`) or no longer selected, on the gateways `g` that meet `condition`. */
export function unfollowedSql(condition: string): string {
  return `select r.key as rule_key, d.key as device_key, g.id as gateway_id, true as is_wanted
    from holdfast.fleet_rules r, ${DEVICES}
    where ${condition} and r.removed_at is null and ${SELECTS}
      and not exists (select from holdfast.rule_assignments where rule_key = r.key and device_key = d.key)
    union all
    select r.key, d.key, g.id, false
    from holdfast.rule_assignments a join holdfast.fleet_rules r on r.key = a.rule_key, ${DEVICES}
    where ${condition} and d.key = a.device_key and not a.is_named and (${SELECTS}) is not true`;
}

/** A slip in a tag or a profile would leave devices unwatched. It is no error, as a rule may be saved ahead of its sites. */
export async function selectorWarnings(sql: Sql, { tags, profiles }: Selector): Promise<string[]> {
  const rows = await sql.query<{ warning: string }>(
    `select format('No gateway has the tag %s yet.', tag) as warning from unnest($1::text[]) as tag
     where not exists (select from holdfast.gateways where tag = any(tags))
     union all select format('No device has the profile %s yet.', wanted) from unnest($2::text[]) as wanted
     where not exists (select from ${DEVICES} where l.profile = wanted and d.removed_at is null)`,
    [tags, profiles],
  );
  return rows.map(({ warning }) => warning);
}
