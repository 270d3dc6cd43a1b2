// Local history as rows, with the same columns and values as the cloud's views.

import { eventMsOf, trustOf } from '../../shared/clock/timeline.ts';
import { UsageError } from '../../shared/errors.ts';
import { digestOf } from '../../shared/records/digest.ts';
import type { Layout } from '../../shared/records/layout.ts';
import type { ClockTrust, Reading, StreamRecord } from '../../shared/records/record.ts';
import { STATE_TABLE_PREFIX, type StateTable } from '../../shared/records/states.ts';
import { calibratedValue, type Ratios, shownValue } from '../../shared/records/values.ts';
import type { Epoch } from './catalogue.ts';
import type { Missing } from './history.ts';
import { withPrefix } from './notes.ts';
import type { Reader } from './reader.ts';
import { stateIn } from './recorder.ts';

const READING_COLUMNS = ['epoch', 'seq', 'device_id', 'variable', 'event_time', 'value', 'raw_value', 'unit', 'quality', 'clock'];
export const RECORD_COLUMNS = ['epoch', 'seq', 'kind', 'event_time', 'clock', 'digest', 'body'];

export interface Selection {
  /** One row for each record of any kind, instead of one for each value. */
  records?: boolean;
  /** A name or an id. */
  device?: string;
  from?: number;
  to?: number;
}

interface RowKey {
  epoch: Epoch;
  seq: number;
  eventMs: number;
  clock: ClockTrust;
}

function recordRow(record: StreamRecord, { epoch, seq, eventMs, clock }: RowKey): object {
  const body = record.kind === 'reading' ? null : record.body;
  return {
    epoch: epoch.id,
    seq,
    kind: record.kind,
    event_time: new Date(eventMs).toISOString(),
    clock,
    digest: digestOf(record),
    body,
  };
}

function readingRows(
  reading: Reading,
  layout: Layout,
  { epoch, seq, eventMs, clock }: RowKey,
  ratios: Ratios,
  tables: Map<string, StateTable>,
): object[] {
  const event_time = new Date(eventMs).toISOString();
  return layout.points.map((point, index) => {
    const shown = shownValue(
      reading,
      index,
      point.states ? { ...point, stateNames: tables.get(STATE_TABLE_PREFIX + point.states) } : point,
      ratios,
    );
    const resolution = point.resolution && calibratedValue(point.resolution, point, ratios);
    const row = { epoch: epoch.id, seq, device_id: layout.device, variable: point.name, event_time, ...shown, clock };
    return resolution || layout.extra ? { ...row, resolution: resolution ?? undefined, extra: layout.extra } : row;
  });
}

function stateTablesIn({ notes }: Reader): Map<string, StateTable> {
  return stateIn(notes, STATE_TABLE_PREFIX) as Map<string, StateTable>;
}

/** An export of plain measurements has no empty columns. */
export function readingColumnsOf(history: Reader): string[] {
  const layouts = withPrefix<{ text: string }>(history.catalogue.allNotes(), 'layout/').map(
    ([, { text }]) => JSON.parse(text) as Layout,
  );
  const isUsed = {
    state: stateTablesIn(history).size > 0,
    resolution: layouts.some(({ points }) => points.some(({ resolution }) => resolution)),
    extra: layouts.some(({ pollEveryMs }) => pollEveryMs),
  };
  return [...READING_COLUMNS, ...Object.entries(isUsed).flatMap(([name, used]) => (used ? name : []))];
}

/** Batches of rows in stream order. `onMissing` hears of each range that has not simply aged out. */
export async function* exportRows(
  history: Reader,
  selection: Selection,
  ratiosOf: (layout: Layout, atMs: number) => Ratios,
  onMissing: (epoch: Epoch, missing: Missing) => void,
): AsyncGenerator<object[]> {
  const { device, from = Number.NEGATIVE_INFINITY, to = Number.POSITIVE_INFINITY } = selection;
  const tables = stateTablesIn(history);
  const layouts = new Map<number, Layout>();
  for await (const { epoch, firstSeq, fetched } of history.walk()) {
    if ('lost' in fetched) {
      if (fetched.reason !== 'beyond_keep_acked') onMissing(epoch, fetched);
      continue;
    }
    yield fetched.records.flatMap((record, index) => {
      const confirmations = history.catalogue.confirmationsOf(epoch);
      const key = {
        epoch,
        seq: firstSeq + index,
        eventMs: eventMsOf(record, confirmations),
        clock: trustOf(record, confirmations),
      };
      if (key.eventMs < from || key.eventMs >= to) return [];
      if (record.kind !== 'reading') return selection.records && !device ? [recordRow(record, key)] : [];
      const layout =
        layouts.get(record.layout) ?? (JSON.parse(history.catalogue.layoutText(record.layout, epoch) as string) as Layout);
      layouts.set(record.layout, layout);
      if (device && device !== layout.name && device !== layout.device) return [];
      return selection.records
        ? [recordRow(record, key)]
        : readingRows(record, layout, key, ratiosOf(layout, key.eventMs), tables);
    });
  }
  const seen = [...layouts.values()];
  if (device && seen.length > 0 && !seen.some((layout) => device === layout.name || device === layout.device))
    throw new UsageError(
      `no readings of "${device}" here. There are some of ${[...new Set(seen.map(({ name }) => name))].join(', ')}.`,
    );
}
