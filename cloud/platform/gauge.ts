import { Gauge, type Registry } from 'prom-client';

type Value = number | boolean;

/** Adds a gauge that is read at each scrape. */
export function addGauge(metrics: Registry, name: string, help: string, read: () => Value | Promise<Value>): void {
  const gauge: Gauge = new Gauge({ name, help, registers: [metrics], collect: async () => gauge.set(Number(await read())) });
}
