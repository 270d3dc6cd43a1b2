// A block: consecutive records of one epoch, stored by column. The outbox and the wire both use it.
import { crc32 } from 'node:zlib';
import { type Range, type RangeSet, union } from '../ranges.ts';
import { MAX_POINTS } from '../records/layout.ts';
import { hasValue, Quality } from '../records/quality.ts';
import { type GatewayEvent, RECORD_KINDS, type Reading, type StreamRecord } from '../records/record.ts';
import { BitReader, BitWriter, Malformed } from './bits.ts';
import { readColumn, writeColumn } from './column.ts';
import { packJson, unpackJson, verifyChecksum, withChecksum } from './envelope.ts';

export const BLOCK_VERSION = 1;
export const MAX_BLOCK_RECORDS = 16_384;
export const MAX_BLOCK_VALUES = 262_144;
export const MAX_SEQ = 2 ** 38 - 1;

export interface Block {
  firstSeq: number;
  records: StreamRecord[];
}

/** What can be known of a block without decoding its records. */
export interface BlockSummary {
  range: Range;
  weight: number;
  isSynced: boolean;
  layouts: RangeSet;
}

/** With fewer polls than this in a block, a device shares its columns with others of the same width. */
const OWN_PANEL_POLLS = 8;

const writer = new BitWriter();
const column = new Float64Array(MAX_BLOCK_RECORDS);

