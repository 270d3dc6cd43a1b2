// What ingest tells the operator. Each line names its kind and its gateway, so that a flood of one hides no other.
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { ENCODING_REMEDY, UnencodableText } from '../platform/db/remedies.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { ENCODING_REASON } from './faults.ts';
import type { IngestMetrics } from './metrics.ts';
import type { Parked } from './records.ts';

interface Reporters {
  log: Log;
  metrics: IngestMetrics;
}

const traceOf = (error: unknown): string => (error instanceof Error && error.stack) || messageOf(error);

export function reportFault({ log, metrics }: Reporters, gateway: string, error: unknown): void {
  if (error instanceof UnencodableText) {
    log.error(`A message from ${gateway} could not be stored whole. ${error.message}`, { kind: ENCODING_REASON, gateway });
    return;
  }
  metrics.internalErrors.inc();
  log.error(`A bug in ingest, met by a message from ${gateway}: ${traceOf(error)}`, { kind: 'internal_error', gateway });
}

export function reportHookFailure({ log, metrics }: Reporters, gateway: string, hook: keyof IngestHooks, error: unknown): void {
  metrics.hookFailures.inc({ hook });
  log.error(`A bug in the ingest hook ${hook}, met by a message from ${gateway}: ${traceOf(error)}`, { kind: hook, gateway });
}

export function describeParked({ reason, device }: Parked): string {
  return device ? `${reason}: ${device}` : reason;
}

export function reportParked(reporters: Reporters, gateway: string, parked: Parked[]): void {
  const byReason = new Map<string, { first: Parked; count: number }>();
  for (const record of parked) {
    if (record.hookError) reportHookFailure(reporters, gateway, 'storeEvent', record.hookError);
    const { first = record, count = 0 } = byReason.get(record.reason) ?? {};
    byReason.set(record.reason, { first, count: count + 1 });
  }
  for (const [reason, { first, count }] of byReason) {
    const remedy = reason === ENCODING_REASON ? `. The database's encoding cannot hold their text. ${ENCODING_REMEDY}` : '';
    reporters.log.warn(`Parked ${count} records of ${gateway} (${describeParked(first)})${remedy}`, {
      kind: `parked ${reason}`,
      gateway,
    });
  }
}
