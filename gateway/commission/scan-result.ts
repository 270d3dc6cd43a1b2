// What a scan reports, as it goes and at its end. It crosses the control socket as JSON.
import type { Diagnosis } from '../../shared/modbus/request.ts';
import type { LineSettings } from '../../shared/modbus/transport.ts';
import type { Identity } from './identify.ts';

export interface FoundUnit extends Identity {
  unit: number;
  /** Null on a network bus. */
  settings: LineSettings | null;
  /** The silence that it needs before a request. */
  pause_ms: number;
  /** How long it took to answer, without the time on the wire. */
  delay_ms: number;
}

export interface ScanResult {
  found: FoundUnit[];
  /** Units that answered, and have not been identified yet. */
  unidentified: number[];
  /** Units for which something came back that was no valid reply. */
  garbled: number[];
  /** Units whose replies could not be accepted, and why. */
  diagnoses: (Diagnosis & { unit: number })[];
  /** How the bus's devices bend the protocol in ways that need no setting. */
  tolerated: string[];
  /** Bytes that belonged to no request in time: a slow unit, wrong settings or another master. */
  stray_bytes: number;
  /** A TCP device that answers whatever unit id is asked. */
  answers_any_id: boolean;
}

export interface ScanProgress {
  done: number;
  total: number;
  found: number[];
  /** How long the rest will take if nothing more answers. */
  left_ms: number;
  /** All that is known so far. It is left out while it stays the same. */
  result?: ScanResult;
}

export function emptyResult(): ScanResult {
  return { found: [], unidentified: [], garbled: [], diagnoses: [], tolerated: [], stray_bytes: 0, answers_any_id: false };
}
