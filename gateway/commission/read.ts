import * as z from 'zod';
import type { Diagnosis } from '../../shared/modbus/request.ts';
import { shownResolution } from '../../shared/records/rounding.ts';
import { type ShownValue, shownValue } from '../../shared/records/values.ts';
import { deviceNamed } from '../../shared/site/lookup.ts';
import type { Device } from '../../shared/site/site.ts';
import type { SunSpecDevice } from '../sunspec/devices.ts';
import { borrowerOf, type CommissionContext, parseParams, readOnce } from './bus-access.ts';

export interface ReadResult {
  device: string;
  id: string;
  /** As the device gave them. `resolution` is the step to which the daemon rounds one when it records it. */
  values: Record<string, ShownValue & { resolution?: number }>;
  ct_ratio: number | null;
  vt_ratio: number;
  warnings: 'CT_CONFIG_MISS'[];
  /** The last thing that went wrong. */
  error: string | null;
  /** Which field of a reply was wrong, and the setting that accepts it. */
  diagnosis: Diagnosis | null;
  /** How the bus's devices bend the protocol in ways that need no setting. */
  tolerated: string[];
}

const paramsSchema = z.object({ device: z.string(), trace: z.boolean().default(false) });

/** Reads a device now. Nothing is recorded. */
export async function readDevice(context: CommissionContext, params: unknown): Promise<ReadResult> {
  const { device: name, trace } = parseParams(paramsSchema, params);
  let device: Device & Partial<Pick<SunSpecDevice, 'latest'>> = deviceNamed(name, context.config.devices);
  const { reading, diagnosis, tolerated } = await borrowerOf(
    context,
    device.bus,
    trace,
  )(async (line) => {
    let reading = await readOnce((job) => job(line), device);
    // Reading a SunSpec device may have shown that it has other points.
    const latest = device.latest?.() ?? device;
    if (latest !== device) {
      device = latest;
      reading = await readOnce((job) => job(line), device);
    }
    return { reading, diagnosis: line.diagnosis, tolerated: [...line.tolerated.values()] };
  });
  const ratios = context.ratiosOf(device);
  const values = device.points.map((point, index) => {
    const text = reading.texts?.get(index);
    const resolution = shownResolution(point, device.resolutions?.get(point.name), ratios);
    const shown = { ...shownValue(reading, index, point, ratios), ...(resolution && { resolution }) };
    return [point.name, text === undefined ? shown : { ...shown, value: null, raw_value: null, text }];
  });
  return {
    device: device.name,
    id: device.id,
    values: Object.fromEntries(values),
    ct_ratio: ratios.ct,
    vt_ratio: ratios.vt,
    warnings: ratios.ct === null && device.points.some((point) => point.ct) ? ['CT_CONFIG_MISS'] : [],
    error: reading.error,
    diagnosis,
    tolerated,
  };
}
