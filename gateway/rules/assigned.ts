// Which groups run here: those in the file, and those from the cloud that fit their device.
import { type Group, groupSchema } from '../../shared/rules/definition.ts';
import { fitText, type InventoryItems } from '../../shared/rules/events.ts';
import { MAX_GROUPS } from '../../shared/rules/file.ts';
import type { Settings } from '../../shared/wire/settings.ts';
import { misfits } from '../config/rule-checks.ts';
import type { LocalRules } from '../config/rules.ts';
import type { Device } from '../config/site.ts';
import type { RuleHost } from './host.ts';
import { type GroupIdentity, groupKey } from './saved.ts';

export interface RuleConfig {
  devices: Device[];
  rules: LocalRules;
}

export interface AssignedGroup {
  identity: GroupIdentity;
  device: Device;
  definition: Group;
}

export interface Assigned {
  /** In the order they run: by priority, then the file's as written, then the cloud's. */
  groups: AssignedGroup[];
  assignments: InventoryItems<'assignments'>;
}

/** The group, or why it is refused. */
function vet(given: unknown, device: Device, devices: Device[], ctKnown: boolean): Group | string {
  const { data: group, error } = groupSchema.safeParse(given);
  const problems = group
    ? misfits(
        { rules: group.when, commands: { on_trigger: group.on_trigger.command, on_reset: group.on_reset.command } },
        device,
        devices,
        ctKnown,
      )
    : error.issues;
  if (group && problems.length === 0) return group;
  return problems.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('; ');
}

export function assignGroups({ devices, rules }: RuleConfig, settings: Settings, host: Pick<RuleHost, 'ratiosOf'>): Assigned {
  const byId = new Map(devices.map((device) => [device.id, device]));
  const groups = rules.flatMap(({ deviceId, hash, group }): AssignedGroup[] => {
    const device = byId.get(deviceId);
    return device ? [{ identity: { device: deviceId, name: group.name, origin: 'file', hash }, device, definition: group }] : [];
  });
  const taken = new Set<string>();

  function adopt(identity: GroupIdentity, given: unknown): string | null {
    const device = byId.get(identity.device);
    if (!device) return `this gateway has no device ${identity.device}`;
    if (taken.size >= MAX_GROUPS) return `a gateway runs at most ${MAX_GROUPS} groups from the cloud`;
    if (taken.has(groupKey(identity))) return 'another group from the cloud has the same name';
    const definition = vet(given, device, devices, host.ratiosOf(device).ct !== null);
    if (typeof definition === 'string') return fitText(definition);
    if (definition.name !== identity.name) return 'its definition has another name';
    taken.add(groupKey(identity));
    groups.push({ identity, device, definition });
    return null;
  }

  const assignments = settings.devices.flatMap(({ id, groups }) =>
    groups.map(({ name, hash, definition }) => {
      const group = { device: id, name: fitText(name, 128), hash: fitText(hash, 64) };
      return { ...group, refusal: adopt({ ...group, origin: 'cloud' }, definition) };
    }),
  );
  return { groups: groups.sort((a, b) => a.definition.priority - b.definition.priority), assignments };
}
