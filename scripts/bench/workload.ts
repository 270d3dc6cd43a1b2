// The reference workload: 20 Modbus TCP devices, each with 12 noisy float32 values in one block, polled once a second.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { loadConfig } from '../../gateway/config/load.ts';
import { Recorder } from '../../gateway/outbox/recorder.ts';
import { Feeder, VARIABLES } from '../../gateway/simulate/electrical.ts';
import { seededRandom } from '../../gateway/simulate/random.ts';
import { silentLog } from '../../shared/log.ts';
import { float32Decimal } from '../../shared/records/values.ts';
import { freePort, HOLDFAST, type Scope, untilPrinted } from '../rigs/processes.ts';
import type { GatewayRig } from '../rigs/site.ts';

export const DEVICES = 20;
export const VALUES_PER_POLL = VARIABLES.length;
export const VALUES_PER_SECOND = DEVICES * VALUES_PER_POLL;

export interface Meters {
  host?: string;
  port: number;
  profile: string;
}

/** The workload's profile, in a file. `resolutions` are in the order of its variables. */
export function writeProfile(scope: Scope, resolutions: number[] = []): string {
  const profile = join(scope.folder(), 'meter.yaml');
  const points = VARIABLES.map((name, index) => ({
    name,
    table: 'input',
    address: 2 * index,
    type: 'f32',
    counter: name.startsWith('E_'),
    resolution: resolutions[index],
  }));
  writeFileSync(profile, stringify({ description: 'Twelve floats in one block', points }));
  return profile;
}

/** `holdfast simulate` in a process of its own. The default profile is the workload's. */
export async function startMeters(scope: Scope, count = DEVICES, builtInProfile?: string, host = '127.0.0.1'): Promise<Meters> {
  const profile = builtInProfile ?? writeProfile(scope);
  const port = await freePort();
  const args = ['simulate', `1-${count}=${profile}`, '--tcp', String(port), '--host', host, '--json'];
  await untilPrinted(scope.start(HOLDFAST, args), String(port));
  return { host, port, profile };
}

/** Each device has a connection of its own, as separate meters would. */
export function pollingOf(
  { host = '127.0.0.1', port, profile }: Meters,
  count = DEVICES,
  every = '1s',
): { buses: object; devices: { name: string }[] } {
  const names = Array.from({ length: count }, (_, index) => `m${index + 1}`);
  return {
    buses: Object.fromEntries(names.map((name) => [name, { tcp: `${host}:${port}` }])),
    devices: names.map((name, index) => ({ name, bus: name, unit: index + 1, every, profile })),
  };
}

/** The simulator's own model of the meters, without the Modbus in between. Call it once a second of virtual time. */
export function meterValues(): (device: number, atMs: number) => number[] {
  const feeders = Array.from({ length: DEVICES }, (_, device) => new Feeder(seededRandom(device + 1), 3, 40));
  return (device, atMs) => {
    const feeder = feeders[device] as Feeder;
    feeder.step(atMs);
    const values: number[] = [];
    for (const value of feeder.values) values.push(Math.fround(value));
    return values;
  };
}

/** A poll as the peers carry it: JSON, each float in its shortest form. */
export function jsonPoll(device: number, atMs: number, values: number[]): string {
  const named = VARIABLES.map((name, index) => `"${name}":${float32Decimal(values[index] as number)}`);
  return `{"d":${device},"t":${atMs},${named.join()}}`;
}

/** Gives a stopped gateway the outbox it would have after this long an outage, written by the product's own code. */
export function fillOutbox({ configPath, dataDir }: GatewayRig, seconds: number): void {
  const { id, devices, outbox } = loadConfig(configPath);
  // In memory, where a sync for each virtual second costs nothing.
  const scratch = mkdtempSync('/dev/shm/holdfast-');
  const bootMs = Date.now() - seconds * 1000;
  const valuesOf = meterValues();
  let nowMs = 0;
  try {
    const recorder = new Recorder({
      dataDir: scratch,
      config: outbox,
      gateway: id,
      epochId: 'b0'.repeat(8),
      bootId: 'outage',
      log: silentLog,
      monoMs: () => nowMs,
      stamp: (monoMs = nowMs) => ({ monoMs, wallMs: bootMs + monoMs, synced: true }),
      diskSpace: () => ({ freeBytes: 2 ** 40, totalBytes: 2 ** 40 }),
      onWaiting(): void {},
      onAccepted(): void {},
      isLinkUp: () => false,
    });
    for (; nowMs < seconds * 1000; nowMs += 1000) {
      for (const [device, { layout }] of devices.entries()) {
        // Replies come a few milliseconds apart, and not always equally.
        recorder.addReading(layout, nowMs + ((device + (nowMs % 7)) >> 3), { values: valuesOf(device, nowMs), qualities: null });
      }
      recorder.commit();
    }
    recorder.close();
    if (recorder.refusedPolls > 0) throw new Error('The backlog does not fit in max_size.');
    cpSync(scratch, dataDir, { recursive: true });
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
