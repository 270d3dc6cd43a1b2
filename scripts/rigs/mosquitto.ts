import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Running } from '../../demo/resources.ts';
import { packagePath } from '../../shared/package.ts';
import { freePort, mustRun, type Scope, untilPrinted } from './processes.ts';

export interface Mosquitto {
  /** For gateways. */
  url: string;
  /** For `serve --broker-url`. */
  cloudUrl: string;
  kill(): Promise<unknown>;
  start(): Promise<void>;
}

const CLOUD_USER = 'holdfast.cloud';
const CLOUD_PASSWORD = 'p@ss/word';

/** A real broker with the configuration and access rules that we ship, but in plain MQTT on loopback. */
export async function startMosquitto(scope: Scope, tokensByGateway: Record<string, string>): Promise<Mosquitto> {
  const folder = scope.folder();
  const port = await freePort();
  const [config, passwords] = [join(folder, 'mosquitto.conf'), join(folder, 'holdfast.passwords')];
  const shipped = readFileSync(packagePath('cloud/deploy/mosquitto.conf'), 'utf8');
  const plain = shipped.replace(/^listener .*/m, `listener ${port} 127.0.0.1`).replace(/^(cert|key)file .*/gm, '');
  writeFileSync(config, plain.replaceAll('/etc/mosquitto', folder));
  copyFileSync(packagePath('cloud/deploy/mosquitto.acl'), join(folder, 'holdfast.acl'));
  const users = Object.entries({ ...tokensByGateway, [CLOUD_USER]: CLOUD_PASSWORD });
  writeFileSync(passwords, users.map(([user, password]) => `${user}:${password}\n`).join(''));
  await mustRun('mosquitto_passwd', ['-U', passwords]);
  // Started by root, Mosquitto becomes another user before it reads these.
  chmodSync(folder, 0o755);
  let server: Running;

  async function start(): Promise<void> {
    server = scope.start('mosquitto', ['-c', config], { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
    await untilPrinted(server, ' running');
  }

  await start();
  return {
    url: `mqtt://127.0.0.1:${port}`,
    cloudUrl: `mqtt://${CLOUD_USER}:${encodeURIComponent(CLOUD_PASSWORD)}@127.0.0.1:${port}`,
    kill: () => server.stop('SIGKILL'),
    start,
  };
}
