import * as z from 'zod';
import { hasValue, Quality, qualityName } from '../../shared/records/quality.ts';
import { calibratedValue, scaledValue } from '../../shared/records/values.ts';
import { deviceNamed } from '../config/lookup.ts';
import { borrowerOf, type CommissionContext, parseParams, readOnce } from './bus-access.ts';

export interface ReadValue {
  value: number | null;
  /** After the point's scale, before any CT or VT ratio. */
  raw_value: number | null;
  unit: string;
  quality: string;
}

export interface ReadResult {
  device: string;
  id: string;
  values: Record<string, ReadValue>;
  ct_ratio: number | null;
  vt_ratio: number;
  warnings: 'CT_CONFIG_MISS'[];
  /** The last thing that went wrong. */
  error: string | null;
}

const paramsSchema = z.object({ device: z.string(), trace: z.boolean().default(false) });

/** Reads a device now. Nothing is recorded. */
export async function readDevice(context: CommissionContext, params: unknown): Promise<ReadResult> {
  const { device: name, trace } = parseParams(paramsSchema, params);
  const device = deviceNamed(name, context.config.devices);
  const reading = await readOnce(borrowerOf(context, device.bus, trace), device);
  const ratios = context.ratiosOf(device);
  const values = device.points.map((point, position): [string, ReadValue] => {
    const quality = reading.qualities?.[position] ?? Quality.good;
    const raw = hasValue(quality) ? scaledValue(reading.values[position] as number, point) : null;
    const value = raw === null ? null : calibratedValue(raw, point, ratios);
    return [
      point.name,
      {
        value,
        raw_value: raw,
        unit: point.unit,
        quality: raw !== null && value === null ? 'uncalibrated' : qualityName(quality),
      },
    ];
  });
  return {
    device: device.name,
    id: device.id,
    values: Object.fromEntries(values),
    ct_ratio: ratios.ct,
    vt_ratio: ratios.vt,
    warnings: ratios.ct === null && device.points.some((point) => point.ct) ? ['CT_CONFIG_MISS'] : [],
    error: reading.error,
  };
}
