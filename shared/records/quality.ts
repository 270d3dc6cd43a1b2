/** Codes are part of the block, wire and database formats: add, never renumber. Codes below 16 come with a value. */
export const Quality = {
  good: 0,
  /** A 64-bit integer that a double cannot hold exactly. */
  rounded: 1,
  /** A counter below its last trusted value: a glitch or a reset. */
  stepped_back: 2,
  /** Outside the range that the point declares possible, or a measurement at its type's usual marker for "no value". */
  implausible: 3,
  /** A counter far above its last trusted value: a spike, or a jump that has not lasted long enough to be believed. */
  jumped: 4,
  timeout: 16,
  /** The meter answered with a Modbus exception. */
  exception: 17,
  /** The meter's own marker for "no value", or a float that is not finite. */
  not_available: 18,
  /** Something came back, but not an answer that can be trusted. */
  bad_reply: 19,
  /** The port or socket could not be opened, or went away. */
  disconnected: 20,
  /** Not asked this time, because the unit has been silent. */
  backed_off: 21,
  /** Far enough outside its `range` to be a broken or shorted loop, or a transmitter that signals a failure. */
  sensor_fault: 22,
  /** BCD or mod 10000 registers that hold something other than digits. */
  bad_digits: 23,
  /** The meter's own marker for a value above what it can measure. */
  over_range: 24,
} as const;

export type QualityName = keyof typeof Quality;

const NAMES = new Map<number, QualityName>(Object.entries(Quality).map(([name, code]) => [code, name as QualityName]));

export function qualityName(code: number): QualityName | 'unknown' {
  return NAMES.get(code) ?? 'unknown';
}

export function hasValue(code: number): boolean {
  return code < Quality.timeout;
}

export function isGood(code: number): boolean {
  return code <= Quality.rounded;
}

/** Any other quality means that the device answered. */
export const UNANSWERED: number[] = [Quality.timeout, Quality.bad_reply, Quality.disconnected, Quality.backed_off];

/** The device answered, and what it sent stands for no value. */
export const ANSWERS_WITHOUT_VALUE: number[] = [
  Quality.not_available,
  Quality.sensor_fault,
  Quality.bad_digits,
  Quality.over_range,
];
