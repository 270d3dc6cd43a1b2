// What one connection has shown of itself. A socket whose cable was pulled looks just like a silent meter, and so does a
// Huawei dongle, which hears nothing for its first seconds. Replacing that one would only start its deafness again.
import { hasTransactionIds, isSerial, type Transport } from '../../shared/modbus/transport.ts';
import type { Timing } from './framing.ts';

const TIMEOUTS_BEFORE_RECONNECT = 2;
/** A connection that has never answered is kept until a request sent this long after it opened has failed too. */
const KEEP_NEW_LINK_MS = 10_000;
/** A request that will not be made again soon is repeated until one has been sent this long after the opening. */
const DEAF_FOR_MS = 5500;
const REPEAT_EVERY_MS = 1000;
const ANSWERS_THAT_PROVE_IDS = 3;

export class LinkHealth {
  answers = 0;
  timeoutsInARow = 0;
  /** Counted timeouts from the connection's first seconds. Its first answer shows that the device was only deaf. */
  earlyTimeouts = 0;

  constructor(private readonly timing: Timing) {}

  countTimeout(transport: Transport): void {
    const { sentMs, openedMs } = this.timing;
    if (!isSerial(transport) && sentMs - openedMs < KEEP_NEW_LINK_MS) this.earlyTimeouts++;
  }

  /** When to send an unanswered read again, in case the device was still deaf, or null. `nextInMs`: when it is due anyway. */
  repeatAtMs(transport: Transport, nextInMs: number): number | null {
    const { sentMs, openedMs } = this.timing;
    const mayBeDeaf =
      hasTransactionIds(transport) &&
      transport.quirks?.connect_delay !== 0 &&
      this.answers === 0 &&
      sentMs - openedMs < DEAF_FOR_MS;
    // A device that closes idle connections is deaf again at every slow poll.
    return mayBeDeaf && nextInMs >= KEEP_NEW_LINK_MS ? sentMs + REPEAT_EVERY_MS : null;
  }

  /** From then on another transaction id is a late reply's, and no fault of the device. */
  get hasProvenIds(): boolean {
    return this.answers >= ANSWERS_THAT_PROVE_IDS;
  }

  get looksDead(): boolean {
    const { sentMs, openedMs } = this.timing;
    return this.timeoutsInARow >= TIMEOUTS_BEFORE_RECONNECT && (this.answers > 0 || sentMs - openedMs >= KEEP_NEW_LINK_MS);
  }
}
