// Where SunSpec's models keep the values that we record. The offsets, types and codes are those of the SunSpec Alliance's
// information models (github.com/sunspec/models, Apache-2.0). An offset counts from the model's id register.
import type { StateTable } from '../../records/states.ts';

export type RegisterKind = 'u16' | 'i16' | 'u32' | 'u64' | 'acc32' | 'f32' | 'text8' | 'text16';

/** The last item is the offset of the scale factor, or the names of an enumeration's codes. */
export type Row = [name: string, offset: number, kind: RegisterKind, unit?: string, more?: number | StateTable];

export interface ModelDefinition {
  /** What it describes. A unit may have several of each. */
  part: 'common' | 'inverter' | 'meter' | 'battery';
  /** Equal for models that are forms of one: single and three phase, integers and floats. */
  family: number;
  /** Ratings and settings are read less often. */
  isSlow?: true;
  rows: Row[];
  /** A block that repeats to the model's end. Its names get its number; its scale factors are the model's. */
  repeats?: { from: number; length: number; rows: Row[] };
}

export const COMMON_MODEL = 1;
/** Percent by the specification, which makers read in two ways: see power-factor.ts. */
export const PERCENT_OR_FRACTION = 'PF';

function codes(first: number, names: string): StateTable {
  return Object.fromEntries(names.split(', ').map((name, index) => [first + index, name]));
}

/** The older models call running "MPPT". With one word, one rule fits all inverters. */
const OPERATING = 'off, sleeping, starting, running, throttled, shutting down, fault, standby';
const CHARGING = codes(1, 'off, empty, discharging, charging, full, holding, testing');
const ENABLED = codes(0, 'disabled, enabled');

/** A measurement in a model's integer form, and its offset in the float form. */
type TwoForms = [name: string, unit: string, offset: number, kind: RegisterKind, scaleFactor: number, floatOffset: number];

const asIntegers = ([name, unit, offset, kind, scaleFactor]: TwoForms): Row => [name, offset, kind, unit, scaleFactor];
const asFloats = ([name, unit, , , , offset]: TwoForms): Row => [name, offset, 'f32', unit];

const INVERTER: TwoForms[] = [
  ['P_TOTAL', 'W', 14, 'i16', 15, 22],
  ['E_YIELD', 'Wh', 24, 'acc32', 26, 32],
  ['VRMS_R', 'V', 10, 'u16', 13, 16],
  ['VRMS_S', 'V', 11, 'u16', 13, 18],
  ['VRMS_T', 'V', 12, 'u16', 13, 20],
  ['VRMS_RS', 'V', 7, 'u16', 13, 10],
  ['VRMS_ST', 'V', 8, 'u16', 13, 12],
  ['VRMS_TR', 'V', 9, 'u16', 13, 14],
  ['IRMS_R', 'A', 3, 'u16', 6, 4],
  ['IRMS_S', 'A', 4, 'u16', 6, 6],
  ['IRMS_T', 'A', 5, 'u16', 6, 8],
  ['I_TOTAL', 'A', 2, 'u16', 6, 2],
  ['FREQ', 'Hz', 16, 'u16', 17, 24],
  ['S_TOTAL', 'VA', 18, 'i16', 19, 26],
  ['Q_TOTAL', 'var', 20, 'i16', 21, 28],
  ['PF_TOTAL', PERCENT_OR_FRACTION, 22, 'i16', 23, 30],
  ['I_DC', 'A', 27, 'u16', 28, 34],
  ['V_DC', 'V', 29, 'u16', 30, 36],
  ['P_DC', 'W', 31, 'i16', 32, 38],
  ['TEMPERATURE', '°C', 33, 'i16', 37, 40],
  ['T_HEATSINK', '°C', 34, 'i16', 37, 42],
  ['T_TRANSFORMER', '°C', 35, 'i16', 37, 44],
  ['T_OTHER', '°C', 36, 'i16', 37, 46],
];

function inverter(rows: Row[], stateAt: number): ModelDefinition {
  const status: Row[] = [
    ['STATE', stateAt, 'u16', '', codes(1, OPERATING)],
    ['VENDOR_STATE', stateAt + 1, 'u16'],
    ['ALARM_WORD', stateAt + 2, 'u32'],
    ...[1, 2, 3, 4].map((word): Row => [`ALARM_WORD_${word}`, stateAt + 4 + 2 * word, 'u32']),
  ];
  return { part: 'inverter', family: 101, rows: [...rows, ...status] };
}

