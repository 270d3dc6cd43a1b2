// Holds rules on SunSpec devices against the models, since such a device's points are known only once it has shown them.
import type { Point } from '../../profiles/points.ts';
import type { Rule } from '../../rules/definition.ts';
import { ruleMismatch } from '../../rules/fit.ts';
import type { RuledSite } from '../rules.ts';
import type { Device } from '../site.ts';
import { pointsOf } from './model-points.ts';
import { MODELS } from './models.ts';

export const PREFIX_PATTERN = /^(?:INVERTER|METER|BATTERY)_[1-9]\d*_/;
const LONGEST_MODEL = 0xfff0;

/** The variable's point in each model that has it. And all the points that there are under its prefix. */
export function possiblePoints(variable: string | null): { own: Point[]; all: Point[] } {
  const prefix = PREFIX_PATTERN.exec(variable ?? '')?.[0] ?? '';
  const all = [...MODELS.keys()].flatMap((id) => pointsOf({ id, address: 0, length: LONGEST_MODEL }, prefix));
  return { own: all.filter(({ name }) => name === variable), all };
}

export function* rulesOn({ devices, rules }: RuledSite): Generator<[Device, string, Rule]> {
  for (const { deviceId, group } of rules) {
    const device = devices.find(({ id }) => id === deviceId);
    if (device?.isSunSpec) for (const rule of group.when) yield [device, group.name, rule];
  }
}

/** The rules that no SunSpec device could satisfy. `site` is as its file has it. */
export function impossibleRules(site: RuledSite): { group: string; message: string }[] {
  return [...rulesOn(site)].flatMap(([device, group, rule]) => {
    const { own, all } = possiblePoints(rule.variable);
    const anyDevice = { ...device, name: 'SunSpec' };
    const forms = own.length > 0 ? own.map((point) => [point]) : [all];
    const hasCtRatio = device.layout.ctRatio !== null;
    const mismatches = forms.map((points) =>
      ruleMismatch(
        rule,
        { ...(own.length > 0 || rule.variable === null ? device : anyDevice), points: [...device.points, ...points] },
        hasCtRatio,
      ),
    );
    const [first] = mismatches;
    return first && !mismatches.includes(null) ? [{ group, message: `"${group}" on ${device.name}: ${first.join(': ')}` }] : [];
  });
}
