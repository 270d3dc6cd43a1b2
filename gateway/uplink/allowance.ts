// What the data budget lets the uplink send, and when. Alarms, command results and their readings never ask.

/** Every answer is a few comparisons, so ask each time rather than remember it. */
export interface Allowance {
  /** The least time between two sendings of readings, or 0. Keep to the longer of this and `send_every`. */
  sendEveryMs(): number;
  /** Bytes of readings, live or backlog, that may go now. At 0 they stay queued; a frame may overshoot by one block. */
  roomBytes(): number;
  /** The least time between two keep-alives, or two reports of health that travel alone, or 0. */
  keepAliveMs(): number;
  /** The least wait before the next connection, or 0. It does not apply while an alarm or a command result is queued. */
  reconnectAfterMs(): number;
  /** Whether holding readings any longer, for whatever reason, would have them thinned, dropped or refused. */
  isOutboxNearlyFull(): boolean;
  /** Why a transfer of this many bytes does not fit in the month, or null if it does. */
  refusalOf(bytes: number): string | null;
}

export const UNLIMITED: Allowance = {
  sendEveryMs: () => 0,
  roomBytes: () => Number.POSITIVE_INFINITY,
  keepAliveMs: () => 0,
  reconnectAfterMs: () => 0,
  isOutboxNearlyFull: () => false,
  refusalOf: () => null,
};
