// What can be said of SunSpec devices and their rules, given that points are known only once the device has shown them.
import { UsageError } from '../../shared/errors.ts';
import type { Point } from '../../shared/profiles/points.ts';
import type { Rule } from '../../shared/rules/definition.ts';
import { ruleMismatch } from '../../shared/rules/fit.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Config } from '../config/load.ts';
import { isSunSpecDevice } from './devices.ts';
import { variablesOf } from './map.ts';
import { pointsOf } from './model-points.ts';
import { MODELS } from './models.ts';
import { PREFIX_PATTERN } from './prefixes.ts';
import { isMeasured } from './unit.ts';

export interface SunSpecWarning {
  code: 'SUNSPEC_UNKNOWN' | 'RULE_WAITING';
  message: string;
  remedy: string;
}

const LONGEST_MODEL = 0xfff0;

/** The variable's point in each model that has it. And all the points that there are under its prefix. */
function possiblePoints(variable: string | null): { own: Point[]; all: Point[] } {
  const prefix = PREFIX_PATTERN.exec(variable ?? '')?.[0] ?? '';
  const all = [...MODELS.keys()].flatMap((id) => pointsOf({ id, address: 0, length: LONGEST_MODEL }, prefix));
  return { own: all.filter(({ name }) => name === variable), all };
}

function* rulesOn({ devices, rules }: Config): Generator<[Device, string, Rule]> {
  for (const { deviceId, group } of rules) {
    const device = devices.find(({ id }) => id === deviceId);
    if (device?.isSunSpec) for (const rule of group.when) yield [device, group.name, rule];
  }
}

/** The points that a device's rules name, as the first model that has each would give it. */
export function pointsNamedByRules(config: Config, device: Device): Point[] {
  const names = new Set([...rulesOn(config)].flatMap(([{ id }, , { variable }]) => (id === device.id && variable) || []));
  return [...names].flatMap((name) => possiblePoints(name).own.slice(0, 1));
}

/** Throws for rules that no SunSpec device could satisfy. `config` is as the file has it. */
export function checkRules(config: Config): void {
  const problems = [...rulesOn(config)].flatMap(([device, group, rule]) => {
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
    return first && !mismatches.includes(null)
      ? [`${config.path}: rules: "${group}" on ${device.name}: ${first.join(': ')}`]
      : [];
  });
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
}

/** `config` has been expanded. */
export function warningsOf(config: Config): SunSpecWarning[] {
  const warnings = config.devices.filter(isSunSpecDevice).flatMap(({ name, map }): SunSpecWarning[] => {
    if (map?.models.some((model) => model.variables.length > 0 && isMeasured({ ...model, isMissing: undefined }))) return [];
    const message = map
      ? `${name} has shown no SunSpec measurement yet`
      : `The daemon has not found the SunSpec points of ${name} yet`;
    const remedy = `An inverter may be asleep until morning. \`holdfast read ${name}\` shows what it gives now.`;
    return [{ code: 'SUNSPEC_UNKNOWN', message, remedy }];
  });
  for (const [device, group, { variable }] of rulesOn(config)) {
    if (variable === null || !isSunSpecDevice(device) || device.ownNames.has(variable)) continue;
    if (device.map && variablesOf(device.map).has(variable)) continue;
    const message = `Rule group "${group}" names ${variable}, which ${device.name} has not shown yet`;
    const remedy = 'Until then the rule sees no value. `holdfast read` lists the variables that the device has.';
    if (!warnings.some((other) => other.message === message)) warnings.push({ code: 'RULE_WAITING', message, remedy });
  }
  return warnings;
}
