// Which groups run here: those in the file, and those from the cloud that fit their device.

import type { Ratios } from '../../shared/records/values.ts';
import { type Group, groupSchema } from '../../shared/rules/definition.ts';
import { fitText, type InventoryItems } from '../../shared/rules/events.ts';
import { MAX_GROUPS } from '../../shared/rules/file.ts';
import { mismatches } from '../../shared/site/rule-checks.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Settings } from '../../shared/wire/settings.ts';
import type { Config } from '../config/load.ts';
import { type GroupIdentity, groupKey } from './saved.ts';

export type RuleConfig = Pick<Config, 'devices' | 'rules'>;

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

class GroupRefused extends Error {}

function checkGroup(given: unknown, device: Device, devices: Device[], ctKnown: boolean): Group {
  const { data: group, error } = groupSchema.safeParse(given);
  const actions = { on_trigger: group?.on_trigger, on_reset: group?.on_reset };
  const problems = group ? mismatches({ rules: group.when, actions }, device, devices, ctKnown) : error.issues;
  if (group && problems.length === 0) return group;
  throw new GroupRefused(
    problems.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message)).join('; '),
  );
}

export function assignGroups({ devices, rules }: RuleConfig, settings: Settings, ratiosOf: (device: Device) => Ratios): Assigned {
  const byId = new Map(devices.map((device) => [device.id, device]));
  const groups = rules.flatMap(({ deviceId, hash, group }): AssignedGroup[] => {
    const device = byId.get(deviceId);
    return device ? [{ identity: { device: deviceId, name: group.name, origin: 'file', hash }, device, definition: group }] : [];
  });
  const taken = new Set<string>();

  function adopt(identity: GroupIdentity, given: unknown): void {
    const device = byId.get(identity.device);
    if (!device) throw new GroupRefused(`this gateway has no device ${identity.device}`);
    if (taken.size >= MAX_GROUPS) throw new GroupRefused(`a gateway runs at most ${MAX_GROUPS} groups from the cloud`);
    if (taken.has(groupKey(identity))) throw new GroupRefused('another group from the cloud has the same name');
    const definition = checkGroup(given, device, devices, ratiosOf(device).ct !== null);
    if (definition.name !== identity.name) throw new GroupRefused('its definition has another name');
    taken.add(groupKey(identity));
    groups.push({ identity, device, definition });
  }

  const assignments = settings.rules.flatMap(({ device, groups }) =>
    groups.map(({ name, hash, definition }) => {
      const group = { device, name: fitText(name, 128), hash: fitText(hash, 64) };
      try {
        adopt({ ...group, origin: 'cloud' }, definition);
        return { ...group, refusal: null };
      } catch (error) {
        if (!(error instanceof GroupRefused)) throw error;
        return { ...group, refusal: fitText(error.message) };
      }
    }),
  );
  return { groups: groups.sort((a, b) => a.definition.priority - b.definition.priority), assignments };
}
