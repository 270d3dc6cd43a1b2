import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import { messageOf } from '../../../shared/errors.ts';
import type { Log } from '../../../shared/log.ts';
import { withDeadline } from '../deadline.ts';
import { addGauge } from '../gauge.ts';

export interface HealthParts {
  /** Rejects unless ingest's own connections could store a batch now. */
  requireWritable(): Promise<void>;
  metrics: Registry;
  log: Log;
  isBrokerReady(): boolean;
  /** Whether ingest has just been refused room. A managed database can be at its quota with its disk half empty. */
  isOutOfSpace(): boolean;
}

/** With the time that a token may take, this stays within the 10 s that Prometheus gives a scrape. */
const MAX_CHECK_MS = 5000;

/** Serves /healthz and /readyz. Returns the check behind the latter: whether this replica can hear gateways and store their records. */
export function serveHealth(http: FastifyInstance, parts: HealthParts): () => Promise<boolean> {
  const { requireWritable, metrics, log, isBrokerReady, isOutOfSpace } = parts;
  let probe: Promise<void> | null = null;
  let wasWritable = true;

  async function isWritable(): Promise<boolean> {
    // Anyone may ask, so all who do share one connection.
    probe ??= requireWritable().finally(() => {
      probe = null;
    });
    try {
      await withDeadline(MAX_CHECK_MS, probe);
      if (isOutOfSpace()) throw new Error('it is full');
      if (!wasWritable) log.info('The database takes writes again');
      wasWritable = true;
    } catch (error) {
      if (wasWritable) log.error(`Not ready, because the database takes no writes: ${messageOf(error)}`);
      wasWritable = false;
    }
    return wasWritable;
  }

  addGauge(metrics, 'holdfast_database_writable', '1 while the database takes writes, checked at each scrape', isWritable);
  addGauge(metrics, 'holdfast_mqtt_ready', '1 while this replica can hear gateways', isBrokerReady);

  http.get('/healthz', () => ({ status: 'ok' }));
  http.get('/readyz', async (_, reply) => {
    const [database, mqtt] = [await isWritable(), isBrokerReady()];
    return reply.code(database && mqtt ? 200 : 503).send({ database, mqtt });
  });
  return async () => (await isWritable()) && isBrokerReady();
}
