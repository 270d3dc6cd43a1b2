// Reads a model together with its header, so that a map that has moved is noticed before anything in it is taken for a value.

import { failure, type Reply } from '../../shared/modbus/request.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { Quality } from '../../shared/records/quality.ts';
import { HEADER_REGISTERS, type Header } from '../../shared/site/sunspec/model-points.ts';
import { type Ask, isRefusal } from './chain.ts';

export type Range = [start: number, end: number];

/** The longest read that the unit takes. It is lowered when a shorter read succeeds where a longer was refused. */
export interface ReadLimit {
  maxRegisters: number;
}

export const MOVED = failure(Quality.bad_reply, 'its SunSpec map has changed', true);
const RESCALED = failure(Quality.bad_reply, 'a scale factor changed while its values were read', true);
/** The longest point. */
const LEAST_LIMIT = 16;

/** Joins ranges into as few reads as fit. None is cut, since half of a number is useless and some units refuse it. */
function joined(ranges: Range[], maxRegisters: number): Range[] {
  const reads: Range[] = [];
  for (const [start, end] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = reads.at(-1);
    if (last && end - last[0] <= maxRegisters) last[1] = Math.max(last[1], end);
    else reads.push([start, end]);
  }
  return reads;
}

function scaleFactorsOf(points: Point[]): number[] {
  return [...new Set(points.flatMap(({ scaleFactor }) => scaleFactor ?? []))];
}

/** One read if that can hold it all. Otherwise the scale factors are read before and after the values, and must agree. */
export function planReads({ address }: Header, points: Point[], maxRegisters: number): { values: Range[]; around: Range[] } {
  const scaleFactors = scaleFactorsOf(points).map((at): Range => [at, at + 1]);
  const ranges = points.map((point): Range => [point.address, point.address + point.registers]);
  const values = joined([[address, address + HEADER_REGISTERS], ...ranges, ...scaleFactors], maxRegisters);
  return { values, around: values.length > 1 ? joined(scaleFactors, maxRegisters) : [] };
}

async function readRanges(ask: Ask, ranges: Range[], { address }: Header): Promise<Reply> {
  const data = Buffer.alloc(2 * ((ranges.at(-1)?.[1] ?? address) - address));
  for (const [start, end] of ranges) {
    const reply = await ask(start, end - start);
    if (reply.quality !== Quality.good) return reply;
    reply.data.copy(data, 2 * (start - address));
  }
  return { quality: Quality.good, data, exception: 0, sent: true, detail: '' };
}

async function readWithin(ask: Ask, header: Header, points: Point[], maxRegisters: number): Promise<Reply> {
  const { values, around } = planReads(header, points, maxRegisters);
  const before = await readRanges(ask, around, header);
  if (before.quality !== Quality.good) return before;
  const reply = await readRanges(ask, values, header);
  if (reply.quality !== Quality.good) return reply;
  if (reply.data.readUInt16BE(0) !== header.id || reply.data.readUInt16BE(2) !== header.length) return MOVED;
  if (around.length === 0) return reply;
  const after = await readRanges(ask, around, header);
  if (after.quality !== Quality.good) return after;
  const isSteady = (at: number): boolean =>
    new Set([before, reply, after].map(({ data }) => data.readUInt16BE(2 * (at - header.address)))).size === 1;
  return scaleFactorsOf(points).every(isSteady) ? reply : RESCALED;
}

/** A good reply's data begins at the header. */
export async function readModel(ask: Ask, header: Header, points: Point[], limit: ReadLimit): Promise<Reply> {
  const reply = await readWithin(ask, header, points, limit.maxRegisters);
  return reply === RESCALED ? readWithin(ask, header, points, limit.maxRegisters) : reply;
}

/** As `readModel`, with shorter and shorter reads while they are refused. */
export async function readModelAtAnyLength(ask: Ask, header: Header, points: Point[], limit: ReadLimit): Promise<Reply> {
  let { maxRegisters } = limit;
  let reply = await readModel(ask, header, points, limit);
  while (isRefusal(reply) && maxRegisters > LEAST_LIMIT) {
    maxRegisters = Math.max(LEAST_LIMIT, maxRegisters >> 1);
    reply = await readModel(ask, header, points, { maxRegisters });
  }
  if (reply.quality === Quality.good) limit.maxRegisters = maxRegisters;
  return reply;
}
