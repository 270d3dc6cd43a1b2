import { messageOf } from '../../shared/errors.ts';
import { addressOf, isSerial, type Link, type LinkEvents, type OpenLink, type Transport } from '../../shared/modbus/transport.ts';
import type { Timers } from '../clock/timers.ts';
import { otherClientAdvice } from './diagnosis.ts';

const FIRST_REOPEN_WAIT_MS = 100;
const MAX_REOPEN_WAIT_MS = 2000;

export interface ConnectorEvents extends LinkEvents {
  onOpen(): void;
  onOpenFailure(): void;
  /** An attempt to open has ended, either way. */
  onSettled(): void;
}

/** Opens and closes one port or socket. It never opens it before the last one has closed, and waits longer after each failure. */
export class Connector {
  link: Link | null = null;
  /** Why the link could not be opened, until it has been. */
  openError: string | null = null;
  #closing: Promise<unknown> = Promise.resolve();
  #opening: { transport: Transport; attempt: AbortController } | null = null;
  #reopenAtMs = 0;
  #reopenWaitMs = FIRST_REOPEN_WAIT_MS;

  constructor(
    private readonly timers: Timers,
    private readonly openLink: OpenLink,
    private readonly events: ConnectorEvents,
  ) {}

  mayOpen(nowMs: number): boolean {
    return nowMs >= this.#reopenAtMs && !this.#opening;
  }

  /** Other settings may work where the last did not. */
  skipWait(): void {
    this.#reopenAtMs = 0;
  }

  open(transport: Transport): void {
    const attempt = new AbortController();
    let link: Link | undefined;
    const events = {
      onBytes: (bytes: Buffer, length: number): void => void (link === this.link && this.events.onBytes(bytes, length)),
      onLost: (reason: string): void => void (link === this.link && this.events.onLost(reason)),
    };
    this.#opening = { transport, attempt };
    const open = async (): Promise<void> => {
      try {
        link = await this.openLink(transport, events, attempt.signal);
        if (attempt.signal.aborted) await link.close();
        else this.#onOpen(link);
      } catch (error) {
        if (!attempt.signal.aborted) this.#onFailure(transport, messageOf(error));
      }
      this.#opening = null;
    };
    this.#closing = this.#closing.then(open).then(() => this.events.onSettled());
  }

  /** Ends an attempt to open that has taken too long. */
  giveUp(): void {
    if (!this.#opening) return;
    this.#opening.attempt.abort();
    this.#onFailure(this.#opening.transport, 'no answer to the connection request');
  }

  drop(): void {
    if (this.link) this.#closing = Promise.all([this.#closing, this.link.close()]).then(() => undefined);
    this.link = null;
  }

  async close(): Promise<void> {
    this.#opening?.attempt.abort();
    this.drop();
    await this.#closing;
  }

  #onOpen(link: Link): void {
    this.link = link;
    this.openError = null;
    this.#reopenWaitMs = FIRST_REOPEN_WAIT_MS;
    this.events.onOpen();
  }

  #onFailure(transport: Transport, reason: string): void {
    const wasRefused = !isSerial(transport) && /ECONNREFUSED|ECONNRESET/.test(reason);
    this.openError = `cannot open ${addressOf(transport)}: ${wasRefused ? otherClientAdvice(reason) : reason}`;
    this.#reopenAtMs = this.timers.nowMs() + this.#reopenWaitMs;
    this.#reopenWaitMs = Math.min(2 * this.#reopenWaitMs, MAX_REOPEN_WAIT_MS);
    this.events.onOpenFailure();
  }
}
