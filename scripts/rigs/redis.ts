import { Redis } from 'ioredis';
import type { Running } from '../../demo/resources.ts';
import { freePort, type Scope, untilPrinted } from './processes.ts';

export interface RedisServer {
  url: string;
  /** For looking at keys and tampering with them. It waits while the server is away. */
  client: Redis;
  /** Saves first, so the same keys are there after `start`. */
  stop(): Promise<void>;
  start(): Promise<void>;
  /** Keeps its connections open and answers nothing, until `resume`. */
  hang(): void;
  resume(): void;
}

/** A real server on a free port and a temporary folder. */
export async function startRedis(scope: Scope): Promise<RedisServer> {
  const port = await freePort();
  const url = `redis://127.0.0.1:${port}`;
  const args = ['--port', String(port), '--bind', '127.0.0.1', '--dir', scope.folder(), '--save', ''];
  const client = new Redis(url, { lazyConnect: true, retryStrategy: () => 50, maxRetriesPerRequest: null }).on('error', () => {});
  scope.defer(() => client.disconnect());
  let server: Running;

  async function start(): Promise<void> {
    server = scope.start('redis-server', args);
    await untilPrinted(server, 'Ready to accept connections');
    await client.ping();
  }

  await start();
  return {
    url,
    client,
    start,
    async stop() {
      await client.save();
      await server.stop('SIGKILL');
    },
    hang: () => server.signal('SIGSTOP'),
    resume: () => server.signal('SIGCONT'),
  };
}
