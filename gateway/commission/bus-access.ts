// What read, scan and probe share: borrowing a bus from its owner, and tracing its frames.
import { once } from 'node:events';
import * as z from 'zod';
import { MAX_TRACED_FRAMES } from '../../shared/diagnosis/options.ts';
import { UsageError } from '../../shared/errors.ts';
import { pickQuirks, quirksSchema } from '../../shared/modbus/quirks.ts';
import type { Ratios } from '../../shared/records/values.ts';
import type { Bus, Device, SiteConfig } from '../../shared/site/site.ts';
import { monotonicMs } from '../clock/monotonic.ts';
import type { Access, Line, Tracer } from '../modbus/line.ts';
import type { ControlCall } from '../platform/control-socket.ts';
import type { DeviceReading, Readable } from '../poll/device-reader.ts';
import { createReader } from '../poll/reader.ts';
import type { Site } from '../poll/site.ts';

export interface SiteCall extends ControlCall {
  /** Changes how the site lends its buses for this call. */
  share?(site: Site): Site;
}

export interface CommissionContext {
  site: Site;
  config: SiteConfig;
  ratiosOf(device: Device): Ratios;
  call: SiteCall;
  /** On top of the configuration's, as they are written. */
  quirks?: unknown;
  nowMs(): number;
  /** Lets the process do its other work in the middle of a long computation. */
  giveWay?(): Promise<void>;
}

export interface TracedFrame {
  /** Since the trace began. */
  at_ms: number;
  direction: Parameters<Tracer>[0];
  hex: string;
}

/** Runs a job on the bus, in its turn among the polls. */
export type Borrow = <T>(job: (line: Line) => Promise<T>) => Promise<T>;

export function parseParams<T>(schema: z.ZodType<T>, params: unknown): T {
  const result = schema.safeParse(params);
  if (result.success) return result.data;
  // Parameters are named after the options they come from.
  throw new UsageError(result.error.issues.map(({ path, message }) => `--${String(path[0] ?? '')}: ${message}`).join('\n'));
}

export function busNamed({ buses }: SiteConfig, name: string): Bus {
  const bus = buses.find((candidate) => candidate.name === name);
  if (bus) return bus;
  const known = buses.map((candidate) => candidate.name).join(', ') || 'none';
  throw new UsageError(`No bus is named "${name}" (there is: ${known}). After adding one, reload a running daemon with SIGHUP.`);
}

function tracerFor(call: ControlCall): Tracer {
  const startMs = monotonicMs();
  return (direction, bytes) => {
    const hex = bytes
      .toString('hex')
      .toUpperCase()
      .replace(/(..)(?!$)/g, '$1 ');
    call.progress({ frame: { at_ms: Number((monotonicMs() - startMs).toFixed(1)), direction, hex } satisfies TracedFrame });
  };
}

export function borrowerOf({ site, call, quirks: given }: CommissionContext, bus: string, trace: boolean): Borrow {
  const quirks = pickQuirks(parseParams(quirksSchema, given ?? {}));
  const tracer = tracerFor(call);
  return (job) =>
    site.borrow(bus, async (line) => {
      call.signal.throwIfAborted();
      if (trace) line.tracers.add(tracer);
      return line.lend(quirks, job).finally(() => line.tracers.delete(tracer));
    });
}

export function readOnce(borrow: Borrow, device: Readable & Access): Promise<DeviceReading> {
  return borrow(
    (line) => new Promise((resolve) => createReader(device, line.transport, { nowMs: monotonicMs }).read(line, resolve)),
  );
}

/** Reports all traffic on a bus, until the caller hangs up or `frames` have passed. */
export async function traceBus({ site, config, call }: CommissionContext, params: unknown): Promise<void> {
  const schema = z.object({ bus: z.string(), frames: z.int().min(1).max(MAX_TRACED_FRAMES).default(MAX_TRACED_FRAMES) });
  const { bus, frames } = parseParams(schema, params);
  const tracer = tracerFor(call);
  let left = frames;
  await new Promise<void>((resolve) => {
    const untrace = site.trace(busNamed(config, bus).name, (direction, bytes) => {
      tracer(direction, bytes);
      if (--left === 0) end();
    });
    const end = (): void => resolve(untrace());
    if (call.signal.aborted) end();
    else void once(call.signal, 'abort').then(end);
  });
}
