// How often a gateway speaks to a cloud that has the capability `quiet`. Each packet is billed, so each interval is as long as it can be.
import * as z from 'zod';

/** The longest that a gateway which sends at once goes unheard. Twice this is silence. */
export const ALIVE_EVERY_MS = 75_000;
/** With `send_every`, it stays just within the five minutes after which a NAT forgets an idle connection. */
export const MAX_IDLE_MS = 285_000;
/** Readings that are due within this share of `send_every` go in place of an `alive`. */
export const SEND_EARLY_SHARE = 0.1;
/** A batch carries a sign of life if the last is this old. */
export const SIGN_OF_LIFE_AFTER_MS = 45_000;
/** Health that has not changed is sent this often, and the clocks are compared. */
export const HEALTH_REFRESH_MS = 3_600_000;
/** So many frames in a row may go without asking for an ack. */
export const MAX_UNACKNOWLEDGED_FRAMES = 4;
/** Batches that follow each other more closely than this are each acknowledged. So are those with a keep-alive between them. */
export const ACK_EACH_WITHIN_MS = 4500;

const interval = z.int().min(0).max(86_400_000);

/** What a gateway promises in a heartbeat. `sendEveryMs` is 0 when readings go as soon as they are accepted. */
export const cadenceSchema = z.object({ sendEveryMs: interval, aliveEveryMs: interval });

export type Cadence = z.infer<typeof cadenceSchema>;

export function aliveEveryMsOf(sendEveryMs: number): number {
  return Math.min(MAX_IDLE_MS, Math.max(ALIVE_EVERY_MS, sendEveryMs));
}

/** Says that the gateway ran at `monoMs`, and that its last heartbeat still holds. */
export interface SignOfLife {
  monoMs: number;
  /** `tagOf` that heartbeat, by which the cloud knows whether it has it. */
  heartbeatTag: number;
}

export function tagOf(heartbeatId: number): number {
  return heartbeatId % 256;
}

/** The call by which a gateway learns that an operator wants its readings at once, and for how long. */
export const LIVE_TOPIC = 'live';
export const [MIN_LIVE_MS, DEFAULT_LIVE_MS, MAX_LIVE_MS] = [10_000, 300_000, 1_800_000];
export const liveReplySchema = z.object({ forMs: z.number().min(0).max(MAX_LIVE_MS) });
