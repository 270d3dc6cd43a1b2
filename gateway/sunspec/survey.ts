// One look at a whole unit: its models, and which of their points it implements just now.

import { unpackText } from '../../shared/modbus/encodings.ts';
import type { Reply } from '../../shared/modbus/request.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { hasValue, Quality } from '../../shared/records/quality.ts';
import { type Header, pointsOf } from '../../shared/site/sunspec/model-points.ts';
import { MODELS } from '../../shared/site/sunspec/models.ts';
import { PointDecoder } from '../poll/point-decoder.ts';
import { type Ask, findMarker, walkChain } from './chain.ts';
import { MOVED, type ReadLimit, readModelAtAnyLength } from './read-model.ts';

export interface SeenModel extends Header {
  /** The names of the points that had a value, without a prefix. */
  shown: string[];
  texts: Record<string, string>;
}

export interface Survey {
  base: number;
  models: SeenModel[];
}

/** `data` begins at address `start`. */
export function textIn(data: Buffer, start: number, { address, registers, order }: Point): string {
  return unpackText(data.subarray(2 * (address - start), 2 * (address - start + registers)), order);
}

export function isImplemented(data: Buffer, start: number, decoder: PointDecoder): boolean {
  const quality = decoder.decode(data, start, 0);
  return hasValue(quality) && quality !== Quality.implausible;
}

export function isSurvey(result: Survey | Reply): result is Survey {
  return 'models' in result;
}

/** Or else what went wrong. */
export async function surveyUnit(ask: Ask, bases: number[], limit: ReadLimit): Promise<Survey | Reply> {
  const base = await findMarker(ask, bases);
  if (typeof base !== 'number') return base;
  const headers = await walkChain(ask, base);
  if (!Array.isArray(headers)) return headers;
  const models: SeenModel[] = [];
  for (const header of headers) {
    const model: SeenModel = { ...header, shown: [], texts: {} };
    const points = pointsOf(header);
    models.push(model);
    if (points.length === 0) continue;
    const read = (): Promise<Reply> => readModelAtAnyLength(ask, header, points, limit);
    const first = await read();
    const reply = first.quality === Quality.good || first.quality === Quality.exception ? first : await read();
    if (reply === MOVED || reply.quality === Quality.disconnected) return reply;
    // One model that cannot be read does not cost the others.
    for (const point of reply.quality === Quality.good ? points : []) {
      const text = point.isText ? textIn(reply.data, header.address, point) : '';
      if (text) model.texts[point.name] = text;
      if (point.isText ? text : isImplemented(reply.data, header.address, new PointDecoder(point, null)))
        model.shown.push(point.name);
    }
  }
  return { base, models };
}

/** The maker, model and serial number, as far as the unit gives them. */
export function labelOf({ models }: Survey): string {
  const { MANUFACTURER, MODEL, SERIAL } = models[0]?.texts ?? {};
  return [MANUFACTURER, MODEL, SERIAL].filter(Boolean).join(' ');
}

export function familyOf({ models }: Survey): 'inverter' | 'meter' {
  const parts = models.map(({ id }) => MODELS.get(id)?.part);
  return parts.includes('meter') && !parts.includes('inverter') ? 'meter' : 'inverter';
}
