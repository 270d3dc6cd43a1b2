import { crc32, deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BitWriter, Malformed } from '../../../shared/codec/bits.ts';
import { decodeBlock, decodeBlocks, encodeBlock, MAX_BLOCK_RECORDS, summarizeBlock } from '../../../shared/codec/block.ts';
import { withChecksum } from '../../../shared/codec/envelope.ts';
import { digestOf } from '../../../shared/records/digest.ts';
import { hasValue, Quality } from '../../../shared/records/quality.ts';
import { float32Decimal, scaledValue } from '../../../shared/records/values.ts';
import { decodeFrame, encodeFrame, UnreadableBody } from '../../../shared/wire/frame.ts';

const EPOCH = '0123456789abcdef';
const seeded = { seed: 20270102, numRuns: 300 };

const value = fc.oneof(
  fc.double({ noNaN: true }),
  fc.float({ noNaN: true }),
  fc.integer({ min: -70_000, max: 70_000 }),
  fc.maxSafeInteger(),
  fc.integer().map((n) => n / 100),
  fc.constantFrom(0, -0, 2 ** 48 - 1, -(2 ** 48) + 1, 2 ** 48, 2 ** 64),
);
const stamp = { monoMs: fc.nat(), wallMs: fc.integer({ min: -1e9, max: 4e12 }), synced: fc.boolean() };
const point = fc.tuple(value, fc.oneof({ weight: 6, arbitrary: fc.constant(0) }, fc.constantFrom(...Object.values(Quality))));
const reading = fc
  .record({ ...stamp, layout: fc.nat(2), points: fc.array(point, { minLength: 1, maxLength: 3 }) })
  .map(({ points, ...rest }) => ({
    kind: 'reading',
    ...rest,
    values: points.map(([number, quality]) => (hasValue(quality) ? number : Number.NaN)),
    qualities: points.some(([, quality]) => quality) ? Uint8Array.from(points, ([, quality]) => quality) : null,
  }));
const event = fc.record({ kind: fc.constantFrom('alarm', 'clock'), ...stamp, body: fc.json() }).map((fields) => ({ ...fields }));
const block = fc
  .record({
    firstSeq: fc.integer({ min: 1, max: 2 ** 37 }),
    records: fc.array(fc.oneof({ weight: 9, arbitrary: reading }, event), { minLength: 1, maxLength: 150, size: 'max' }),
  })
  .map((fields) => ({ ...fields }));

const poll = (index, values) => ({
  kind: 'reading',
  monoMs: index,
  wallMs: index,
  synced: true,
  layout: 1,
  values,
  qualities: null,
});

describe('blocks', () => {
  test('give back exactly what went in, with the same digests however they are cut', () => {
    fc.assert(
      fc.property(block, fc.nat(), (original, cut) => {
        expect(decodeBlock(EPOCH, encodeBlock(EPOCH, original))).toEqual(original);
        const tail = original.records.slice(cut % original.records.length);
        expect(decodeBlock(EPOCH, encodeBlock(EPOCH, { firstSeq: 1, records: tail })).records.map(digestOf)).toEqual(
          tail.map(digestOf),
        );
      }),
      seeded,
    );
  });

  test('hold long columns with spikes exactly', () => {
    const records = Array.from({ length: MAX_BLOCK_RECORDS }, (_, n) =>
      poll(n, [7, n % 999 ? n : -(2 ** 48) + 1, Math.fround(Math.sin(n)), n / 1000, n % 300 ? 0 : 2 ** 48 - 1]),
    );
    expect(decodeBlock(EPOCH, encodeBlock(EPOCH, { firstSeq: 1, records })).records).toEqual(records);
  });

  test('refuse any flipped bit, and another epoch', () => {
    fc.assert(
      fc.property(block, fc.nat(), (original, position) => {
        const bytes = encodeBlock(EPOCH, original);
        expect(() => decodeBlock('f123456789abcdef', bytes)).toThrow(Malformed);
        bytes[(position >> 3) % bytes.length] ^= 1 << (position & 7);
        expect(() => decodeBlock(EPOCH, bytes)).toThrow(Malformed);
      }),
      { ...seeded, numRuns: 100 },
    );
  });

  test('with a right checksum over wrong bytes either decode or are Malformed, never another error', () => {
    let refused = 0;
    fc.assert(
      fc.property(block, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1 }), (original, edits) => {
        const bytes = encodeBlock(EPOCH, original).subarray(0, -4);
        for (const [position, byte] of edits) bytes[position % bytes.length] = byte;
        try {
          decodeBlock(EPOCH, withChecksum([bytes], crc32(EPOCH)));
        } catch (error) {
          expect(error).toBeInstanceOf(Malformed);
          refused++;
        }
      }),
      seeded,
    );
    expect(refused).toBeGreaterThan(100);
  });

  test('that expand past the limits are refused', () => {
    const records = Array.from({ length: 200 }, (_, n) => poll(n, new Array(2000).fill(0)));
    expect(() => decodeBlock(EPOCH, encodeBlock(EPOCH, { firstSeq: 1, records }))).toThrow('too many values');
  });
});

