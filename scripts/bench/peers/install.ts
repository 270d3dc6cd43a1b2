// Peers are installed under build/, for the benchmark alone. They are not dependencies of the product.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../shared/package.ts';
import { mustRun, run } from '../../rigs/processes.ts';

export const PEERS_FOLDER = packagePath('build/peers');
export const NATS_SERVER = process.env.NATS_SERVER ?? '/usr/sbin/nats-server';
export const MOSQUITTO = '/usr/sbin/mosquitto';

const DEPENDENCIES = { 'node-red': '4.1.18', 'node-red-contrib-modbus': '5.45.2', nats: '2.29.3' };
// The Modbus nodes fetch their fork of this library from outside npm. The original stands in for it.
const OVERRIDES = { '@openp4nr/modbus-serial': 'npm:modbus-serial@8.0.25' };

export async function installPeers(): Promise<void> {
  if (existsSync(join(PEERS_FOLDER, 'node_modules/node-red'))) return;
  mkdirSync(PEERS_FOLDER, { recursive: true });
  writeFileSync(
    join(PEERS_FOLDER, 'package.json'),
    JSON.stringify({ private: true, dependencies: DEPENDENCIES, overrides: OVERRIDES }),
  );
  await mustRun('npm', ['install', '--ignore-scripts'], { cwd: PEERS_FOLDER });
}

export async function peerVersions(): Promise<Record<string, string | undefined>> {
  const versionOf = async (program: string, flag: string): Promise<string | undefined> =>
    existsSync(program) ? /\d+\.\d+\.\d+/.exec((await run(program, [flag])).stdout)?.[0] : undefined;
  return { ...DEPENDENCIES, 'nats-server': await versionOf(NATS_SERVER, '-v'), mosquitto: await versionOf(MOSQUITTO, '-h') };
}
