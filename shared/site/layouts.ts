// Sorts a device's points by how often they are read. Each group has a layout of its own, so a poll costs nothing for what it did not read.

import type { Point } from '../profiles/points.ts';
import { resolutionsOf } from '../profiles/resolution.ts';
import { type Layout, type LayoutPoint, LEAST_POLLS_PER_RECORD } from '../records/layout.ts';
import type { StateTable } from '../records/states.ts';
import { shortHash } from '../rules/hash.ts';
import type { Device } from './site.ts';

/** Points that are read less often than the rest of their device. */
export interface SlowGroup {
  everyMs: number;
  points: Point[];
  /** Null for text, which is not recorded as readings. */
  layout: Layout | null;
}

export function stateTableHash(names: StateTable): string {
  return shortHash(JSON.stringify(names));
}

export function layoutPointOf({ name, type, unit, scale, ct, vt, counter, stateNames }: Point): LayoutPoint {
  return { name, type, unit, scale, ct, vt, counter, ...(stateNames && { states: stateTableHash(stateNames) }) };
}

/** The points of `device.layout`, in its order. */
export function everyPollPoints({ points, everyMs }: Pick<Device, 'points' | 'everyMs'>): Point[] {
  return points.filter((point) => !point.isText && (point.everyMs ?? 0) <= everyMs);
}

/**
 * Works out `layout`, `slow` and `resolutions` from the points. A device that has only slow points is polled as often as the
 * fastest of them.
 */
export function withLayouts(device: Device): Device {
  const { points } = device;
  const periods = points.filter(({ isText }) => !isText).map((point) => Math.max(point.everyMs ?? 0, device.everyMs));
  const everyMs = periods.length > 0 ? Math.min(...periods) : device.everyMs;
  const { recordEveryMs = 0 } = device;
  const { slowPeriodsMs: _, pollEveryMs: __, ...unchanged } = { ...device.layout, everyMs };
  const isThinned = recordEveryMs >= LEAST_POLLS_PER_RECORD * everyMs;
  const common = isThinned ? { ...unchanged, everyMs: recordEveryMs, pollEveryMs: everyMs } : unchanged;
  const groups = (isText: boolean): SlowGroup[] => {
    const own = points.filter((point) => point.isText === isText && (isText || (point.everyMs ?? 0) > everyMs));
    return [...new Set(own.map((point) => point.everyMs as number))].map((slowEveryMs) => {
      const points = own.filter((point) => point.everyMs === slowEveryMs);
      const layout = isText ? null : { ...common, points: points.map(layoutPointOf), slowEveryMs };
      return { everyMs: Math.max(everyMs, slowEveryMs), points, layout };
    });
  };
  const numbers = groups(false);
  const layout: Layout = { ...common, points: everyPollPoints({ points, everyMs }).map(layoutPointOf) };
  if (numbers.length > 0) layout.slowPeriodsMs = numbers.map((group) => group.everyMs);
  const laidOut = { ...device, everyMs, layout, slow: [...numbers, ...groups(true)] };
  return device.givenResolution ? { ...laidOut, resolutions: resolutionsOf(points, device.givenResolution) } : laidOut;
}
