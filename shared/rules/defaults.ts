// Keeps a rule the same across versions when a key with a default is added to the syntax. A default itself must never change.
import type * as z from 'zod';
import { actionSchema, type Group, type GroupSyntax, groupSchema, groupSyntax, type Rule, ruleSchema } from './definition.ts';
import { canonicalJson, shortHash } from './hash.ts';

type Part = 'group' | 'action' | Rule['type'];
type KeysByPart = Partial<Record<Part, string[]>>;

const EVERY_RULE = ['id', 'enabled', 'priority'];
/** 0.1.0 hashed these at their defaults too, and a group keeps the hash that it had. Never add to them. */
const ALWAYS_HASHED: KeysByPart = {
  group: [
    ...['description', 'match', 'priority', 'enabled', 'multi_trigger', 'cooldown', 'notify_on_reset', 'publish_bit'],
    ...['valid_from', 'valid_to', 'on_trigger', 'on_reset'],
  ],
  action: ['inbox', 'template', 'notify', 'command'],
  threshold: [...EVERY_RULE, 'deadband'],
  duration: EVERY_RULE,
  register_transition: [...EVERY_RULE, 'mask'],
  register_bit: [...EVERY_RULE, 'expected'],
  stream_gap: [...EVERY_RULE, 'variable'],
};

/** As JSON, and undefined for a key that is required. */
const defaults = new Map<z.ZodType, string | undefined>();

function isDefault(field: z.ZodType, value: unknown): boolean {
  if (!defaults.has(field)) defaults.set(field, JSON.stringify(field.safeParse(undefined).data));
  return JSON.stringify(value) === defaults.get(field);
}

function shapeOf(part: Part): Record<string, z.ZodType> {
  if (part === 'group' || part === 'action') return { group: groupSchema, action: actionSchema }[part].shape;
  return ruleSchema.options.find(({ shape }) => shape.type.value === part)?.shape ?? {};
}

/** `written`, which is some form of `group`, less the keys at which `group` has its defaults, other than those `kept`. */
function withoutDefaults(group: Group, written: Group | GroupSyntax, kept: KeysByPart): object {
  function prune(part: Part, parsed: object, fields: unknown): object {
    const shape = shapeOf(part);
    const stays = (key: string): boolean =>
      kept[part]?.includes(key) || !isDefault(shape[key] as z.ZodType, parsed[key as keyof object]);
    return Object.fromEntries(Object.entries(fields as object).filter(([key]) => stays(key)));
  }
  return prune('group', group, {
    ...written,
    when: group.when.map((rule, index) => prune(rule.type, rule, written.when[index])),
    on_trigger: prune('action', group.on_trigger, written.on_trigger),
    on_reset: prune('action', group.on_reset, written.on_reset),
  });
}

/** A group as it travels in either direction. An older end refuses it only if it uses a key that that end lacks. */
export function sentSyntax(group: Group): GroupSyntax {
  return withoutDefaults(group, groupSyntax(group), {}) as GroupSyntax;
}

/** `Rule_Hash`. Spelling (key order, units, defaults written out) does not change it, and neither do the group's devices. */
export function ruleHash(group: Group): string {
  return shortHash(canonicalJson(withoutDefaults(group, group, ALWAYS_HASHED)));
}
