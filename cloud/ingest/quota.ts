const BURST_MS = 2000;
const MAX_GATEWAYS_REMEMBERED = 10_000;

/** Paces each gateway to a number of values a second, so that one backlog cannot crowd out a fleet. */
export class Quota {
  /** When each gateway will have paid for all that it has sent, on a clock that does not step. */
  readonly #paidUpAtMs = new Map<string, number>();

  constructor(private readonly valuesPerSecond: number) {}

  charge(gateway: string, values: number): void {
    const nowMs = performance.now();
    if (this.#paidUpAtMs.size > MAX_GATEWAYS_REMEMBERED) {
      for (const [other, atMs] of this.#paidUpAtMs) if (atMs <= nowMs) this.#paidUpAtMs.delete(other);
    }
    const fromMs = Math.max(nowMs, this.#paidUpAtMs.get(gateway) ?? 0);
    this.#paidUpAtMs.set(gateway, fromMs + (values / this.valuesPerSecond) * 1000);
  }

  /** How long the gateway should hold its backlog. */
  waitMs(gateway: string): number {
    return Math.max(0, Math.ceil((this.#paidUpAtMs.get(gateway) ?? 0) - performance.now() - BURST_MS));
  }
}
