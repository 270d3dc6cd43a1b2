// What can be said of SunSpec devices and their rules, given that points are known only once the device has shown them.
import { UsageError } from '../../shared/errors.ts';
import type { Point } from '../../shared/profiles/points.ts';
import type { Device } from '../../shared/site/site.ts';
import { impossibleRules, possiblePoints, rulesOn } from '../../shared/site/sunspec/rules.ts';
import type { Config } from '../config/load.ts';
import { isSunSpecDevice } from './devices.ts';
import { variablesOf } from './map.ts';
import { isMeasured } from './unit.ts';

export interface SunSpecWarning {
  code: 'SUNSPEC_UNKNOWN' | 'RULE_WAITING';
  message: string;
  remedy: string;
}

/** The points that a device's rules name, as the first model that has each would give it. */
export function pointsNamedByRules(config: Config, device: Device): Point[] {
  const names = new Set([...rulesOn(config)].flatMap(([{ id }, , { variable }]) => (id === device.id && variable) || []));
  return [...names].flatMap((name) => possiblePoints(name).own.slice(0, 1));
}

/** Throws for rules that no SunSpec device could satisfy. `config` is as the file has it. */
export function checkRules(config: Config): void {
  const problems = impossibleRules(config).map(({ message }) => `${config.path}: rules: ${message}`);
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
