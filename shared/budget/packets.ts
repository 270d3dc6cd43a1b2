// What TCP/IP, TLS and MQTT add to a frame. Carriers bill all of it, in both directions.

/** IPv4, and TCP with timestamps. An ACK is this and nothing more. */
export const HEADER_BYTES = 52;
/** Of an MTU of 1,500. */
const SEGMENT_BYTES = 1448;
const TLS_RECORD_BYTES = 16_384;
const TLS_RECORD_OVERHEAD = 22;

/** A frame as an MQTT message at QoS 0, in TLS records of its own. */
export function payloadBytesOf(frameBytes: number, topic: string, isTls: boolean): number {
  const length = 2 + topic.length + frameBytes;
  const message = 1 + Math.ceil(Math.log2(length + 1) / 7) + length;
  return message + (isTls ? TLS_RECORD_OVERHEAD * Math.ceil(message / TLS_RECORD_BYTES) : 0);
}

export function segmentsOf(payloadBytes: number): number {
  return Math.ceil(payloadBytes / SEGMENT_BYTES);
}

/** Linux confirms each of the first 16 segments after a pause, and then every other one. */
export function acksOf(segments: number): number {
  return segments <= 16 ? segments : 8 + Math.ceil(segments / 2);
}
