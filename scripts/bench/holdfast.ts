import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Link } from '../../demo/link.ts';
import { type Postgres, startPostgres } from '../rigs/postgres.ts';
import type { Scope } from '../rigs/processes.ts';
import { CloudRig, GatewayRig } from '../rigs/site.ts';

export interface Cloud {
  postgres: Postgres;
  rig: CloudRig;
  /** With TLS, the CA that gateways trust. */
  caFile?: string;
  host?: string;
}

/** PostgreSQL with its default settings, and `holdfast-cloud serve` with its own. */
export async function startCloud(scope: Scope): Promise<Cloud> {
  const postgres = await startPostgres(scope);
  return { postgres, rig: await CloudRig.start(scope, { DATABASE_URL: postgres.url }) };
}

export async function startTlsCloud(scope: Scope, host = '127.0.0.1'): Promise<Cloud> {
  const postgres = await startPostgres(scope);
  const args = ['--tls', 'always', '--host', host, '--public-url', `mqtts://${host}`];
  const rig = await CloudRig.start(scope, { DATABASE_URL: postgres.url }, args);
  const caFile = join(scope.folder(), 'ca.pem');
  writeFileSync(caFile, (await rig.cli('gateway', 'ca')).stdout);
  return { postgres, rig, caFile, host };
}

export function wireBytes({ bytes }: Link): number {
  return bytes.up + bytes.down;
}

let gateways = 0;

/** Registered and configured, but not started. It connects to `port`: the cloud's own, or a link's. `keys` go under `cloud`. */
export async function addGateway(scope: Scope, cloud: Cloud, port: number, config: object, keys = {}): Promise<GatewayRig> {
  const id = `site-${++gateways}`;
  const tls = cloud.caFile ? { url: `mqtts://${cloud.host}:${port}`, ca_file: cloud.caFile } : {};
  return new GatewayRig(scope, { id, cloud: { port, token: await cloud.rig.addGateway(id), ...tls, ...keys }, config });
}
