// NATS JetStream on the gateway, and a batching consumer in the cloud. It only queues: the polling is done for it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { migrate } from '../../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import type { Running } from '../../../demo/resources.ts';
import { packagePath } from '../../../shared/package.ts';
import type { Postgres } from '../../rigs/postgres.ts';
import { freePort, type Scope, until, untilPrinted } from '../../rigs/processes.ts';
import { NATS_SERVER } from './install.ts';
import { connectNats, STREAM } from './nats-client.ts';

export interface JetStream {
  port: number;
  process: Running;
  publish(device: number, poll: string): Promise<unknown>;
}

/** Syncing each message needs NATS_SERVER to name nats-server 2.10 or later. */
export async function startJetStream(scope: Scope, folder: string, syncsAlways: boolean): Promise<JetStream> {
  const port = await freePort();
  const file = join(scope.folder(), 'nats.conf');
  writeFileSync(
    file,
    `listen: 127.0.0.1:${port}\njetstream { store_dir: "${folder}"\n${syncsAlways ? 'sync_interval: always' : ''} }`,
  );
  const process = scope.start(NATS_SERVER, ['-c', file]);
  await untilPrinted(process, 'Server is ready');
  const nats = await connectNats(port);
  scope.defer(() => nats.close());
  await (await nats.jetstreamManager()).streams.add({ name: STREAM, subjects: ['m.*'], storage: 'file' });
  const stream = nats.jetstream();
  return { port, process, publish: (device, poll) => stream.publish(`m.${device}`, poll) };
}

/** Into an empty database with Holdfast's schema. Resolves as it starts to pull, with a count of the polls committed. */
export async function startConsumer(scope: Scope, port: number, postgres: Postgres): Promise<() => number> {
  const url = await postgres.createDatabase();
  const db = connectPostgres(url);
  await migrate(db).finally(() => db.close());
  // Bundled as the product is, and one folder deep as packagePath expects.
  const outfile = packagePath('build/nats-consumer.js');
  const entryPoints = [packagePath('scripts/bench/peers/nats-consumer.ts')];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', packages: 'external' });
  const { output } = scope.start(outfile, [String(port), url]);
  await until('the consumer starts', () => output.stderr);
  return () => {
    if (output.status !== null) throw new Error(output.stderr);
    return Number(/(\d+)\n$/.exec(output.stdout.slice(-32))?.[1] ?? 0);
  };
}
