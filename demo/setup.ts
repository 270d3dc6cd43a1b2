// Sets up everything that the demo runs, on loopback and in a temporary folder.

import { addApiToken } from '../cloud/access/api-tokens.ts';
import type { Database } from '../cloud/platform/db/database.ts';
import { migrate } from '../cloud/platform/db/migrate.ts';
import { openPGlite } from '../cloud/platform/db/pglite.ts';
import { addGateway } from '../cloud/registry/gateways.ts';
import { startCloud } from '../cloud/serve.ts';
import { loadConfig } from '../gateway/config/load.ts';
import { askDaemon } from '../gateway/platform/control-socket.ts';
import { silentLog, standardErrorLog } from '../shared/log.ts';
import { type Controls, type Switches, serveControls } from './controls.ts';
import { backfillStation, startNeighbours } from './fleet.ts';
import { GatewayProcess, identityOf } from './gateway-process.ts';
import { startLink } from './link.ts';
import type { Resources } from './resources.ts';
import { STATION_ID, startStation } from './station.ts';

export interface Demo {
  db: Database;
  controls: Controls;
  signInUrl: string;
  /** How many records of the real gateway the cloud holds. */
  countStored(): Promise<number>;
  /** Stops measuring and lets the queue drain. Then lists both ends' records, each as its identity and digest. */
  finish(): Promise<{ accepted: string[]; stored: string[] }>;
}

/** Slow enough to watch a backlog drain. */
const BACKLOG_RATE = '1kB/s';
const REAL_RECORDS = 'from records where gateway_id = $1 and epoch <> $2';

export async function startDemo(resources: Resources): Promise<Demo> {
  const log = { ...silentLog, error: standardErrorLog().error };
  const db = await openPGlite();
  resources.defer(() => db.close());
  await migrate(db);
  const station = await startStation(resources);
  const link = await startLink(resources, () => cloud.mqttPort);
  const uplink = { port: link.port, token: await addGateway(db, STATION_ID), backlog_rate: BACKLOG_RATE };
  const gateway = new GatewayProcess(resources, { id: STATION_ID, cloud: uplink, config: station.config });

  await startNeighbours(resources, db, log);
  const pastEpoch = await backfillStation(db, loadConfig(gateway.configPath).devices, station.loads);
  station.goLive();

  const switches: Switches = { uplink_cut: false, meter_silent: false, overvoltage: false };
  const controls: Controls = {
    switches,
    status: () => gateway.status(),
    set(changes) {
      Object.assign(switches, changes);
      link.set(switches.uplink_cut ? 'down' : 'up');
      station.main.meter.silent = switches.meter_silent;
      station.main.conditions.overvoltage = switches.overvoltage;
    },
  };
  const token = await addApiToken(db, 'visitor', 'admin', 'demo');
  const cloud = await startCloud({
    ...{ ingestDb: db, db, log, host: '127.0.0.1', mqttPort: 0, httpPort: 0 },
    extendHttp: (http) => serveControls(http, controls, token),
  });
  resources.defer(() => cloud.stop());
  await gateway.start();
  await gateway.until('the first readings are stored', ({ outbox }) => outbox.accepted_seq > Math.max(outbox.pending, 4));

  return {
    db,
    controls,
    signInUrl: `http://127.0.0.1:${cloud.httpPort}/#token=${token}`,
    async countStored() {
      const [row] = await db.query<{ count: number }>(`select count(*) ${REAL_RECORDS}`, [STATION_ID, pastEpoch]);
      return row?.count ?? 0;
    },
    async finish() {
      controls.set({ uplink_cut: false });
      // No devices, and no limit on the backlog.
      gateway.configure({ cloud: { url: `mqtt://127.0.0.1:${link.port}`, token_file: 'token' } });
      // The visitor may have set a version from the cloud, which a reload would leave in force.
      await askDaemon(gateway.dataDir, 'useFile');
      await gateway.until('measuring has stopped', ({ devices }) => devices.length === 0);
      await gateway.drained();
      await gateway.process.stop();
      const stored = await db.query<Record<string, unknown>>(`select epoch, seq, digest ${REAL_RECORDS}`, [
        STATION_ID,
        pastEpoch,
      ]);
      return { accepted: await gateway.identities(), stored: stored.map(identityOf) };
    },
  };
}
