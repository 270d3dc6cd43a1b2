// How fast a unit can be asked. It is measured, since a scan that simply paused would hide that polling needs a `pause`.

import { type Request, unitAnswered } from '../../shared/modbus/request.ts';
import { wireTimeMs } from '../../shared/modbus/transport.ts';
import type { Access, Line } from '../modbus/line.ts';
import type { Borrow } from './bus-access.ts';

export interface Pace {
  pauseMs: number;
  delayMs: number;
}

export const LONGEST_PAUSE_MS = 500;
const PAUSES_MS = [0, 25, 60, 100, 200, LONGEST_PAUSE_MS];
const REQUESTS_IN_A_ROW = 3;
/** One lost reply does not show that a unit needs a pause. */
const ATTEMPTS = 2;

/** The quickest of several answers in a row, or null when one was missed. */
async function delayInARow(line: Line, request: Request, access: Access, nowMs: () => number): Promise<number | null> {
  const wireMs = wireTimeMs(request, line.transport.settings && { ...line.transport.settings, ...access.settings });
  let delayMs = Number.POSITIVE_INFINITY;
  for (let count = 0; count < REQUESTS_IN_A_ROW; count++) {
    const startMs = nowMs();
    if (!unitAnswered(await line.ask(request, access))) return null;
    delayMs = Math.min(delayMs, nowMs() - startMs - wireMs - access.pauseMs);
  }
  return Math.max(0, Math.round(delayMs));
}

/** `request` is one that the unit has answered. Null when it misses requests at any pace. */
export async function measurePace(borrow: Borrow, request: Request, access: Access, nowMs: () => number): Promise<Pace | null> {
  for (const pauseMs of PAUSES_MS) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const delayMs = await borrow((line) => delayInARow(line, request, { ...access, pauseMs }, nowMs));
      if (delayMs !== null) return { pauseMs, delayMs };
    }
  }
  return null;
}
