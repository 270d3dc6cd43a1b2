// How fast a unit can be asked. It is measured, since a scan that simply paused would hide that polling needs a `pause`.

import { type Request, unitAnswered } from '../../shared/modbus/request.ts';
import { wireTimeMs } from '../../shared/modbus/transport.ts';
import type { Access, Line, Tracer } from '../modbus/line.ts';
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

/** On a bus that is shared with polls, a request may have to wait. One that waited this long proves nothing about a pause. */
const RESTED_MS = 20;
const MAX_REQUESTS = 4 * REQUESTS_IN_A_ROW;
/** Enough for most units that need one, where polls leave no room to find out. */
const UNPROVEN_PAUSE_MS = 100;

/** With the quickest of several answers in a row, or null when one was missed. */
async function paceInARow(line: Line, request: Request, access: Access, nowMs: () => number): Promise<Pace | null> {
  const wireMs = wireTimeMs(request, line.transport.settings && { ...line.transport.settings, ...access.settings });
  const sentMs: number[] = [];
  const listen: Tracer = (direction) => void (direction === 'sent' && sentMs.push(nowMs()));
  let delayMs = Number.POSITIVE_INFINITY;
  let inARow = 0;
  for (let asked = 0; inARow < REQUESTS_IN_A_ROW && asked < MAX_REQUESTS; asked++) {
    const startMs = nowMs();
    line.tracers.add(listen);
    const reply = await line.ask(request, access);
    line.tracers.delete(listen);
    if (!unitAnswered(reply)) return null;
    const frames = sentMs.splice(0);
    if (asked === 0 || (frames[0] ?? startMs) - startMs < access.pauseMs + RESTED_MS) inARow++;
    delayMs = Math.min(delayMs, nowMs() - (frames.at(-1) ?? startMs) - wireMs);
  }
  return { pauseMs: Math.max(access.pauseMs, inARow > 1 ? 0 : UNPROVEN_PAUSE_MS), delayMs: Math.max(0, Math.round(delayMs)) };
}

/** `request` is one that the unit has answered. Null when it misses requests at any pace. */
export async function measurePace(borrow: Borrow, request: Request, access: Access, nowMs: () => number): Promise<Pace | null> {
  for (const pauseMs of PAUSES_MS) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const pace = await borrow((line) => paceInARow(line, request, { ...access, pauseMs }, nowMs));
      if (pace) return pace;
    }
  }
  return null;
}
