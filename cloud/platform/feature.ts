import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import type { Log } from '../../shared/log.ts';
import type { Message } from '../../shared/wire/messages.ts';
import type { CloudClock } from './clock/clock.ts';
import type { Database } from './db/database.ts';
import type { Api } from './http/api.ts';
import type { Transport } from './mqtt/transport.ts';
import type { GuardedRedis } from './redis.ts';
import type { Workers } from './workers/workers.ts';

export interface GatewayLink extends Pick<Transport, 'reaches' | 'disconnect'> {
  send(gateway: string, message: Message): void;
  /** True behind an existing broker, where every replica reaches every gateway. */
  isShared: boolean;
}

/** What a feature is given. A feature is a folder whose start.ts adds its routes and workers, and returns its ingest hooks if it has any. */
export interface CloudContext {
  /** Not the connections that ingest uses, so nothing done here can hold up an ack. */
  db: Database;
  /** Null when the cloud runs without one. */
  redis: GuardedRedis | null;
  log: Log;
  metrics: Registry;
  /** Routes added here are under /api/v1, are described in the OpenAPI document, and name the role they need. */
  api: Api;
  /** For routes outside the API, where no token is checked. */
  http: FastifyInstance;
  gateways: GatewayLink;
  clock: CloudClock;
  workers: Workers;
  /** Whether this replica can hear gateways and store their records. */
  isReady(): Promise<boolean>;
}
