// Points that are read less often than their device have rows or cells of their own. Rules see their last reading at each poll.

import type { Device } from '../../../shared/site/site.ts';
import type { SheetRow } from '../../../shared/text/spreadsheet.ts';
import type { History, Sample } from './history.ts';

function hold(samples: Sample[], readings: Sample[], slot: number, lastsMs: number): void {
  let next = 0;
  for (const sample of samples) {
    while ((readings[next]?.timeMs ?? Number.POSITIVE_INFINITY) <= sample.timeMs) next++;
    const last = readings[next - 1];
    if (last && sample.anyGood && sample.timeMs - last.timeMs <= lastsMs) sample.values[slot] = last.values[slot] as number;
  }
}

/** `read` gives the history of some rows, oldest first. `variableColumn` is null when each variable has a column. */
export function withSlowValues(
  device: Device,
  variables: string[],
  rows: SheetRow[],
  read: (rows: SheetRow[]) => History,
  variableColumn: number | null,
): History {
  const periods = new Map(device.slow.flatMap(({ points, everyMs }) => points.map(({ name }) => [name, everyMs] as const)));
  const nameIn = ({ cells }: SheetRow): string => cells[variableColumn ?? -1] ?? '';
  const polls = rows.filter((row) => !periods.has(nameIn(row)));
  if (polls.length === 0) return read(rows);
  const history = read(polls);
  for (const [slot, variable] of variables.entries()) {
    const everyMs = periods.get(variable);
    if (everyMs === undefined) continue;
    const readings =
      variableColumn === null
        ? history.samples.filter(({ values }) => !Number.isNaN(values[slot]))
        : read(rows.filter((row) => nameIn(row) === variable)).samples;
    if (readings.length > 0) history.present.add(variable);
    hold(history.samples, readings, slot, everyMs + 2 * device.everyMs);
  }
  return history;
}