const METER: TwoForms[] = [
  ['P_TOTAL', 'W', 18, 'i16', 22, 28],
  ['P_R', 'W', 19, 'i16', 22, 30],
  ['P_S', 'W', 20, 'i16', 22, 32],
  ['P_T', 'W', 21, 'i16', 22, 34],
  ['E_IMPORT', 'Wh', 46, 'acc32', 54, 68],
  ['E_EXPORT', 'Wh', 38, 'acc32', 54, 60],
  ['VRMS_R', 'V', 8, 'i16', 15, 12],
  ['VRMS_S', 'V', 9, 'i16', 15, 14],
  ['VRMS_T', 'V', 10, 'i16', 15, 16],
  ['VRMS_RS', 'V', 12, 'i16', 15, 20],
  ['VRMS_ST', 'V', 13, 'i16', 15, 22],
  ['VRMS_TR', 'V', 14, 'i16', 15, 24],
  ['IRMS_R', 'A', 3, 'i16', 6, 4],
  ['IRMS_S', 'A', 4, 'i16', 6, 6],
  ['IRMS_T', 'A', 5, 'i16', 6, 8],
  ['I_TOTAL', 'A', 2, 'i16', 6, 2],
  ['FREQ', 'Hz', 16, 'i16', 17, 26],
  ['S_TOTAL', 'VA', 23, 'i16', 27, 36],
  ['Q_TOTAL', 'var', 28, 'i16', 32, 44],
  ['PF_TOTAL', PERCENT_OR_FRACTION, 33, 'i16', 37, 52],
];

function meter(rows: Row[], eventsAt: number): ModelDefinition {
  return { part: 'meter', family: 201, rows: [...rows, ['ALARM_WORD', eventsAt, 'u32']] };
}

const DER_AC: Row[] = [
  ['P_TOTAL', 10, 'i16', 'W', 116],
  ['E_YIELD', 19, 'u64', 'Wh', 120],
  ['E_ABSORBED', 23, 'u64', 'Wh', 120],
  ['VRMS_R', 47, 'u16', 'V', 114],
  ['VRMS_S', 70, 'u16', 'V', 114],
  ['VRMS_T', 93, 'u16', 'V', 114],
  ['VRMS_RS', 46, 'u16', 'V', 114],
  ['VRMS_ST', 69, 'u16', 'V', 114],
  ['VRMS_TR', 92, 'u16', 'V', 114],
  ['VRMS_LN', 16, 'u16', 'V', 114],
  ['VRMS_LL', 15, 'u16', 'V', 114],
  ['IRMS_R', 45, 'i16', 'A', 113],
  ['IRMS_S', 68, 'i16', 'A', 113],
  ['IRMS_T', 91, 'i16', 'A', 113],
  ['I_TOTAL', 14, 'i16', 'A', 113],
  ['FREQ', 17, 'u32', 'Hz', 115],
  ['S_TOTAL', 11, 'i16', 'VA', 118],
  ['Q_TOTAL', 12, 'i16', 'var', 119],
  ['PF_TOTAL', 13, 'i16', '1', 117],
  ['TEMPERATURE', 36, 'i16', '°C', 122],
  ['T_AMBIENT', 35, 'i16', '°C', 122],
  ['T_HEATSINK', 37, 'i16', '°C', 122],
  ['T_TRANSFORMER', 38, 'i16', '°C', 122],
  ['T_SWITCHES', 39, 'i16', '°C', 122],
  ['T_OTHER', 40, 'i16', '°C', 122],
  ['STATE', 4, 'u16', '', codes(0, OPERATING)],
  ['OPERATING', 3, 'u16', '', codes(0, 'off, on')],
  ['GRID_CONNECTED', 5, 'u16', '', codes(0, 'disconnected, connected')],
  ['THROTTLING', 110, 'u16', '%'],
  ['ALARM_WORD', 6, 'u32'],
];

const BATTERY: Row[] = [
  ['SOC', 11, 'u16', '%', 56],
  ['SOH', 13, 'u16', '%', 58],
  ['V_BATTERY', 34, 'u16', 'V', 59],
  // Not P_BATTERY and I_BATTERY, which are positive when charging: the model does not say which way these count.
  ['P_BANK', 47, 'i16', 'W', 63],
  ['I_BANK', 44, 'i16', 'A', 61],
  ['V_CELL_MAX', 37, 'u16', 'V', 60],
  ['V_CELL_MIN', 40, 'u16', 'V', 60],
  ['CYCLES', 14, 'u32'],
  ['CHARGE_STATE', 16, 'u16', '', CHARGING],
  [
    'BATTERY_STATE',
    22,
    'u16',
    '',
    { ...codes(1, 'disconnected, initialising, connected, standby, SOC protection, suspending'), 99: 'fault' },
  ],
  ['BATTERY_ALARM_WORD', 26, 'u32'],
];

