// Fleet rules as the API has them, in an operator's words.

import { hex } from '../../../../shared/rules/bits.ts';
import type { Assignment, ListedRule } from '../../../rules/deployments.ts';
import type { Selector } from '../../../rules/selector.ts';
import type { Json } from '../answers.ts';
import { formatCount } from '../format.ts';
import type { Worded } from '../words.ts';
import type { Condition, Draft } from './draft.ts';

export type FleetRule = Json<ListedRule>;
export type RuleDetail = FleetRule & { devices: Json<Assignment>[]; warnings: string[] };

export const MATCHES: Record<Draft['match'], string> = {
  all: 'Triggers when all hold',
  any: 'Triggers when any holds',
  not: 'Triggers when none holds',
};

export const RULE_STATES: Record<FleetRule['state'], Worded> = {
  enabled: ['Enabled', 'plain'],
  disabled: ['Disabled', 'plain'],
  not_yet_valid: ['Not valid yet', 'plain'],
  expired: ['Expired', 'warn'],
  removed: ['Removed', 'plain'],
};

export function statusOf(status: Assignment['status'], stillRuns: boolean): Worded {
  if (status === 'pending') return stillRuns ? ['Still runs the old version', 'warn'] : ['Not yet on the gateway', 'info'];
  return (
    {
      applied: ['On the gateway', 'good'],
      refused: ['Refused by the gateway', 'warn'],
      removing: ['Removed, still running', 'warn'],
    } as const
  )[status];
}

/** A rule's devices, counted by how they stand. */
export function countsOf({ applied, pending, outdated, refused, removing }: FleetRule): Worded[] {
  const counts = [
    [applied, 'up to date', 'good'],
    [pending - outdated, 'pending', 'info'],
    [outdated, 'on the old version', 'warn'],
    [refused, 'refused', 'warn'],
    [removing, 'removed, still running', 'warn'],
  ] as const;
  return counts.filter(([count]) => count > 0).map(([count, words, tone]) => [`${formatCount(count)} ${words}`, tone]);
}

export function assignedDevices({ devices }: RuleDetail): string[] {
  return devices
    .filter(({ status }) => status !== 'removing')
    .map(({ device_id }) => device_id)
    .sort();
}

/** What a rule is assigned to, as its form edits it. */
export interface Reach extends Selector {
  devices: string[];
}

export function reachOf(rule: RuleDetail): Reach {
  const devices = assignedDevices({ ...rule, devices: rule.devices.filter(({ named }) => named) });
  return { devices, tags: rule.tags, profiles: rule.profiles };
}

const SECONDS = { d: 86_400, h: 3600, m: 60 };

/** "7200s" as "2h". */
function inLargestUnit(duration: string): string {
  const seconds = Number(/^(\d+)s$/.exec(duration)?.[1]);
  const [unit, size] = Object.entries(SECONDS).find(([, size]) => seconds > 0 && seconds % size === 0) ?? [];
  return size ? `${seconds / size}${unit}` : duration;
}

function asTyped(condition: Condition): Condition {
  const typed = { ...condition };
  if (typeof typed.duration === 'string') typed.duration = inLargestUnit(typed.duration);
  for (const key of ['from', 'to', 'mask']) if (typeof typed[key] === 'number') typed[key] = hex(typed[key]);
  return typed;
}

/** A stored definition has every default written out, which is all that a draft needs. */
export function draftOf({ definition }: FleetRule): Draft {
  const stored = definition as unknown as Draft;
  return { ...stored, cooldown: inLargestUnit(stored.cooldown), when: stored.when.map(asTyped) };
}

/** The parts of a rule that differ between two revisions, in words. */
export function partsChanged(before: RuleDetail, after: RuleDetail): string[] {
  const [old, now] = [before, after].map((rule): Record<string, unknown> => ({ ...rule.definition, ...reachOf(rule) }));
  return Object.keys(now ?? {})
    .filter((key) => JSON.stringify(old?.[key]) !== JSON.stringify(now?.[key]))
    .map((key) => (key === 'when' ? 'conditions' : key.replaceAll('_', ' ')));
}