test('a digest changes with any part of a record, and is the same in every version', () => {
  const base = poll(5, [1, 2]);
  const variants = [
    base,
    { ...base, monoMs: 6 },
    { ...base, wallMs: 6 },
    { ...base, synced: false },
    { ...base, layout: 2 },
    { ...base, values: [2, 1] },
    { ...base, values: [-1, -2] },
    { ...base, values: [1, 2, 0] },
    { ...base, qualities: Uint8Array.of(0, Quality.rounded) },
  ];
  expect(new Set(variants.map(digestOf)).size).toBe(variants.length);
  expect(digestOf(base)).toMatchInlineSnapshot(`6383729816301917`);
});

test('blocks sent together must be consecutive, and within the limits of one', () => {
  const at = (firstSeq, count, width = 1) =>
    encodeBlock(EPOCH, { firstSeq, records: Array.from({ length: count }, (_, n) => poll(n, new Array(width).fill(0))) });
  expect(decodeBlocks(EPOCH, [at(1, 2), at(3, 1)]).records).toHaveLength(3);
  expect(summarizeBlock(EPOCH, at(3, 2, 5))).toEqual({ range: [3, 4], weight: 10, isSynced: true, layouts: [[1, 1]] });
  expect(() => decodeBlocks(EPOCH, [at(1, 2), at(4, 1)])).toThrow('not consecutive');
  expect(() => decodeBlocks(EPOCH, [at(1, 100, 2000), at(101, 100, 2000)])).toThrow('too many values');
});

describe('frames', () => {
  test.each([
    { type: 'ack', epoch: EPOCH, id: 9, through: 2 ** 37 },
    { type: 'ack', epoch: EPOCH, id: 0, through: 0, conflicts: 2, waitMs: 40 },
    { type: 'batch', epoch: EPOCH, id: 1, blocks: [Buffer.from('abc'), Buffer.from('d')], layouts: [[1, '{}']] },
    { type: 'loss', epoch: EPOCH, id: 2, range: [3, 4], reason: 'corrupt_block' },
    { type: 'greet', epoch: EPOCH, id: 0 },
  ])('carry $type', (message) => {
    expect(decodeFrame(encodeFrame(message))).toEqual(message);
  });

  test('of version 1 keep their bytes', () => {
    const blocks = [encodeBlock(EPOCH, { firstSeq: 7, records: [poll(1, [Math.fround(230.1), 68]), poll(2, [0.25, 69])] })];
    const frames = [
      { type: 'batch', epoch: EPOCH, id: 9, blocks },
      { type: 'ack', epoch: EPOCH, id: 9, through: 8 },
      { type: 'greet', epoch: EPOCH, id: 0 },
    ];
    expect(frames.map((frame) => encodeFrame(frame).toString('hex'))).toMatchInlineSnapshot(`
      [
        "01010123456789abcdef440040c60001c382810761083e4320ca003e43f01904be4333c36c889f99614e0682100588a9520afb6b91d8",
        "01060123456789abcdef440800011928534b",
        "01090123456789abcdef0000047eda2592",
      ]
    `);
  });

  test('refuse a body that inflates past the limit', () => {
    const body = deflateRawSync(Buffer.alloc(64 * 2 ** 20, ' '));
    const header = new BitWriter();
    for (const number of [1, 0, body.length]) header.sized(number);
    header.golomb(0, 0);
    const bomb = withChecksum([Buffer.from(`0101${EPOCH}`, 'hex'), header.finish(), body]);
    expect(() => decodeFrame(bomb)).toThrow(UnreadableBody);
  });
});

describe('scaling', () => {
  test.each([
    [68, 'i16', 0.1, 6.8],
    [125156, 'i32', 0.01, 1251.56],
    [3, 'u16', 0.00001, 0.00003],
    [3, 'u16', 0.7, 2.1],
    [2 ** 53 - 1, 'u64', 1, 2 ** 53 - 1],
    [Math.fround(230.1), 'f32', 1, 230.1],
    [Math.fround(1.1), 'f32', 1000, 1100],
    [Math.fround(2301.7), 'f32', 0.1, 230.17],
  ])('%d as %s times %d is %d', (recorded, type, scale, expected) => {
    expect(scaledValue(recorded, { type, scale })).toBe(expected);
  });

  test('the decimal of a float32 names that float32, in at most nine digits', () => {
    fc.assert(
      fc.property(fc.float({ noNaN: true, noDefaultInfinity: true }), (number) => {
        const decimal = float32Decimal(number);
        expect(Math.fround(decimal)).toBe(number);
        expect(Number(decimal.toPrecision(9)) === decimal).toBe(true);
      }),
      { ...seeded, numRuns: 5000 },
    );
  });
});
