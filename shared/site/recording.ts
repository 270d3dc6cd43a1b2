// What `record_every` and `resolution` come to for each device, as `check` and `status` show it.
import { unmatchedKeys } from '../profiles/resolution.ts';
import { shownResolution } from '../records/rounding.ts';
import type { Ratios } from '../records/values.ts';
import type { Cell } from '../text/table.ts';
import { formatDuration } from '../text/units.ts';
import type { LocalRules } from './rules.ts';
import type { Device } from './site.ts';

export interface DeviceRecording {
  device: string;
  poll_every_ms: number;
  record_every_ms: number;
  /** The step is in the unit shown, after any ratio. */
  rounded: { variable: string; resolution: number; unit: string }[];
}

const ratiosInFile = ({ layout }: Device): Ratios => ({ ct: layout.ctRatio, vt: layout.vtRatio });

function roundedOf({ points, resolutions }: Device, ratios: Ratios): DeviceRecording['rounded'] {
  return points.flatMap((point) => {
    const resolution = shownResolution(point, resolutions?.get(point.name), ratios);
    return resolution === null ? [] : { variable: point.name, resolution, unit: point.unit };
  });
}

/** Devices that use neither key are left out. */
export function recordingOf(devices: Device[], ratiosOf: (device: Device) => Ratios = ratiosInFile): DeviceRecording[] {
  return devices
    .filter(({ layout, resolutions }) => layout.pollEveryMs || resolutions)
    .map((device) => ({
      device: device.name,
      poll_every_ms: device.everyMs,
      record_every_ms: device.layout.everyMs,
      rounded: roundedOf(device, ratiosOf(device)),
    }));
}

/** With a header, unless there are none. */
export function recordingRows(devices: DeviceRecording[] = []): Cell[][] {
  const rows = devices.map(({ device, poll_every_ms, record_every_ms, rounded }) => {
    const steps = new Set(rounded.map(({ resolution, unit }) => (unit && unit !== '1' ? `${resolution} ${unit}` : resolution)));
    return [
      device,
      formatDuration(poll_every_ms),
      formatDuration(record_every_ms),
      rounded.length,
      [...steps].join(', ') || null,
    ];
  });
  return rows.length > 0 ? [['DEVICE', 'POLLED EVERY', 'RECORDED EVERY', 'VALUES ROUNDED', 'TO'], ...rows] : [];
}

/** A step of more than this share of a rule's limit moves that limit by more than its author would expect. */
const COARSE_SHARE = 0.1;

/** Rules judge rounded values, so `PF_TOTAL < 0.9` in steps of 1 is false down to 0.5. */
export function coarseRuleWarnings(device: Device, rules: LocalRules): string[] {
  const steps = new Map(roundedOf(device, ratiosInFile(device)).map(({ variable, resolution }) => [variable, resolution]));
  return rules.flatMap(({ deviceId, group }) =>
    (deviceId === device.id ? group.when : []).flatMap((rule) => {
      if (!('operator' in rule) || typeof rule.value !== 'number') return [];
      const step = steps.get(rule.variable) ?? 0;
      const deadband = 'deadband' in rule ? rule.deadband : 0;
      const what =
        rule.value && step > COARSE_SHARE * Math.abs(rule.value)
          ? `limit of ${rule.value}`
          : deadband && step > deadband && `deadband of ${deadband}`;
      return what
        ? `"${group.name}" judges ${rule.variable} of ${device.name} rounded to ${step}, which is too coarse for its ${what}.`
        : [];
    }),
  );
}

/** What the file asks for, and does not get. */
export function recordingWarnings(device: Device): string[] {
  const { name, points, layout, givenResolution: { device: keys = {} } = {}, resolutions } = device;
  const warnings: string[] = [];
  if ((device.recordEveryMs ?? 0) > device.everyMs && !layout.pollEveryMs)
    warnings.push(`record_every does nothing on ${name}, none of whose points is read twice in that time.`);
  if (!resolutions) return warnings;
  const counters = points.filter((point) => point.counter && (point.givenResolution || keys[point.name] || keys[point.unit]));
  if (counters.length > 0)
    warnings.push(
      `Counters are never rounded, so that they lose nothing: ${counters.map((point) => point.name).join(', ')} of ${name}.`,
    );
  if (layout.ctRatio === null && points.some((point) => point.ct && resolutions.has(point.name)))
    warnings.push(`The CT values of ${name} are rounded only once it has a ct_ratio, here or in the cloud.`);
  // Only a SunSpec device gets this far with such a key, since its points are found later.
  const unmatched = unmatchedKeys(keys, points);
  if (unmatched.length > 0)
    warnings.push(`In the resolution of ${name}, no variable or unit found so far fits ${unmatched.join(', ')}.`);
  return warnings;
}
