// Whether a rule fits a device's points. The gateway refuses one that could only ever stay false, and the cloud's preview says so first.
import type { LayoutPoint } from '../records/layout.ts';
import type { StateTable } from '../records/states.ts';
import { formatDuration } from '../text/units.ts';
import type { Rule } from './definition.ts';
import type { StateOf } from './judge.ts';

export type RuledPoint = Pick<LayoutPoint, 'name' | 'type' | 'scale' | 'ct' | 'vt' | 'resolution'> & {
  stateNames?: StateTable | null;
  isText?: boolean;
};

export interface RuledDevice {
  name: string;
  everyMs: number;
  /** In a layout, whose `everyMs` is how often it is recorded. */
  pollEveryMs?: number;
  /** On a gateway, whose points are those before rounding. */
  resolutions?: Map<string, number>;
  points: RuledPoint[];
}

const MAX_NAMES_LISTED = 20;

export function stateNamer(points: RuledPoint[]): StateOf {
  return (variable, value) => points.find(({ name }) => name === variable)?.stateNames?.[value];
}

function advise(wanted: string, names: string[]): string {
  const alike = names.find((name) => name.toLowerCase() === wanted.toLowerCase());
  if (alike) return `Did you mean ${alike}?`;
  return `It has ${names.slice(0, MAX_NAMES_LISTED).join(', ')}${names.length > MAX_NAMES_LISTED ? ', …' : ''}`;
}

function stateMismatch(rule: Rule, { name, stateNames }: RuledPoint): [key: string, message: string] | null {
  const names = [...new Set(Object.values(stateNames ?? {}))];
  const given = 'value' in rule ? { value: rule.value } : 'from' in rule ? { from: rule.from, to: rule.to } : {};
  for (const [key, state] of Object.entries(given)) {
    if (typeof state !== 'string' || names.includes(state)) continue;
    if (names.length === 0) return [key, `must be a number, without a unit: ${name} has no states`];
    return [key, `${name} has no state "${state}". ${advise(state, names)}`];
  }
  return null;
}

function registerMismatch(rule: Rule, point: RuledPoint, device: RuledDevice): [key: string, message: string] | null {
  if (rule.type !== 'register_bit' && rule.type !== 'register_transition') return null;
  if ((point.resolution ?? device.resolutions?.get(point.name) ?? 0) > 1)
    return ['variable', `${point.name} is rounded by its resolution, and ${rule.type} needs the register as it is`];
  if (point.type.startsWith('f') || point.scale !== 1 || point.ct || point.vt) {
    return ['variable', `${point.name} is a measurement, and ${rule.type} needs a whole number with no scale or ratio`];
  }
  const bits = point.type === 'bool' ? 1 : Number(point.type.slice(1));
  const message = `is beyond ${point.name}, which is a ${point.type} with ${bits === 1 ? 'only bit 0' : `bits 0 to ${bits - 1}`}`;
  if (rule.type === 'register_bit') return rule.bit < bits ? null : ['bit', message];
  const key = (['from', 'to'] as const).find((key) => Number(rule[key]) >= 2 ** bits);
  return key ? [key, message] : null;
}

export function ruleMismatch(rule: Rule, device: RuledDevice, ctKnown: boolean): [key: string, message: string] | null {
  const everyMs = device.pollEveryMs ?? device.everyMs;
  if (rule.type === 'stream_gap' && rule.duration <= everyMs) {
    return ['duration', `must be longer than the ${formatDuration(everyMs)} between polls of ${device.name}`];
  }
  if (rule.variable === null) return null;
  const { points } = device;
  const point = points.find(({ name }) => name === rule.variable);
  if (!point) {
    const names = points.filter(({ isText }) => !isText).map(({ name }) => name);
    return ['variable', `${device.name} has no variable "${rule.variable}". ${advise(rule.variable, names)}`];
  }
  if (point.isText) return ['variable', `${point.name} is text, which rules cannot judge. A change of it is reported by itself`];
  if (point.ct && !ctKnown) {
    return ['variable', `${point.name} needs a CT ratio, and none is known (CT_CONFIG_MISS). Set ct_ratio on ${device.name}`];
  }
  return stateMismatch(rule, point) ?? registerMismatch(rule, point, device);
}
