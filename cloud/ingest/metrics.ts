import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface IngestMetrics {
  records: Counter<'outcome'>;
  refused: Counter<'reason'>;
  databaseErrors: Counter;
  internalErrors: Counter;
  hookFailures: Counter<'hook'>;
  commitSeconds: Histogram;
  queuedBytes: Gauge;
}

const OUTCOMES = ['stored', 'parked', 'duplicate', 'conflict'];
const REFUSALS = ['malformed', 'oversized', 'over_quota', 'queue_full', 'not_authorised', 'forbidden_topic'];
const HOOKS = ['storeEvent', 'onStored', 'onHeartbeat'];

export function ingestMetrics(registry: Registry): IngestMetrics {
  const registers = [registry];
  const metrics: IngestMetrics = {
    records: new Counter({
      name: 'holdfast_ingest_records_total',
      help: 'Records received: stored, parked, duplicate or conflict',
      labelNames: ['outcome'],
      registers,
    }),
    refused: new Counter({
      name: 'holdfast_ingest_refused_total',
      help: 'Messages and connections refused',
      labelNames: ['reason'],
      registers,
    }),
    databaseErrors: new Counter({
      name: 'holdfast_ingest_database_errors_total',
      help: 'Messages left unanswered because the database failed',
      registers,
    }),
    internalErrors: new Counter({
      name: 'holdfast_ingest_internal_errors_total',
      help: 'Messages that met a bug in ingest',
      registers,
    }),
    hookFailures: new Counter({
      name: 'holdfast_ingest_hook_failures_total',
      help: "Times that a module's ingest hook failed",
      labelNames: ['hook'],
      registers,
    }),
    commitSeconds: new Histogram({ name: 'holdfast_ingest_commit_seconds', help: 'Time to store one batch', registers }),
    queuedBytes: new Gauge({ name: 'holdfast_ingest_queued_bytes', help: 'Received and waiting to be stored', registers }),
  };
  // Prometheus sees no increase in a series that first appears at 1.
  for (const outcome of OUTCOMES) metrics.records.inc({ outcome }, 0);
  for (const reason of REFUSALS) metrics.refused.inc({ reason }, 0);
  for (const hook of HOOKS) metrics.hookFailures.inc({ hook }, 0);
  return metrics;
}
