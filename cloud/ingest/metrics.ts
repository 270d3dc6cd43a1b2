import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface IngestMetrics {
  records: Counter<'outcome'>;
  refused: Counter<'reason'>;
  databaseErrors: Counter;
  commitSeconds: Histogram;
  queuedBytes: Gauge;
}

export function ingestMetrics(registry: Registry): IngestMetrics {
  const registers = [registry];
  return {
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
    commitSeconds: new Histogram({ name: 'holdfast_ingest_commit_seconds', help: 'Time to store one batch', registers }),
    queuedBytes: new Gauge({ name: 'holdfast_ingest_queued_bytes', help: 'Received and waiting to be stored', registers }),
  };
}
