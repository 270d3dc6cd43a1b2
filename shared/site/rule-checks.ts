// Whether a group can run on a device. A rule that could only ever stay false is refused instead.
import type { Rule } from '../rules/definition.ts';
import { ruleMismatch } from '../rules/fit.ts';
import { actionTarget, NotDeclared, ValueRefused } from './lookup.ts';
import type { Device } from './site.ts';

export interface Mismatch {
  /** Within the group. */
  path: (string | number)[];
  message: string;
}

export interface GroupParts {
  rules: (Rule | undefined)[];
  /** As written, which may be anything. */
  actions: { on_trigger: unknown; on_reset: unknown };
}

export function mismatches({ rules, actions }: GroupParts, device: Device, devices: Device[], ctKnown: boolean): Mismatch[] {
  const found: Mismatch[] = [];
  rules.forEach((rule, index) => {
    const mismatch = rule && ruleMismatch(rule, device, ctKnown);
    const mayCome = device.isSunSpec && rule?.variable && !device.points.some(({ name }) => name === rule.variable);
    const waiting = `${device.name} has not shown a SunSpec variable "${rule?.variable}" yet. The group starts when it does`;
    if (mayCome) found.push({ path: ['when', index, 'variable'], message: waiting });
    else if (mismatch) found.push({ path: ['when', index, mismatch[0]], message: mismatch[1] });
  });
  for (const [action, written] of Object.entries(actions)) {
    const { command, value } = Object(written) as Record<string, unknown>;
    try {
      if (typeof command === 'string') actionTarget(command, typeof value === 'number' ? value : undefined, device, devices);
    } catch (error) {
      if (!(error instanceof NotDeclared)) throw error;
      found.push({ path: [action, error instanceof ValueRefused ? 'value' : 'command'], message: error.message });
    }
  }
  return found;
}
