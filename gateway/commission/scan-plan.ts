// The order in which a scan tries line settings and unit ids: the most likely pair first.
import { COMMON_BAUD_RATES } from '../../shared/diagnosis/bus-options.ts';
import { type LineSettings, PARITIES } from '../../shared/modbus/transport.ts';

/** Unit ids to try in a row, at one setting. Undefined stands for the bus's own. */
export interface Batch {
  settings: LineSettings | undefined;
  units: number[];
}

export const USUAL_TIMEOUT_MS = 300;
export const COMMON_SETTINGS = COMMON_BAUD_RATES.flatMap((baud) =>
  PARITIES.map((parity): LineSettings => ({ baud, parity, stopBits: 1 })),
);

const ASCII_FORMATS = [
  { dataBits: 7, parity: 'even', stopBits: 1 },
  { dataBits: 8, parity: 'none', stopBits: 1 },
  { dataBits: 8, parity: 'even', stopBits: 1 },
  { dataBits: 7, parity: 'odd', stopBits: 1 },
  { dataBits: 7, parity: 'none', stopBits: 2 },
] as const;
export const COMMON_ASCII_SETTINGS = COMMON_BAUD_RATES.flatMap((baud) =>
  ASCII_FORMATS.map((format): LineSettings => ({ baud, ...format })),
);

// The shares are rough guesses from makers' factory settings. They decide only the order.
const BAUD_SHARES: Record<number, number> = { 9600: 50, 19200: 25, 38400: 7, 2400: 6, 4800: 4, 115200: 4, 57600: 2 };
const RARE_BAUD_SHARE = 1;
const PARITY_SHARES = { none: 0.7, even: 0.25, odd: 0.05 };
/** 19200 8E1, and 7E1 for ASCII, are the defaults of the Modbus specification. */
const SPECIFIED_PARITY_SHARES = { none: 0.35, even: 0.6, odd: 0.05 };
const TWO_STOP_BITS_SHARE = 0.1;

/** 126 is SMA's id for SunSpec, and 0 and 255 are those of many TCP devices. */
export const FACTORY_IDS = [1, 2, 3, 126, 247, 255, 0];
const UNIT_SHARES: [includes: (unit: number) => boolean, share: number][] = [
  [(unit) => unit === 1, 200],
  [(unit) => FACTORY_IDS.includes(unit), 3],
  [(unit) => unit <= 10 || unit === 100, 1.2],
  [(unit) => unit <= 50, 0.35],
  [(unit) => unit <= 110, 0.15],
  [() => true, 0.1],
];

function unitShare(unit: number): number {
  return UNIT_SHARES.find(([includes]) => includes(unit))?.[1] as number;
}

function settingsShare(settings: LineSettings | undefined): number {
  if (!settings) return 1;
  const { baud, parity, stopBits, dataBits } = settings;
  const parityShare = (baud === 19_200 || dataBits === 7 ? SPECIFIED_PARITY_SHARES : PARITY_SHARES)[parity];
  return (BAUD_SHARES[baud] ?? RARE_BAUD_SHARE) * parityShare * (stopBits === 2 ? TWO_STOP_BITS_SHARE : 1);
}

export function likeliestFirst(units: number[]): number[] {
  return units.toSorted((a, b) => unitShare(b) - unitShare(a));
}

/** Each pair of a setting and a unit id occurs once. */
export function planScan(sweep: (LineSettings | undefined)[], units: number[]): Batch[] {
  const shares = [...new Set(units.map(unitShare))];
  return sweep
    .flatMap((settings) => shares.map((share) => ({ settings, share, rank: share * settingsShare(settings) })))
    .sort((a, b) => b.rank - a.rank)
    .map(({ settings, share }) => ({ settings, units: units.filter((unit) => unitShare(unit) === share) }));
}

/** Polls in between slow a scan down, and a gateway that says at once that a unit is missing speeds it up. */
export class Estimate {
  // Both start at a second, so that one odd unit does not sway the ratio.
  #predictedMs = 1000;
  #actualMs = 1000;

  note(predictedMs: number, actualMs: number): void {
    this.#predictedMs += predictedMs;
    this.#actualMs += actualMs;
  }

  corrected(predictedMs: number): number {
    return Math.round((predictedMs * this.#actualMs) / this.#predictedMs);
  }
}
