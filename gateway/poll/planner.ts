// Chooses the requests that read a device's points in the least time, and learns around what the meter refuses.

import { type AddressRange, isWithin, wideRangesOf } from '../../shared/modbus/quirks.ts';
import { holdsBits, MAX_READ_BITS, type Request, readRequest, TABLES, type Table } from '../../shared/modbus/request.ts';
import { DEFAULT_LINE_SETTINGS, type Transport, wireTimeMs } from '../../shared/modbus/transport.ts';
import { type Point, type ReadLimits, spanOf } from '../../shared/profiles/points.ts';

/** What meters typically take before they answer. */
export const TYPICAL_DELAY_MS = 20;

/** Addresses that must come in one reply, and the positions of the points in them. */
export interface Span {
  table: Table;
  start: number;
  end: number;
  points: number[];
  /** The run of four-byte addresses that it lies in, or null. */
  wide: AddressRange | null;
}

export interface PlannedRead {
  request: Request;
  /** The spans it covers, as positions in the planner's list: `first` up to and including `last`. */
  first: number;
  last: number;
}

interface Planned {
  unit: number;
  points: Point[];
  limits: ReadLimits;
  pauseMs: number;
}

/** A cut is a guess until joining the two sides has been tried and refused. */
type Cut = 'guessed' | 'on_trial' | 'proven';

function spansOf({ points, limits }: Planned, leftOut: number[], wideRanges: AddressRange[]): Span[] {
  const spans = new Map<string, Span>();
  points.forEach((point, position) => {
    if (leftOut.includes(position)) return;
    const { table } = point;
    let { start, end } = spanOf(point);
    const wide = (!holdsBits(table) && wideRanges.find((range) => isWithin([range], start))) || null;
    if (wide) end = start + Math.ceil(point.registers / 2);
    else if (limits.evenOnly && !holdsBits(table)) [start, end] = [start - (start % 2), end + (end % 2)];
    const key = `${table} ${start} ${end}`;
    const span = spans.get(key) ?? { table, start, end, points: [], wide };
    span.points.push(position);
    spans.set(key, span);
  });
  return [...spans.values()].sort(
    (a, b) => TABLES.indexOf(a.table) - TABLES.indexOf(b.table) || a.start - b.start || a.end - b.end,
  );
}

/** The registers or bits from the start of a span up to the address `end`. */
function countOf({ start, wide }: Span, end: number): number {
  return (wide ? 2 : 1) * (end - start);
}

export class Planner {
  readonly spans: Span[];
  readonly #wideRanges: AddressRange[];
  /** Keyed by the span that comes after the cut. */
  readonly #cuts = new Map<number, Cut>();

  constructor(
    private readonly device: Planned,
    private readonly transport: Transport,
    /** The positions of points that are read in another way. */
    leftOut: number[] = [],
  ) {
    this.#wideRanges = wideRangesOf(transport, device.unit);
    this.spans = spansOf(device, leftOut, this.#wideRanges);
  }

  /** The cheapest way to cover all spans, by dynamic programming over where each request begins. */
  plan(): PlannedRead[] {
    const { spans } = this;
    const best = [{ costMs: 0, first: 0 }];
    spans.forEach(({ table }, last) => {
      const maxCount = holdsBits(table) ? MAX_READ_BITS : this.device.limits.maxRegisters;
      let choice = { costMs: Number.POSITIVE_INFINITY, first: last };
      let end = 0;
      for (let first = last; ; first--) {
        const span = spans[first] as Span;
        end = Math.max(end, span.end);
        if (first < last && countOf(span, end) > maxCount) break;
        const costMs = (best[first]?.costMs ?? 0) + this.#costMs(readRequest(0, table, span.start, countOf(span, end)));
        if (costMs < choice.costMs) choice = { costMs, first };
        if (!this.#mayJoin(first)) break;
      }
      best.push(choice);
    });
    const reads: PlannedRead[] = [];
    for (let next = spans.length; next > 0; next = (reads.at(-1) as PlannedRead).first) {
      reads.push(this.#read(best[next]?.first ?? 0, next - 1));
    }
    return reads.reverse();
  }

  /** Divides a read that the meter refused, or returns null when it is a single span. */
  split({ first, last }: PlannedRead): [PlannedRead, PlannedRead] | null {
    if (first === last) return null;
    const middle = (first + last + 1) / 2;
    const suspicion = (at: number): number =>
      this.#cuts.get(at) === 'on_trial'
        ? Number.MAX_SAFE_INTEGER
        : Math.max(0, this.#gapBefore(at)) - Math.abs(at - middle) / 4096;
    let cut = first + 1;
    for (let at = cut; at <= last; at++) if (suspicion(at) > suspicion(cut)) cut = at;
    this.#cuts.set(cut, this.#cuts.get(cut) === 'on_trial' ? 'proven' : 'guessed');
    return [this.#read(first, cut - 1), this.#read(cut, last)];
  }

  /** After a poll in which nothing was split: ends the current trial and begins the next. Returns whether to plan again. */
  tryJoining(): boolean {
    if (this.#cuts.size === 0) return false;
    for (const [at, cut] of this.#cuts) {
      if (cut === 'on_trial') this.#cuts.delete(at);
    }
    for (const [at, cut] of this.#cuts) {
      if (cut !== 'guessed') continue;
      this.#cuts.set(at, 'on_trial');
      return true;
    }
    return false;
  }

  /** A span that was refused has been answered, so the cuts around it may no longer be needed. */
  reconsider(span: number): void {
    for (const at of [span, span + 1]) if (this.#cuts.has(at)) this.#cuts.set(at, 'guessed');
  }

  #gapBefore(at: number): number {
    return (this.spans[at] as Span).start - (this.spans[at - 1] as Span).end;
  }

  #mayJoin(at: number): boolean {
    if (this.spans[at - 1]?.table !== this.spans[at]?.table) return false;
    // One reply cannot mix addresses of two bytes and of four.
    const [before, after] = [this.spans[at - 1] as Span, this.spans[at] as Span];
    const crossesWide = !after.wide && this.#wideRanges.some(([first]) => first > before.start && first < after.start);
    if (before.wide !== after.wide || crossesWide) return false;
    return (this.#cuts.get(at) ?? 'on_trial') === 'on_trial' && this.#gapBefore(at) <= this.device.limits.maxGap;
  }

  #costMs(request: Request): number {
    const { kind, settings } = this.transport;
    // On Ethernet a register is almost free. It counts a little, so that equal plans prefer shorter reads.
    const wireMs = kind === 'tcp' && !settings ? request.count / 1e4 : wireTimeMs(request, settings ?? DEFAULT_LINE_SETTINGS);
    return wireMs + TYPICAL_DELAY_MS + this.device.pauseMs;
  }

  #read(first: number, last: number): PlannedRead {
    const covered = this.spans.slice(first, last + 1);
    const span = covered[0] as Span;
    const end = Math.max(...covered.map((span) => span.end));
    return { request: readRequest(this.device.unit, span.table, span.start, countOf(span, end)), first, last };
  }
}
