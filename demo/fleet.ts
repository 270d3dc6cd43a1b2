// The station's past week, and a few neighbours with troubles of their own, so that the console has something to tell apart.
import type { Database } from '../cloud/platform/db/database.ts';
import { addGateway } from '../cloud/registry/gateways.ts';
import { markLossesSeen } from '../cloud/registry/losses.ts';
import { messageOf } from '../shared/errors.ts';
import type { Log } from '../shared/log.ts';
import { loadProfile } from '../shared/profiles/profile.ts';
import { layoutPointOf } from '../shared/site/layouts.ts';
import type { Device } from '../shared/site/site.ts';
import { backfill, type Incident, type PastDevice } from './history.ts';
import { DAY_MS, electricalLoad, HOUR_MS, type Load, MINUTE_MS } from './loads.ts';
import type { Resources } from './resources.ts';
import type { HealthChanges, SimulatedGateway } from './simulated-gateway.ts';
import { STATION_ID } from './station.ts';

const STATION_PACES = [
  { agoMs: 7 * DAY_MS, everyMs: 10 * MINUTE_MS },
  { agoMs: 6 * HOUR_MS, everyMs: MINUTE_MS },
  { agoMs: 20 * MINUTE_MS, everyMs: 4000 },
];
const STATION_INCIDENTS: Incident[] = [
  { what: 'dropped_oldest', agoMs: 4.5 * DAY_MS, forMs: 5 * HOUR_MS },
  { what: 'outage', agoMs: 4.5 * DAY_MS, forMs: 26 * HOUR_MS },
  { what: 'silent', agoMs: 17 * HOUR_MS, forMs: 1.5 * HOUR_MS },
  { what: 'outage', agoMs: 5 * HOUR_MS, forMs: 2 * HOUR_MS },
  { what: 'overvoltage', agoMs: 4 * HOUR_MS, forMs: MINUTE_MS },
  { what: 'silent', agoMs: 13 * MINUTE_MS, forMs: 2 * MINUTE_MS },
  { what: 'corrupt_block', agoMs: 9.5 * MINUTE_MS, forMs: MINUTE_MS },
  { what: 'outage', agoMs: 7 * MINUTE_MS, forMs: 4 * MINUTE_MS },
];

interface Neighbour {
  id: string;
  profile: string;
  health: HealthChanges;
  incidents?: Incident[];
  /** How long ago it was last heard. */
  goneMs?: number;
  isSilent?: boolean;
}

const NEIGHBOUR_EVERY_MS = 10_000;
const NEIGHBOUR_PACES = [
  { agoMs: 3 * DAY_MS, everyMs: 15 * MINUTE_MS },
  { agoMs: 15 * MINUTE_MS, everyMs: NEIGHBOUR_EVERY_MS },
];
const NEIGHBOURS: Neighbour[] = [
  { id: 'reservoir-02', profile: 'eastron-sdm630', goneMs: 3 * HOUR_MS, health: { outbox: { hours_left: 410 } } },
  {
    id: 'quarry-11',
    profile: 'eastron-sdm630',
    incidents: [{ what: 'queued', agoMs: 14 * HOUR_MS, forMs: 12 * HOUR_MS }],
    health: {
      link: { never_drains: true, drain_seconds: null, resend_ratio: 0.4, bytes_per_second: 12 },
      outbox: { pending: 48, oldest_pending_age_ms: 14 * HOUR_MS, hours_left: 95 },
    },
  },
  {
    id: 'cold-store-04',
    profile: 'eastron-sdm72dm-v2',
    isSilent: true,
    incidents: [{ what: 'silent', agoMs: 45 * MINUTE_MS, forMs: 45 * MINUTE_MS }],
    health: { troubled_devices: [{ id: 'cold-store-04.main', state: 'silent' }], outbox: { hours_left: 2200 } },
  },
  { id: 'bakery-01', profile: 'eastron-sdm630', health: { outbox: { hours_left: 1900 } } },
  { id: 'school-15', profile: 'eastron-sdm230', health: { outbox: { hours_left: 3100 } } },
];

/** Returns the epoch that holds the station's made-up past. */
export async function backfillStation(db: Database, devices: Device[], loads: Record<string, Load>): Promise<string> {
  const endMs = Date.now();
  const gateway = await backfill(db, {
    id: STATION_ID,
    devices: devices.map(({ name, layout }) => ({ layout, load: loads[name] as Load })),
    paces: STATION_PACES,
    incidents: STATION_INCIDENTS,
    endMs,
  });
  await gateway.heartbeat(endMs);
  await gateway.end(endMs);
  // The station's past losses are there for its charts, and are no news.
  await db.transaction((tx) => markLossesSeen(tx, STATION_ID, 'demo'));
  return gateway.epoch;
}

function meterOf({ id, profile }: Neighbour, seed: number): PastDevice {
  const points = loadProfile(profile).points.map(layoutPointOf);
  const phases = points.some(({ name }) => name === 'VRMS_S') ? 3 : 1;
  return {
    layout: { device: `${id}.main`, name: 'main', profile, everyMs: NEIGHBOUR_EVERY_MS, ctRatio: null, vtRatio: 1, points },
    load: electricalLoad(seed, phases, 20 + 6 * seed),
  };
}

export async function startNeighbours(resources: Resources, db: Database, log: Log): Promise<void> {
  const present: (Neighbour & PastDevice & { gateway: SimulatedGateway })[] = [];
  for (const [seed, neighbour] of NEIGHBOURS.entries()) {
    const { id, incidents = [], goneMs = 0, health } = neighbour;
    const endMs = Date.now() - goneMs;
    const meter = meterOf(neighbour, seed);
    await addGateway(db, id);
    const gateway = await backfill(db, { id, devices: [meter], paces: NEIGHBOUR_PACES, incidents, endMs });
    await gateway.heartbeat(endMs, health);
    if (goneMs > 0) await gateway.bye(endMs);
    else present.push({ ...neighbour, ...meter, gateway });
  }

  async function report(): Promise<void> {
    for (const { gateway, layout, load, isSilent, health } of present) {
      const nowMs = Date.now();
      await gateway.send([gateway.poll(layout, nowMs, isSilent ? null : load.at(nowMs))], nowMs);
      await gateway.heartbeat(nowMs, health);
    }
  }

  let reporting = report();
  const timer = setInterval(() => {
    reporting = reporting.then(report).catch((error) => log.error(messageOf(error)));
  }, NEIGHBOUR_EVERY_MS);
  resources.defer(() => {
    clearInterval(timer);
    return reporting;
  });
  await reporting;
}
