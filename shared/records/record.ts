/** Positions are part of the block format: append only. */
export const RECORD_KINDS = ['reading', 'alarm', 'command', 'clock', 'config', 'refused', 'store'] as const;
export type RecordKind = (typeof RECORD_KINDS)[number];
export type EventKind = Exclude<RecordKind, 'reading'>;

export interface Stamp {
  /** Whole milliseconds since the kernel booted. */
  monoMs: number;
  /** The system clock, in whole milliseconds since 1970. */
  wallMs: number;
  /** Whether the system clock was known to be right, so that the time needs no correcting. */
  synced: boolean;
}

/** One poll of one device, in the order of its layout's points. */
export interface Values {
  /** As the meter gave them, before the point's scale. NaN where the quality has no value. */
  values: number[];
  /** A `Quality` code for each value, or null when all are good. */
  qualities: Uint8Array | null;
}

export interface Reading extends Stamp, Values {
  kind: 'reading';
  /** Names a layout. Within an epoch, one number always names the same one. */
  layout: number;
}

export interface GatewayEvent extends Stamp {
  kind: EventKind;
  /** JSON text. */
  body: string;
}

/** A record's seq is not a field: it follows from the record's place in a block. */
export type StreamRecord = Reading | GatewayEvent;

/** How far an event time can be trusted. */
export type ClockTrust = 'synced' | 'corrected' | 'unsynced';
