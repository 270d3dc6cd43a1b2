import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import { type Database, isAnswering } from '../db/database.ts';

export interface HealthParts {
  /** Ingest's own connections. */
  db: Database;
  metrics: Registry;
  isBrokerReady(): boolean;
}

/** Serves /healthz and /readyz. Returns the check behind the latter: whether this replica can hear gateways and store their records. */
export function serveHealth(http: FastifyInstance, { db, isBrokerReady }: HealthParts): () => Promise<boolean> {
  const check = async (): Promise<{ database: boolean; mqtt: boolean }> => ({
    database: await isAnswering(db),
    mqtt: isBrokerReady(),
  });
  http.get('/healthz', () => ({ status: 'ok' }));
  http.get('/readyz', async (_, reply) => {
    const { database, mqtt } = await check();
    return reply.code(database && mqtt ? 200 : 503).send({ database, mqtt });
  });
  return async () => Object.values(await check()).every(Boolean);
}
