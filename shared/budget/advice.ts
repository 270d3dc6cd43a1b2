// Which settings would bring a site within its data budget. Those that keep every value come first.
import type { SiteSettings } from '../site/document.ts';
import { withLayouts } from '../site/layouts.ts';
import type { Device } from '../site/site.ts';
import { formatDataSize, formatDuration } from '../text/units.ts';
import { MAX_IDLE_MS } from '../wire/cadence.ts';
import { RESERVE_SHARE, SENDING_STEPS_MS } from '../wire/data-use.ts';
import { predictMonthBytes, type Traffic } from './predict.ts';

export interface Prediction {
  /** IP bytes in 30 days. */
  month_bytes: number;
  budget_bytes: number | null;
  /** Whether the longest month leaves the reserve untouched. Null without a budget. */
  fits: boolean | null;
  /** What the link costs in 30 days with no readings at all, where even that does not fit. */
  idle_bytes?: number;
  /** Ways to fit, each with its own settings and what the month would then cost. */
  options: { settings: string[]; month_bytes: number }[];
}

const LONGEST_MONTH = 31 / 30;
const RECORD_STEPS_MS = [10_000, 30_000, 60_000, 300_000, 900_000, 3_600_000];
/** A meter's display, by unit. */
const DISPLAY_STEPS: Record<string, number> = { V: 0.1, A: 0.01, W: 1, VA: 1, var: 1, Hz: 0.01, kW: 0.001, kWh: 0.01, '°C': 0.1 };
const OTHER_DISPLAY_STEP = 0.001;

function withDisplayDigits(device: Device): Device {
  const steps = device.points.flatMap(({ name, unit, type, counter }): [string, number][] =>
    type.startsWith('f') && !counter ? [[name, DISPLAY_STEPS[unit] ?? OTHER_DISPLAY_STEP]] : [],
  );
  return { ...device, resolutions: new Map([...steps, ...(device.resolutions ?? [])]) };
}

function recordedEvery(recordEveryMs: number, device: Device): Device {
  return recordEveryMs > device.layout.everyMs ? withLayouts({ ...device, recordEveryMs }) : device;
}

export function predictionOf(traffic: Traffic, budgetBytes: number | null): Prediction {
  const month_bytes = predictMonthBytes(traffic);
  const isWithin = (bytes: number): boolean => bytes * LONGEST_MONTH <= (budgetBytes ?? 0) * (1 - RESERVE_SHARE);
  const fits = budgetBytes === null ? null : isWithin(month_bytes);
  if (fits !== false) return { month_bytes, budget_bytes: budgetBytes, fits, options: [] };

  const idle_bytes = predictMonthBytes({ ...traffic, devices: [], sendEveryMs: MAX_IDLE_MS });
  if (!isWithin(idle_bytes)) return { month_bytes, budget_bytes: budgetBytes, fits, idle_bytes, options: [] };

  /** With the shortest `send_every` that makes these devices fit. */
  function optionFor(devices: Device[], settings: string[]): Prediction['options'][number] | undefined {
    const longer = SENDING_STEPS_MS.filter((ms) => ms > (traffic.sendEveryMs ?? 0));
    if (!isWithin(predictMonthBytes({ ...traffic, devices, sendEveryMs: longer.at(-1) ?? traffic.sendEveryMs })))
      return undefined;
    for (const sendEveryMs of [traffic.sendEveryMs, ...longer]) {
      const bytes = predictMonthBytes({ ...traffic, devices, sendEveryMs });
      const sending =
        sendEveryMs && sendEveryMs !== traffic.sendEveryMs ? [`cloud.send_every: ${formatDuration(sendEveryMs)}`] : [];
      if (isWithin(bytes)) return { settings: [...sending, ...settings], month_bytes: bytes };
    }
    return undefined;
  }

  const lossless = optionFor(traffic.devices, []);
  const options = [lossless];
  const rounded = optionFor(traffic.devices.map(withDisplayDigits), ["resolution at the meters' display digits"]);
  if (rounded?.settings[0] !== lossless?.settings[0]) options.push(rounded);
  for (const everyMs of lossless ? [] : RECORD_STEPS_MS) {
    const thinned = traffic.devices.map((device) => recordedEvery(everyMs, device));
    const option = optionFor(thinned, [`record_every: ${formatDuration(everyMs)} on the devices that are polled faster`]);
    if (option && options.push(option)) break;
  }
  return { month_bytes, budget_bytes: budgetBytes, fits, options: options.filter((option) => option !== undefined) };
}

export function describePrediction({ month_bytes, budget_bytes, fits }: Prediction): string {
  const verdict = fits ? `, which fits data_budget (${formatDataSize(budget_bytes ?? 0)})` : '';
  return `Mobile data: about ${formatDataSize(month_bytes)} in 30 days${verdict}.`;
}

export function predictionWarningsOf({ month_bytes, budget_bytes, fits, idle_bytes, options }: Prediction): string[] {
  if (fits !== false) return [];
  const ways = options.map(({ settings, month_bytes }) => `\n  ${settings.join(' and ')} (${formatDataSize(month_bytes)})`);
  const need = idle_bytes
    ? `the link alone takes ${formatDataSize(idle_bytes)} in 30 days, so it needs a larger plan`
    : 'it needs a larger plan, or fewer points';
  const advice =
    ways.length > 0
      ? `It would fit with${ways.length > 1 ? ' any of' : ''}:${ways.join('')}`
      : `No setting makes it fit: ${need}.`;
  const budget = `data_budget (${formatDataSize(budget_bytes ?? 0)}, less a reserve of ${100 * RESERVE_SHARE}%)`;
  return [
    `A month of 31 days, ${formatDataSize(month_bytes * LONGEST_MONTH)}, does not fit ${budget}, so readings will be delayed. ${advice}`,
  ];
}

/** For a configuration in the cloud. Nothing is worked out for one without a budget. */
export function budgetNotesOf(gateway: string, { devices, outbox, sending }: SiteSettings): string[] {
  const { budget, sendEveryMs } = sending;
  if (!budget) return [];
  const prediction = predictionOf(
    { gateway, isTls: true, devices, commitEveryMs: outbox.commitEveryMs, sendEveryMs },
    budget.bytes,
  );
  return prediction.fits ? [describePrediction(prediction)] : predictionWarningsOf(prediction);
}
