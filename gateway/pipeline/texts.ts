// What devices' strings hold, such as serial numbers. Each is recorded when it is first read and when it changes, never with a poll.
import type { Log } from '../../shared/log.ts';
import type { Point } from '../../shared/profiles/points.ts';
import type { TextEvent } from '../../shared/records/events.ts';
import { type AlarmBody, fitText } from '../../shared/rules/events.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Journal } from '../outbox/journal.ts';
import type { SlowReading } from '../poll/slow-points.ts';

const PREFIX = 'text/';

/** A string that is read from other registers is another string, and no change of the device. */
function keyOf({ id }: Device, { name, table, address, registers, order }: Point): string {
  return PREFIX + [id, name, table, address, registers, order].join('/');
}

export class DeviceTexts {
  readonly #known: Map<string, TextEvent>;

  constructor(
    private readonly journal: Journal,
    private readonly log: Log,
  ) {
    this.#known = journal.loadState(PREFIX) as Map<string, TextEvent>;
  }

  /** By the name of the point. */
  of(device: Device): Record<string, string | null> {
    const points = device.points.filter(({ isText }) => isText);
    return Object.fromEntries(points.map((point) => [point.name, this.#known.get(keyOf(device, point))?.text ?? null]));
  }

  /** Forgets the strings that a device no longer has. One that is taken out of the file keeps them, for its return. */
  keepOnly(devices: Device[]): void {
    const wanted = new Set(
      devices.flatMap((device) => device.points.flatMap((point) => (point.isText ? keyOf(device, point) : []))),
    );
    const configured = new Set(devices.flatMap(({ id, points }) => (points.length > 0 ? id : [])));
    for (const [key, known] of this.#known) {
      if (wanted.has(key) || !configured.has(known.device)) continue;
      this.#known.delete(key);
      this.journal.saveState(key, undefined);
      this.journal.record('config', { ...known, text: null, previous: null } satisfies TextEvent);
    }
  }

  /** A string that could not be read is not among the reading's texts, and stays as it was. */
  note(device: Device, { group, texts }: SlowReading): void {
    for (const [position, text] of texts ?? []) {
      const point = group.points[position] as Point;
      const key = keyOf(device, point);
      const previous = this.#known.get(key)?.text ?? null;
      if (text === previous) continue;
      const event: TextEvent = { what: 'text', device: device.id, name: point.name, text, previous };
      this.#known.set(key, event);
      this.journal.saveState(key, event);
      this.journal.record('config', event);
      if (previous !== null) this.#announce(event);
    }
  }

  recordAgain(): void {
    for (const event of this.#known.values()) this.journal.record('config', event);
  }

  /** As an alarm that resets at once, which puts it in the inbox of any cloud. */
  #announce({ device, name, text, previous }: TextEvent): void {
    const change = `${name} changed from "${previous}" to "${text}"`;
    this.log.warn(`Device ${device}: ${change}`);
    const alarm = { device, name: `${name} changed`, origin: 'file', hash: '', repeat: false, validityUnsynced: false } as const;
    this.journal.record('alarm', {
      ...{ ...alarm, transition: 'trigger', reason: 'rules', triggerCount: 1 },
      action: { inbox: true, template: null, notify: [], publishBit: null },
      causes: [{ rule: fitText(change, 256), result: true, variable: name, value: null, unit: '' }],
    } satisfies AlarmBody);
    this.journal.record('alarm', {
      ...{ ...alarm, transition: 'reset', reason: 'rules', triggerCount: 1 },
      action: null,
      causes: [],
    } satisfies AlarmBody);
    this.journal.commit();
  }
}
