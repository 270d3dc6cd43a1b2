// The file that `rules apply` reads: a `rules:` list as in a gateway's file, with fleet-wide device ids, tags and profiles.
import * as z from 'zod';
import type { YamlFile, YamlPath } from '../../shared/config/yaml-file.ts';
import type { Group } from '../../shared/rules/definition.ts';
import { readGroups } from '../../shared/rules/file.ts';
import type { Sql } from '../platform/db/database.ts';
import { type FleetRule, findDevices } from './fleet-rules.ts';
import { type Selector, selectorSchema } from './selector.ts';

// A file cut short must not read as "no rules", which --prune would act on.
const fileSchema = z.strictObject(
  { rules: z.unknown().refine((rules) => rules != null, 'is required: a list of rule groups, or []') },
  'must start with "rules:"',
);

const TARGET_KEYS = ['device', 'devices', 'tag', 'tags', 'profile', 'profiles'];

/** Like `device` and `devices`, each has a key for one and a key for a list. */
function readSelector(file: YamlFile, path: YamlPath): Selector {
  const read = (one: 'tag' | 'profile'): string[] => {
    const list = selectorSchema.shape[`${one}s`].unwrap();
    const filled = z
      .array(z.unknown(), `must be a list, such as [a, b]`)
      .min(1, 'is empty. Leave it out, or name some')
      .pipe(list);
    return [
      ...[file.parse([...path, one], list.element.optional()) ?? []].flat(),
      ...(file.parse([...path, `${one}s`], filled.optional()) ?? []),
    ];
  };
  return { tags: read('tag'), profiles: read('profile') };
}

/** Throws InvalidFile with every problem. */
export async function readFleetRules(sql: Sql, file: YamlFile): Promise<FleetRule[]> {
  if (file.valueAt([]) === null) file.report([], 'is empty. It must start with "rules:"');
  else file.parse([], fileSchema);
  const listed = readGroups(file, ['rules'], TARGET_KEYS).map((entry) => ({ ...entry, ...readSelector(file, entry.path) }));
  const { keys, problemOf } = await findDevices(
    sql,
    listed.flatMap(({ devices }) => devices.map(({ name }) => name)),
  );
  const names = new Set<unknown>();
  for (const { path, devices, group } of listed) {
    const saysNone = TARGET_KEYS.every((key) => file.valueAt([...path, key]) === undefined);
    if (saysNone)
      file.report([...path, 'devices'], 'is required. To keep a rule without assigning it, write []. Or give tags or profiles');
    for (const device of devices) if (!keys.has(device.name)) file.report(device.path, problemOf(device.name));
    const name = group?.name ?? file.valueAt([...path, 'name']);
    if (name && names.has(name))
      file.report([...path, 'name'], `another fleet rule is named "${name}". Join their devices, or give each its own name`);
    names.add(name);
  }
  file.throwIfInvalid();
  return listed.flatMap(({ group, devices, tags, profiles }) =>
    group ? [{ group, tags, profiles, devices: devices.map(({ name }) => name) }] : [],
  );
}

/** What would keep these rules from telling anyone as they intend. Neither is an error: it can be set afterwards. */
export async function missingAudience(sql: Sql, groups: Group[]): Promise<{ problem: string; remedy: string }[]> {
  const actions = groups.flatMap((group) => [group.on_trigger, group.on_reset]);
  const rows = await sql.query<{ template: string | null; role: string | null }>(
    `(select unnest($1::text[]) as template, null::text as role except select name, null from holdfast.templates)
     union all (select null::text, unnest($2::text[]) except select null, unnest(roles) from holdfast.contacts where removed_at is null)
     order by 1, 2`,
    [actions.flatMap(({ template }) => template ?? []), actions.flatMap(({ notify }) => notify)],
  );
  return rows.map(({ template, role }) =>
    template === null
      ? { problem: `No contact has the role ${role}, so it gets no messages.`, remedy: 'To add one: holdfast-cloud contact set' }
      : {
          problem: `There is no template "${template}", so the standard wording is used.`,
          remedy: 'To add it: holdfast-cloud template set',
        },
  );
}
