// Hands readings to the recorder: all of them, or under `record_every` those that are chosen.
import { isDeepStrictEqual } from 'node:util';
import { type Layout, periodsOf } from '../../shared/records/layout.ts';
import type { Device } from '../../shared/site/site.ts';
import { type AddReading, ThinnedPolls, type TimedValues } from './thinned-polls.ts';

export class Readings {
  /** By device id, and then by the period of a slow layout, or 0. */
  readonly #thinned = new Map<string, Map<number, { layout: Layout; polls: ThinnedPolls }>>();
  #keepAllUntilMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly addReading: AddReading,
    private readonly originMs: () => number,
  ) {}

  /** A reading that may be left out waits for `settle`, or for an alarm that asks for it. */
  add(layout: Layout, reading: TimedValues, dueMs: number): void {
    if (layout.pollEveryMs === undefined || !periodsOf(layout).pollEveryMs) this.addReading(layout, reading.monoMs, reading);
    else this.#pollsOf(layout).take(reading, dueMs, this.originMs(), reading.monoMs < this.#keepAllUntilMs);
  }

  /** Once the rules have seen a device's poll. */
  settle(deviceId: string): void {
    for (const polls of this.#allOf(deviceId)) polls.record();
  }

  keepAround(deviceId: string): void {
    for (const polls of this.#allOf(deviceId)) polls.keepAround();
  }

  keepLatest(deviceId: string): void {
    for (const polls of this.#allOf(deviceId)) polls.keepLatest();
  }

  /** For an operator who is watching. */
  keepAllUntil(monoMs: number): void {
    this.#keepAllUntilMs = monoMs;
  }

  /** A layout that goes has its last poll recorded, for its counters' sake, and ahead of any poll of the next. */
  keepOnly(devices: Device[]): void {
    const byId = new Map(this.#thinned.size > 0 ? devices.map((device) => [device.id, device]) : []);
    for (const [id, groups] of this.#thinned) {
      const layout = byId.get(id)?.layout;
      for (const [periodMs, group] of groups) {
        const isRead = periodMs === 0 || layout?.slowPeriodsMs?.includes(periodMs);
        if (isRead && layout?.pollEveryMs !== undefined && group.layout.everyMs === layout.everyMs) continue;
        group.polls.keepLatest();
        groups.delete(periodMs);
      }
      if (groups.size === 0) this.#thinned.delete(id);
    }
  }

  #allOf(deviceId: string): ThinnedPolls[] {
    return Array.from(this.#thinned.get(deviceId)?.values() ?? [], ({ polls }) => polls);
  }

  /** A reload that leaves a layout as it was does not disturb its periods. */
  #pollsOf(layout: Layout): ThinnedPolls {
    const groups = this.#thinned.get(layout.device) ?? new Map<number, { layout: Layout; polls: ThinnedPolls }>();
    const known = groups.get(layout.slowEveryMs ?? 0);
    if (known?.layout === layout) return known.polls;
    const polls = known && isDeepStrictEqual(known.layout, layout) ? known.polls : new ThinnedPolls(layout, this.addReading);
    if (polls !== known?.polls) known?.polls.keepLatest();
    this.#thinned.set(layout.device, groups.set(layout.slowEveryMs ?? 0, { layout, polls }));
    return polls;
  }
}
