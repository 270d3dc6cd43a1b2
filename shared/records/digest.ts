import { hasValue, Quality } from './quality.ts';
import { RECORD_KINDS, type StreamRecord } from './record.ts';

// Two 32-bit multiply-and-rotate lanes. A digest tells a resend from other content under the same identity. It need
// not withstand an attacker, who could only hide conflicts in their own data, and SHA-256 would halve the drain rate.
const lanes = new Int32Array(2);
const double = new DataView(new ArrayBuffer(8));

function mix(word: number): void {
  const a = Math.imul((lanes[0] as number) ^ word, 0x9e3779b1);
  const b = Math.imul((lanes[1] as number) + word, 0x85ebca77);
  lanes[0] = ((a << 15) | (a >>> 17)) + b;
  lanes[1] = (b << 13) | (b >>> 19);
}

function mixNumber(value: number): void {
  double.setFloat64(0, value, true);
  mix(double.getInt32(0, true));
  mix(double.getInt32(4, true));
}

/** 53 bits over the record as it was accepted. Batching and clock correction do not change it. */
export function digestOf(record: StreamRecord): number {
  lanes[0] = RECORD_KINDS.indexOf(record.kind) + 1;
  lanes[1] = record.synced ? 1 : 2;
  mixNumber(record.monoMs);
  mixNumber(record.wallMs);
  if (record.kind === 'reading') {
    const { values, qualities } = record;
    mix(record.layout);
    for (let point = 0; point < values.length; point++) {
      const quality = qualities?.[point] ?? Quality.good;
      if (quality !== Quality.good) mix(quality);
      if (hasValue(quality)) mixNumber(values[point] as number);
    }
    mix(values.length);
  } else {
    for (let index = 0; index < record.body.length; index++) mix(record.body.charCodeAt(index));
    mix(record.body.length);
  }
  mix(0);
  return (lanes[1] >>> 11) * 2 ** 32 + (lanes[0] >>> 0);
}
