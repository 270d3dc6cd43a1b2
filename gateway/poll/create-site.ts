import { isDeepStrictEqual } from 'node:util';
import type { Log } from '../../shared/log.ts';
import type { OpenLink } from '../../shared/modbus/transport.ts';
import { wireOf } from '../../shared/site/buses.ts';
import type { Device, SiteConfig } from '../../shared/site/site.ts';
import { NEVER, systemTimers, type Timers } from '../clock/timers.ts';
import { Line } from '../modbus/line.ts';
import { openLink as openRealLink } from '../modbus/open-link.ts';
import { type BusContext, BusOwner } from './bus-owner.ts';
import { CounterMemory, type Now, type SavedState } from './counter-memory.ts';
import { SharedConnections } from './shared-connections.ts';
import type { Poll, Site } from './site.ts';
import { writeCommand } from './write.ts';

export interface SiteOptions {
  log: Log;
  onPoll(poll: Poll): void;
  /** Where counters' last trusted values outlast a restart. */
  journal?: SavedState;
  /** Tells how long a restart took. */
  now?: Now;
  timers?: Timers;
  openLink?: OpenLink;
}

export function createSite({ log, onPoll, journal, now, timers = systemTimers(), openLink = openRealLink }: SiteOptions): Site {
  const stopping = new Set<Promise<void>>();
  const counters = new CounterMemory(journal, now ?? (() => ({ monoMs: timers.nowMs(), wallMs: Date.now() })));
  let owners = new Map<string, BusOwner>();
  let context: BusContext | undefined;
  let applied: SiteConfig | null = null;
  /** Buses that share a connection have one owner, under the name of the first. */
  let ownerNames = new Map<string, string>();
  const connections = new SharedConnections(timers, log, () => applied && apply(applied));

  function ownerOf(bus: string): BusOwner {
    const owner = owners.get(ownerNames.get(bus) ?? bus);
    if (!owner) throw new Error(`bus ${bus} is not running`);
    return owner;
  }

  function retire(owner: BusOwner): void {
    const stopped = owner.stop().then(() => void stopping.delete(stopped));
    stopping.add(stopped);
  }

  function apply(config: SiteConfig): void {
    const { buses, devices } = config;
    const nowMs = Math.floor(timers.nowMs());
    context ??= { log, timers, counters, onPoll, originMs: nowMs, isAligned: false };
    counters.keepOnly(devices);
    const devicesByBus = new Map(buses.map(({ name }): [string, Device[]] => [name, []]));
    for (const device of devices) devicesByBus.get(device.bus)?.push(device);
    const devicesOn = (bus: string): Device[] => devicesByBus.get(bus) ?? [];
    const lines = connections.plan(buses, (bus) => devicesOn(bus).map(({ unit }) => unit));
    ownerNames = new Map(lines.flatMap(({ name, busNames }) => busNames.map((bus) => [bus, name])));
    const kept = new Map<string, BusOwner>();
    for (const { name, transport } of lines) {
      const owner = owners.get(name);
      if (owner && isDeepStrictEqual(owner.line.transport, transport)) kept.set(name, owner);
    }
    for (const [name, owner] of owners) if (!kept.has(name)) retire(owner);
    const released = stopping.size > 0 ? Promise.all(stopping) : null;
    const linesByWire = new Map([...owners.values()].map(({ line }) => [wireOf(line.transport), line]));
    owners = new Map();
    for (const { name, busNames, transport } of lines) {
      const owner =
        kept.get(name) ??
        new BusOwner(name, new Line(transport, timers, openLink, linesByWire.get(wireOf(transport))), context, released);
      owner.setDevices(busNames.flatMap(devicesOn), nowMs);
      owners.set(name, owner);
    }
    connections.watch([...owners.values()].map(({ line }) => line));
    applied = config;
  }

  return {
    apply,

    write: ({ device, write }, policy, superseded) =>
      writeCommand(async (job) => ownerOf(device.bus).takeTurn(true, job), timers, device, write, policy, superseded),

    alignTo(originMs): void {
      if (!context || (context.isAligned && context.originMs === originMs)) return;
      Object.assign(context, { originMs, isAligned: true });
      for (const owner of owners.values()) owner.reschedule();
    },

    originMs: () => context?.originMs ?? 0,

    borrow: async (bus, job) => ownerOf(bus).takeTurn(false, job),

    nextPollMs: (bus) => ownerOf(bus).polled.reduce((soonestMs, { dueMs }) => Math.min(soonestMs, dueMs), NEVER),

    trace(bus, tracer): () => void {
      const { tracers } = ownerOf(bus).line;
      tracers.add(tracer);
      return () => void tracers.delete(tracer);
    },

    status(): ReturnType<Site['status']> {
      const nowMs = timers.nowMs();
      const polledById = new Map(
        [...owners.values()].flatMap((owner) => owner.polled).map((polled) => [polled.device.id, polled]),
      );
      return {
        buses: (applied?.buses ?? []).map(({ name }) => ({ ...ownerOf(name).status(), name })),
        devices: (applied?.devices ?? []).flatMap(({ id }) => polledById.get(id)?.status(nowMs) ?? []),
      };
    },

    isProgressing: () => [...owners.values()].every((owner) => owner.isProgressing()),

    async stop(): Promise<void> {
      counters.saveAll();
      owners.forEach(retire);
      owners = new Map();
      applied = null;
      await Promise.all(stopping);
    },
  };
}