const settings = (family: number, ...rows: Row[]): ModelDefinition => ({ part: 'inverter', family, isSlow: true, rows });
const forms = (ids: number[], model: ModelDefinition): [number, ModelDefinition][] => ids.map((id) => [id, model]);

/** Of the grid-support functions, 705 to 712, only whether they are on. */
const GRID_FUNCTIONS = ['VOLT_VAR', 'VOLT_WATT', 'TRIP_LV', 'TRIP_HV', 'TRIP_LF', 'TRIP_HF', 'FREQ_DROOP', 'WATT_VAR'];

const MPPT_INPUT: Row[] = [
  ['P_DC', 11, 'u16', 'W', 4],
  ['V_DC', 10, 'u16', 'V', 3],
  ['I_DC', 9, 'u16', 'A', 2],
  ['E_DC', 12, 'acc32', 'Wh', 5],
  ['T_DC', 16, 'i16', '°C'],
  ['STATE_DC', 17, 'u16', '', codes(1, `${OPERATING}, test`)],
];

const DC_TOTALS: Row[] = [
  ['P_DC', 6, 'i16', 'W', 17],
  ['I_DC', 5, 'i16', 'A', 15],
];
const DC_PORT: Row[] = [
  ['P_DC', 12, 'i16', 'W', 17],
  ['V_DC', 11, 'u16', 'V', 16],
  ['I_DC', 10, 'i16', 'A', 15],
  ['E_DC', 13, 'u64', 'Wh', 18],
  ['T_DC', 21, 'i16', '°C', 19],
  ['STATE_DC', 22, 'u16', '', codes(0, 'off, on, warning, error')],
];

const BASIC_STORAGE: Row[] = [
  ['SOC', 8, 'u16', '%', 22],
  ['V_BATTERY', 10, 'u16', 'V', 24],
  ['CHARGE_STATE', 11, 'u16', '', CHARGING],
];
const DER_STORAGE: Row[] = [
  ['SOC', 4, 'u16', '%', 8],
  ['SOH', 5, 'u16', '%', 8],
  ['E_AVAILABLE', 3, 'u16', 'Wh', 7],
  ['STORAGE_STATE', 6, 'u16', '', codes(0, 'ok, warning, error')],
];

const COMMON: Row[] = [
  ['MANUFACTURER', 2, 'text16'],
  ['MODEL', 18, 'text16'],
  ['FIRMWARE', 42, 'text8'],
  ['SERIAL', 50, 'text16'],
];

export const MODELS: ReadonlyMap<number, ModelDefinition> = new Map([
  [COMMON_MODEL, { part: 'common', family: COMMON_MODEL, isSlow: true, rows: COMMON }],
  ...forms([101, 102, 103], inverter(INVERTER.map(asIntegers), 38)),
  ...forms([111, 112, 113], inverter(INVERTER.map(asFloats), 48)),
  [120, settings(120, ['P_RATED', 3, 'u16', 'W', 4], ['S_RATED', 5, 'u16', 'VA', 6])],
  [123, settings(123, ['P_LIMIT', 5, 'u16', '%', 23], ['P_LIMIT_ENABLED', 9, 'u16', '', ENABLED])],
  [124, { part: 'battery', family: 124, rows: BASIC_STORAGE }],
  [160, { part: 'inverter', family: 160, rows: [], repeats: { from: 10, length: 20, rows: MPPT_INPUT } }],
  ...forms([201, 202, 203, 204], meter(METER.map(asIntegers), 105)),
  ...forms([211, 212, 213, 214], meter(METER.map(asFloats), 124)),
  [701, { part: 'inverter', family: 701, rows: DER_AC }],
  [702, settings(702, ['P_RATED', 2, 'u16', 'W', 45], ['S_RATED', 7, 'u16', 'VA', 47], ['P_MAX', 26, 'u16', 'W', 45])],
  [703, settings(703, ['ENTER_SERVICE_ENABLED', 2, 'u16', '', ENABLED])],
  [704, settings(704, ['P_LIMIT', 15, 'u16', '%', 54], ['P_LIMIT_ENABLED', 14, 'u16', '', ENABLED])],
  ...GRID_FUNCTIONS.flatMap((name, index) =>
    forms([705 + index], settings(705 + index, [`${name}_ENABLED`, 2, 'u16', '', ENABLED])),
  ),
  [713, { part: 'battery', family: 713, rows: DER_STORAGE }],
  [714, { part: 'inverter', family: 714, rows: DC_TOTALS, repeats: { from: 20, length: 25, rows: DC_PORT } }],
  [715, settings(715, ['CONTROL', 2, 'u16', '', codes(0, 'remote, local')])],
  [802, { part: 'battery', family: 802, rows: BATTERY }],
]);