/** How much of a block's limits a record uses. An event counts as one value for every four characters. */
export function weightOf(record: StreamRecord): number {
  return record.kind === 'reading' ? record.values.length : 1 + (record.body.length >> 2);
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** Groups of readings whose columns are coded together. Both directions derive the same groups from the headers. */
function panelsOf(readings: Reading[]): Reading[][] {
  const series = new Map<number, Reading[]>();
  for (const reading of readings) append(series, reading.layout * (MAX_POINTS + 1) + reading.values.length, reading);
  const panels: Reading[][] = [];
  const pooled = new Map<number, Reading[]>();
  for (const polls of series.values()) {
    if (polls.length >= OWN_PANEL_POLLS) panels.push(polls);
    else for (const reading of polls) append(pooled, reading.values.length, reading);
  }
  return [...panels, ...pooled.values()];
}

function isPresent({ qualities }: Reading, point: number): boolean {
  return qualities === null || hasValue(qualities[point] as number);
}

function writeSummary(firstSeq: number, records: StreamRecord[], readings: Reading[]): void {
  const numbers = new Set(readings.map(({ layout }) => layout));
  const layouts = union(
    Array.from(numbers, (number) => [number, number]),
    [],
  );
  writer.bits(BLOCK_VERSION, 8);
  writer.sized(firstSeq);
  writer.sized(records.length);
  writer.sized(records.reduce((sum, record) => sum + weightOf(record), 0));
  writer.bits(records.every(({ synced }) => synced) ? 1 : 0, 1);
  writer.golomb(layouts.length, 1);
  for (const [first, last] of layouts) {
    writer.sized(first);
    writer.golomb(last - first, 2);
  }
}

function writeHeaders(records: StreamRecord[], readings: Reading[]): void {
  const write = <Item>(items: Item[], numberOf: (item: Item) => number): void => {
    for (let index = 0; index < items.length; index++) column[index] = numberOf(items[index] as Item);
    writeColumn(writer, column, items.length);
  };
  write(records, (record) => RECORD_KINDS.indexOf(record.kind) * 2 + (record.synced ? 1 : 0));
  write(records, (record) => record.monoMs);
  write(records, (record) => record.wallMs - record.monoMs);
  write(readings, (reading) => reading.layout);
  write(readings, (reading) => reading.values.length * 2 + (reading.qualities ? 1 : 0));
}

function writePanel(panel: Reading[]): void {
  const flagged = panel.filter((reading) => reading.qualities);
  for (let point = 0, width = panel[0]?.values.length ?? 0; point < width; point++) {
    let length = 0;
    for (const reading of flagged) column[length++] = reading.qualities?.[point] ?? Quality.good;
    writeColumn(writer, column, length);
    length = 0;
    for (const reading of panel) if (isPresent(reading, point)) column[length++] = reading.values[point] as number;
    writeColumn(writer, column, length);
  }
}

/** The checksum covers the epoch too, so a block filed under the wrong epoch is refused. */
export function encodeBlock(epoch: string, { firstSeq, records }: Block): Buffer {
  const readings = records.filter((record) => record.kind === 'reading');
  writeSummary(firstSeq, records, readings);
  writeHeaders(records, readings);
  panelsOf(readings).forEach(writePanel);
  const parts = [writer.finish()];
  if (readings.length < records.length)
    parts.push(packJson(records.flatMap((record) => ('body' in record ? [record.body] : []))));
  return withChecksum(parts, crc32(epoch));
}

function readIntegers(reader: BitReader, length: number): void {
  readColumn(reader, column, length);
  for (let index = 0; index < length; index++) {
    if (!Number.isSafeInteger(column[index])) throw new Malformed('a header is not a whole number');
  }
}

// Copying a template gives arrays of unboxed doubles, which is several times faster than filling new ones.
const ABSENT_VALUES = Array.from({ length: MAX_POINTS }, () => Number.NaN);
const NO_VALUES: number[] = [];

function blankRecord(code: number): StreamRecord {
  const kind = RECORD_KINDS[Math.floor(code / 2)];
  const synced = code % 2 === 1;
  if (kind === undefined) throw new Malformed('unknown kind of record');
  if (kind === 'reading') return { kind, monoMs: 0.5, wallMs: 0.5, synced, layout: 0, values: NO_VALUES, qualities: null };
  return { kind, monoMs: 0.5, wallMs: 0.5, synced, body: '' };
}

function readHeaders(reader: BitReader, count: number): { records: StreamRecord[]; readings: Reading[] } {
  const records: StreamRecord[] = [];
  readIntegers(reader, count);
  for (let index = 0; index < count; index++) records.push(blankRecord(column[index] as number));
  readIntegers(reader, count);
  for (let index = 0; index < count; index++) (records[index] as StreamRecord).monoMs = column[index] as number;
  readIntegers(reader, count);
  for (let index = 0; index < count; index++) {
    const record = records[index] as StreamRecord;
    record.wallMs = record.monoMs + (column[index] as number);
  }
  const readings = records.filter((record) => record.kind === 'reading');
  readIntegers(reader, readings.length);
  for (let index = 0; index < readings.length; index++) {
    const layout = column[index] as number;
    if (layout < 0 || layout >= 2 ** 30) throw new Malformed('a layout number is out of range');
    (readings[index] as Reading).layout = layout | 0;
  }
  readIntegers(reader, readings.length);
  for (let index = 0, total = 0; index < readings.length; index++) {
    const reading = readings[index] as Reading;
    const shape = column[index] as number;
    const width = Math.floor(shape / 2);
    total += width;
    if (width < 1 || width > MAX_POINTS || total > MAX_BLOCK_VALUES) throw new Malformed('too many values');
    reading.values = ABSENT_VALUES.slice(0, width | 0);
    if (shape % 2 === 1) reading.qualities = new Uint8Array(width);
  }
  return { records, readings };
}

function readPanel(reader: BitReader, panel: Reading[]): void {
  const flagged = panel.flatMap(({ qualities }) => (qualities ? [qualities] : []));
  for (let point = 0, width = panel[0]?.values.length ?? 0; point < width; point++) {
    let present = panel.length;
    readIntegers(reader, flagged.length);
    for (let index = 0; index < flagged.length; index++) {
      const quality = column[index] as number;
      if (quality < 0 || quality > 255) throw new Malformed('a quality is out of range');
      (flagged[index] as Uint8Array)[point] = quality;
      if (!hasValue(quality)) present--;
    }
    readColumn(reader, column, present);
    let next = 0;
    for (const reading of panel) if (isPresent(reading, point)) reading.values[point] = column[next++] as number;
  }
}

function readBodies(bytes: Uint8Array, events: GatewayEvent[]): void {
  const bodies = unpackJson(bytes);
  events.forEach((event, index) => {
    const body: unknown = Array.isArray(bodies) ? bodies[index] : undefined;
    if (typeof body !== 'string') throw new Malformed('an event has no body');
    event.body = body;
  });
}

function readSummary(reader: BitReader): BlockSummary {
  const version = reader.bits(8);
  if (version !== BLOCK_VERSION) throw new Malformed(`block format ${version} is not known`);
  const firstSeq = reader.sized();
  const count = reader.sized();
  if (count < 1 || count > MAX_BLOCK_RECORDS) throw new Malformed(`a block holds 1 to ${MAX_BLOCK_RECORDS} records`);
  if (firstSeq < 1 || firstSeq + count - 1 > MAX_SEQ) throw new Malformed('a seq is out of range');
  const weight = reader.sized();
  const isSynced = reader.bits(1) === 1;
  const layouts: Range[] = [];
  for (let left = reader.golomb(1), total = 0; left > 0; left--) {
    const [first, more] = [reader.sized(), reader.golomb(2)];
    total += more + 1;
    if (total > count) throw new Malformed('more layouts than records');
    layouts.push([first, first + more]);
  }
  return { range: [firstSeq, firstSeq + count - 1], weight, isSynced, layouts };
}

/** Checks the checksum and reads the first few bytes, so a stored block can be sent on as it is. */
export function summarizeBlock(epoch: string, bytes: Buffer): BlockSummary {
  verifyChecksum(bytes, crc32(epoch));
  return readSummary(new BitReader(bytes));
}

/** Throws Malformed for anything but a whole block of this epoch. Memory is bounded by the limits above. */
export function decodeBlock(epoch: string, bytes: Buffer): Block {
  verifyChecksum(bytes, crc32(epoch));
  const reader = new BitReader(bytes);
  const [firstSeq, lastSeq] = readSummary(reader).range;
  const count = lastSeq - firstSeq + 1;
  const { records, readings } = readHeaders(reader, count);
  for (const panel of panelsOf(readings)) readPanel(reader, panel);
  const rest = bytes.length - 4 - reader.bytesRead;
  if (rest < 0 || (rest > 0 && readings.length === count)) throw new Malformed('the block has the wrong length');
  if (readings.length < count) {
    readBodies(
      bytes.subarray(reader.bytesRead, -4),
      records.filter((record) => record.kind !== 'reading'),
    );
  }
  return { firstSeq, records };
}

/** Consecutive blocks as one, which has to be within the limits of one. */
export function decodeBlocks(epoch: string, encoded: Buffer[]): Block {
  let whole: Block | undefined;
  let values = 0;
  for (const bytes of encoded) {
    const { firstSeq, records } = decodeBlock(epoch, bytes);
    if (whole && firstSeq !== whole.firstSeq + whole.records.length) throw new Malformed('the blocks are not consecutive');
    whole = { firstSeq: whole?.firstSeq ?? firstSeq, records: whole?.records.concat(records) ?? records };
    values = records.reduce((sum, record) => sum + weightOf(record), values);
    if (whole.records.length > MAX_BLOCK_RECORDS || values > MAX_BLOCK_VALUES) throw new Malformed('too many values');
  }
  if (!whole) throw new Malformed('there is no block');
  return whole;
}
