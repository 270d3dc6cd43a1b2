// What a change of configuration does to the site's writes. From the cloud, any of it needs `remote.commands`.
import { isDeepStrictEqual } from 'node:util';
import { actionTarget } from './lookup.ts';
import type { LocalGroup, RuledSite } from './rules.ts';
import type { Device } from './site.ts';

export interface WriteChange {
  /** The device and command, or the rule group. */
  at: { device: string; command: string } | { group: string };
  message: string;
}

/** All that decides which unit hears a request, and how its addresses are meant. */
function destinationOf({ buses }: RuledSite, { bus, unit }: Device): unknown {
  const transport = buses.find(({ name }) => name === bus)?.transport;
  return { ...transport, unitQuirks: transport?.unitQuirks?.[unit], unit };
}

function inputsOf(site: RuledSite, device: Device, { group }: LocalGroup): unknown {
  const { points, everyMs, layout, isSunSpec, resolutions, givenResolution } = device;
  const read = points.filter(({ name }) => group.when.some(({ variable }) => variable === null || variable === name));
  // Rules judge rounded values. A SunSpec device's points are not known yet, so all its keys count.
  const rounding = isSunSpec ? givenResolution : read.map(({ name }) => resolutions?.get(name));
  return [destinationOf(site, device), read, everyMs, layout.ctRatio, layout.vtRatio, isSunSpec, rounding];
}

function writesOf(site: RuledSite): Map<string, { device: string; command: string; write: unknown; destination: unknown }> {
  return new Map(
    site.devices.flatMap((device) =>
      [...device.commands].map(([command, write]) => [
        `${device.id} ${device.name} ${command}`,
        { device: device.name, command, write, destination: destinationOf(site, device) },
      ]),
    ),
  );
}

function writingRulesOf(site: RuledSite): Map<string, { group: string; device: string; rule: unknown; inputs: unknown }> {
  return new Map(
    site.rules.flatMap((local) => {
      const { group, deviceId } = local;
      const actions = [group.on_trigger, group.on_reset].filter(({ command }) => command !== null);
      const device = actions.length > 0 && site.devices.find(({ id }) => id === deviceId);
      if (!device) return [];
      const targets = actions.map(({ command, value }) => actionTarget(command as string, value, device, site.devices).device.id);
      const [rule, inputs] = [[group, targets], inputsOf(site, device, local)];
      return [[`${deviceId}/${group.name}`, { group: group.name, device: device.name, rule, inputs }]];
    }),
  );
}

/** Both sites are valid. Taking a write away is no such change, but taking its rule away is: that may be what stops a pump. */
export function writeChanges(before: RuledSite, after: RuledSite): WriteChange[] {
  const changes: WriteChange[] = [];
  const formerWrites = writesOf(before);
  for (const [key, { device, command, write, destination }] of writesOf(after)) {
    const former = formerWrites.get(key);
    const note = (message: string): number => changes.push({ at: { device, command }, message });
    if (!former) note(`declares the write ${device}.${command}`);
    else if (!isDeepStrictEqual(former.write, write)) note(`changes the write ${device}.${command}`);
    else if (!isDeepStrictEqual(former.destination, destination))
      note(`changes the bus or unit of the write ${device}.${command}`);
  }
  const [formerRules, rules] = [writingRulesOf(before), writingRulesOf(after)];
  for (const [key, { group, device }] of new Map([...formerRules, ...rules])) {
    const [former, next] = [formerRules.get(key), rules.get(key)];
    const note = (verb: string): number =>
      changes.push({ at: { group }, message: `${verb} the rule "${group}" on ${device}, which runs a write` });
    if (!former) note('adds');
    else if (!next) note('removes or disarms');
    else if (!isDeepStrictEqual(former.rule, next.rule)) note('changes');
    else if (!isDeepStrictEqual(former.inputs, next.inputs)) note('changes what is read by');
  }
  return changes;
}
