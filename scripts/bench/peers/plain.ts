// A plain MQTT client and its broker, over TLS with a certificate like the cloud's.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { createAuthority, issueServerCertificate } from '../../../cloud/platform/tls/certificates.ts';
import { packagePath } from '../../../shared/package.ts';
import { type Scope, untilPrinted } from '../../rigs/processes.ts';
import { startBroker } from './mosquitto.ts';

export type StartPlainClient = (launcher: string[], meters: number, everyMs: number) => Promise<void>;

export async function startPlainBroker(scope: Scope, host: string): Promise<StartPlainClient> {
  const folder = scope.folder();
  const saved = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const authority = await createAuthority();
  const { cert, key } = await issueServerCertificate(authority, [host]);
  const caFile = saved('ca.pem', authority.cert);
  const { port } = await startBroker(scope, [`certfile ${saved('cert.pem', cert)}`, `keyfile ${saved('key.pem', key)}`], host);
  const outfile = packagePath('build/plain-client.js');
  const entryPoints = [packagePath('scripts/bench/peers/plain-client.ts')];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', packages: 'external' });
  return (launcher, meters, everyMs) => {
    const [command = '', ...args] = [...launcher, process.execPath, outfile, `mqtts://${host}:${port}`, caFile];
    return untilPrinted(scope.start(command, [...args, String(meters), String(everyMs)]), 'connected');
  };
}
