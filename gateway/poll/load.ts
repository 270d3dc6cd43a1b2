// How busy a bus is: predicted from the configuration, and measured while it runs.

import { type Transport, wireTimeMs } from '../../shared/modbus/transport.ts';
import { everyPollPoints } from '../../shared/site/layouts.ts';
import type { SiteConfig } from '../../shared/site/site.ts';
import { monotonicMs } from '../clock/monotonic.ts';
import type { Readable } from './device-reader.ts';
import { TYPICAL_DELAY_MS } from './planner.ts';
import { createReader } from './reader.ts';
import type { BusStatus } from './site.ts';

export interface PredictedLoad {
  bus: string;
  devices: number;
  requests_per_second: number;
  /** The share of time the bus will be busy; above 1 it must skip polls. Null when neither a baud rate nor a pause limits it. */
  load: number | null;
}

/** The requests of one poll, and how long they will occupy the bus. */
export function pollCost(device: Readable, transport: Transport): { requests: number; busyMs: number } {
  const plan = createReader(device, transport, { nowMs: monotonicMs }).requests;
  const waitMs = (transport.settings ? TYPICAL_DELAY_MS : 0) + device.pauseMs;
  return {
    requests: plan.length,
    busyMs: plan.reduce((sum, request) => sum + wireTimeMs(request, transport.settings) + waitMs, 0),
  };
}

export function predictLoad({ buses, devices }: SiteConfig): PredictedLoad[] {
  return buses.map(({ name, transport }) => {
    const own = devices.filter((device) => device.bus === name);
    let requestsPerSecond = 0;
    let load = 0;
    for (const device of own) {
      for (const { points, everyMs } of [{ ...device, points: everyPollPoints(device) }, ...device.slow]) {
        const { requests, busyMs } = pollCost({ ...device, points }, transport);
        requestsPerSecond += (1000 * requests) / everyMs;
        load += busyMs / everyMs;
      }
    }
    return {
      bus: name,
      devices: own.length,
      requests_per_second: Number(requestsPerSecond.toPrecision(3)),
      load: transport.settings || load > 0 ? Number(load.toFixed(3)) : null,
    };
  });
}

const WINDOW_MS = 5000;
/** Below this load, a skipped poll had another cause, such as a slow disk. */
const SATURATED = 0.8;

/** Measures over the current window and the one before it. */
export class LoadMeter {
  /** The verdict on the last whole window. */
  wasOverloaded = false;
  #previous = { lengthMs: 0, busyMs: 0, skips: 0 };
  #busyMs = 0;
  #skips = 0;
  #overloadedAtMs: number | null = null;

  constructor(private startMs: number) {}

  noteSkip(): void {
    this.#skips++;
  }

  noteBusy(fromMs: number, toMs: number): void {
    this.#busyMs += toMs - fromMs;
    const lengthMs = toMs - this.startMs;
    if (lengthMs < WINDOW_MS) return;
    this.#previous = { lengthMs, busyMs: this.#busyMs, skips: this.#skips };
    this.#busyMs = this.#skips = 0;
    this.startMs = toMs;
    this.wasOverloaded = this.read(toMs).overloaded;
    if (this.wasOverloaded) this.#overloadedAtMs = toMs;
  }

  read(nowMs: number): Pick<BusStatus, 'load' | 'overloaded' | 'overloaded_age_ms'> {
    const lengthMs = this.#previous.lengthMs + nowMs - this.startMs;
    const load = Math.min(1, (this.#previous.busyMs + this.#busyMs) / Math.max(1, lengthMs));
    const overloaded = load > SATURATED && this.#previous.skips + this.#skips > 0;
    const atMs = overloaded ? nowMs : this.#overloadedAtMs;
    return { load: Number(load.toFixed(3)), overloaded, overloaded_age_ms: atMs === null ? null : Math.round(nowMs - atMs) };
  }
}
