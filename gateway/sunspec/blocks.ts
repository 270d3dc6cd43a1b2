// Sorts the points that a reader is to read by their models, each with its decoder.
import { isDeepStrictEqual } from 'node:util';
import type { Point } from '../../shared/profiles/points.ts';
import { Quality } from '../../shared/records/quality.ts';
import { pointsOf } from '../../shared/site/sunspec/model-points.ts';
import { COMMON_MODEL, MODELS, PERCENT_OR_FRACTION } from '../../shared/site/sunspec/models.ts';
import type { CounterWatch } from '../poll/counter-watch.ts';
import { PointDecoder } from '../poll/point-decoder.ts';
import { type KnownModel, type UnitMap, variablesOf } from './map.ts';
import { asFraction, LARGEST_FRACTION } from './power-factor.ts';
import { textIn } from './survey.ts';
import { isMeasured } from './unit.ts';

export interface Decoded {
  quality: number;
  value?: number;
  text?: string;
}

/** `data` begins at the model's header. */
type Decode = (data: Buffer, nowMs: number) => Decoded;

export interface Block {
  model: KnownModel;
  /** All that is read of it. */
  points: Point[];
  /** `position` is among the reader's points. */
  recorded: { position: number; decode: Decode }[];
  /** The points that it has not shown yet. */
  awaited: PointDecoder[];
  /** Where a unit has a model twice, only the serial number before it says whose it is. */
  owner: { model: KnownModel; serial: Point } | null;
  wasRefused: boolean;
}

function powerFactorDecoder(model: KnownModel, decoder: PointDecoder, offered: Point[]): Decode {
  const powers = ['P_TOTAL', 'S_TOTAL'].map((name) => offered.find((point) => point.name === model.prefix + name));
  const decoders = powers.map((point) => point && new PointDecoder(point, null));
  return (data, nowMs) => {
    const [watts = Number.NaN, voltAmperes = Number.NaN] = decoders.map((power) =>
      power?.decode(data, model.address, nowMs) === Quality.good ? power.value : Number.NaN,
    );
    const quality = decoder.decode(data, model.address, nowMs);
    const value = asFraction(decoder.value, decoder.point.type === 'f32', watts, voltAmperes);
    return { value, quality: Math.abs(value) > LARGEST_FRACTION ? Quality.implausible : quality };
  };
}

function decoderOf(model: KnownModel, point: Point, counter: CounterWatch | null, offered: Point[]): Decode {
  if (point.isText) {
    return (data) => {
      const text = textIn(data, model.address, point);
      return text ? { quality: Quality.good, text } : { quality: Quality.not_available };
    };
  }
  const decoder = new PointDecoder(point, counter);
  const row = MODELS.get(model.id)?.rows.find(([name]) => model.prefix + name === point.name);
  if (row?.[3] === PERCENT_OR_FRACTION) return powerFactorDecoder(model, decoder, offered);
  return (data, nowMs) => ({ quality: decoder.decode(data, model.address, nowMs), value: decoder.value });
}

function ownerOf(model: KnownModel, { models }: UnitMap): Block['owner'] {
  const common = models.findLast(({ id, address, isMissing }) => id === COMMON_MODEL && address < model.address && !isMissing);
  const serial = common?.serial && pointsOf(common).find(({ name }) => name === 'SERIAL');
  const isAmbiguous = model.id !== COMMON_MODEL && models.some((other) => other !== model && other.id === model.id);
  return serial && isAmbiguous ? { model: common, serial } : null;
}

/** A point that the map does not have in just that place is in no block, and so is never read. */
export function blocksOf(map: UnitMap, wanted: Point[], counters: (CounterWatch | null)[], ownNames: Set<string>): Block[] {
  const taken = variablesOf(map);
  const present = map.models.filter(({ isMissing }) => !isMissing);
  const isEveryPoll = wanted.some(({ everyMs }) => everyMs === null);
  return present.flatMap((model): Block[] => {
    const offered = pointsOf(model, model.prefix);
    const recorded = offered.flatMap((point) => {
      const position = wanted.findIndex((other) => other.name === point.name && isDeepStrictEqual(other, point));
      const isRecorded = position >= 0 && model.variables.includes(point.name) && !ownNames.has(point.name);
      return isRecorded ? [{ position, decode: decoderOf(model, point, counters[position] ?? null, offered) }] : [];
    });
    const unseen = isEveryPoll && isMeasured(model) ? offered.filter(({ name }) => !taken.has(name)) : [];
    const awaited = unseen.map((point) => new PointDecoder(point, null));
    if (recorded.length + awaited.length === 0) return [];
    return [{ model, points: offered, recorded, awaited, owner: ownerOf(model, map), wasRefused: false }];
  });
}
