// Turns a model, at its place in a unit, into points.
import { YamlFile } from '../../config/yaml-file.ts';
import { type Point, readPoints, spanOf } from '../../profiles/points.ts';
import { MODELS, type ModelDefinition, PERCENT_OR_FRACTION, type RegisterKind, type Row } from './models.ts';

/** A model's first two registers, and where they are. */
export interface Header {
  id: number;
  address: number;
  /** Of what follows the two. */
  length: number;
}

export const HEADER_REGISTERS = 2;
const MAX_REPEATS = 64;
const SETTINGS_EVERY = '15m';

/** Each type has its own number for "not implemented". A float's is NaN. */
const KINDS: Record<RegisterKind, object> = {
  u16: { type: 'u16', not_available: 'max' },
  i16: { type: 'i16', not_available: 'min' },
  u32: { type: 'u32', not_available: 'max' },
  u64: { type: 'u64', not_available: 'max' },
  acc32: { type: 'u32', not_available: 0 },
  // The Alliance's own library encodes NaN's bit pattern as a number.
  f32: { type: 'f32', not_available: 0x7fc00000 },
  text8: { type: 'string', registers: 8 },
  text16: { type: 'string', registers: 16 },
};

function keysOf([name, address, kind, unit = '', more]: Row, { isSlow, part }: ModelDefinition): object {
  return {
    ...{ name, table: 'holding', address, ...KINDS[kind] },
    unit: unit === PERCENT_OR_FRACTION ? '1' : unit,
    // A battery's stored energy goes down too.
    ...(unit === 'Wh' && { unit: 'kWh', scale: 0.001, counter: part !== 'battery' }),
    ...(typeof more === 'number' ? { scale_factor: more } : { states: more }),
    ...(isSlow && part !== 'common' && { every: SETTINGS_EVERY }),
  };
}

const parsed = new Map<Row[], Point[]>();

function pointsAtZero(rows: Row[], definition: ModelDefinition): Point[] {
  if (!parsed.has(rows)) {
    const file = new YamlFile('SunSpec', JSON.stringify(rows.map((row) => keysOf(row, definition))));
    parsed.set(rows, readPoints(file, []) ?? []);
    file.throwIfInvalid();
  }
  return parsed.get(rows) as Point[];
}

/** All that the model may give. A point that its declared length has no room for is left out. */
export function pointsOf({ id, address, length }: Header, prefix = ''): Point[] {
  const definition = MODELS.get(id);
  if (!definition) return [];
  const place = (point: Point, offset: number, suffix: string): Point => ({
    ...point,
    name: prefix + point.name + suffix,
    address: address + offset + point.address,
    scaleFactor: point.scaleFactor === null ? null : address + point.scaleFactor,
  });
  const points = pointsAtZero(definition.rows, definition).map((point) => place(point, 0, ''));
  const { repeats } = definition;
  const end = HEADER_REGISTERS + length;
  for (let number = 1; repeats && number <= MAX_REPEATS && repeats.from + number * repeats.length <= end; number++) {
    const offset = repeats.from + (number - 1) * repeats.length;
    points.push(...pointsAtZero(repeats.rows, definition).map((point) => place(point, offset, `_${number}`)));
  }
  return points.filter((point) => spanOf(point).end <= address + end);
}
