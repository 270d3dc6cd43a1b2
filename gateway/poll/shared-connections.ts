// Several Modbus TCP buses may name one address, and then poll in parallel. Many devices take only one connection, though.
// The buses of such a device share one: from the start with `one_connection`, or else once the device has shown it.
import type { Log } from '../../shared/log.ts';
import { addConnectionQuirks, addUnitQuirks } from '../../shared/modbus/quirks.ts';
import type { Transport } from '../../shared/modbus/transport.ts';
import { type Bus, wireOf } from '../../shared/site/buses.ts';
import type { Timers } from '../clock/timers.ts';
import type { Line } from '../modbus/line.ts';

/** A device that restarts drops each connection once, so it takes more than that. */
const REFUSALS_THAT_PROVE = 3;
const REFUSALS_COUNT_FOR_MS = 120_000;

/** A line, and the buses that use it. */
export interface LinePlan {
  name: string;
  busNames: string[];
  transport: Transport;
}

function groupedBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** The buses, in groups that lead to the same port or address. */
export function busesByWire(buses: Bus[]): Map<string, Bus[]> {
  return groupedBy(buses, ({ transport }) => wireOf(transport));
}

function sharedTransport(buses: Bus[], unitsOf: (bus: string) => number[]): Transport {
  const { quirks: _, unitQuirks: __, ...shared } = (buses[0] as Bus).transport;
  for (const { name, transport } of buses) {
    addConnectionQuirks(shared as Transport, transport.quirks ?? {});
    for (const unit of unitsOf(name))
      addUnitQuirks(shared as Transport, unit, { ...transport.quirks, ...transport.unitQuirks?.[unit] });
  }
  return shared;
}

export class SharedConnections {
  /** The addresses that have shown that they take one connection. */
  readonly #proven = new Set<string>();

  constructor(
    private readonly timers: Timers,
    private readonly log: Log,
    private readonly onProven: () => void,
  ) {}

  plan(buses: Bus[], unitsOf: (bus: string) => number[]): LinePlan[] {
    return [...busesByWire(buses)].flatMap(([wire, group]) => {
      const takesOne = this.#proven.has(wire) || group.some(({ transport }) => transport.quirks?.one_connection);
      // Where nothing polls, a line is opened only for the command that asks for it.
      const isPolled = group.some(({ name }) => unitsOf(name).length > 0);
      if (group.length > 1 && takesOne && isPolled && group.every(({ transport }) => transport.kind === 'tcp'))
        return {
          name: (group[0] as Bus).name,
          busNames: group.map(({ name }) => name),
          transport: sharedTransport(group, unitsOf),
        };
      return group.map(({ name, transport }) => ({ name, busNames: [name], transport }));
    });
  }

  /** Looks out for a line that keeps being refused or closed while another to its address is open. */
  watch(lines: Line[]): void {
    for (const [wire, twins] of groupedBy(lines, ({ transport }) => wireOf(transport))) {
      for (const line of twins) {
        let refusedMs: number[] = [];
        line.onRefused = (): void => {
          if (this.#proven.has(wire) || !twins.some((twin) => twin.isOpen)) return;
          const nowMs = this.timers.nowMs();
          refusedMs = [...refusedMs.filter((atMs) => nowMs - atMs < REFUSALS_COUNT_FOR_MS), nowMs];
          if (refusedMs.length < REFUSALS_THAT_PROVE) return;
          this.#proven.add(wire);
          this.log.warn(
            `${wire} seems to take one connection only, so its buses now share one. \`one_connection: true\` does so from the start.`,
          );
          queueMicrotask(this.onProven);
        };
      }
    }
  }
}
