import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface CacheMetrics {
  noteRead(hit: boolean): void;
  fallbackMs: Histogram;
  rebuilds: Counter;
  drifts: Counter;
  invalidations: Counter;
  staleAfterUpdate: Counter;
}

const READS_IN_RATIO = 1000;

export function cacheMetrics(registry: Registry): CacheMetrics {
  const registers = [registry];
  const counter = (name: string, help: string): Counter => new Counter({ name: `device_detail_${name}_total`, help, registers });
  const hits = counter('cache_hit', 'Reads answered from Redis');
  const misses = counter('cache_miss', 'Reads that went to the database');
  const recent: boolean[] = [];
  let reads = 0;
  new Gauge({
    name: 'device_detail_cache_hit_ratio',
    help: `Hits among the last ${READS_IN_RATIO} reads`,
    registers,
    collect(): void {
      this.set(recent.filter(Boolean).length / (recent.length || 1));
    },
  });
  return {
    noteRead(hit) {
      (hit ? hits : misses).inc();
      recent[reads++ % READS_IN_RATIO] = hit;
    },
    fallbackMs: new Histogram({
      name: 'device_detail_db_fallback_latency_ms',
      help: 'Time to read a detail from the database after a miss',
      buckets: [1, 2, 5, 10, 25, 50, 100, 250, 1000, 5000],
      registers,
    }),
    rebuilds: counter('cache_rebuild', 'Keys written afresh from the database'),
    drifts: counter('drift_detected', 'Keys found to differ from the database'),
    invalidations: counter('invalidation', 'Keys deleted because their device changed or is gone'),
    staleAfterUpdate: counter('stale_after_update', 'Keys found to hold an older version than the database'),
  };
}
