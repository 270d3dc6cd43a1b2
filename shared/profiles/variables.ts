// The standard variables: each family of devices shares its names, units and signs, so that one rule or chart fits every make.

export const FAMILIES = ['meter', 'inverter', 'drive', 'flow', 'genset', 'io'] as const;
/** `inverter` includes batteries, and `flow` includes heat meters. */
export type Family = (typeof FAMILIES)[number];

export interface StandardVariable {
  /** A final `_n` stands for a channel's number, from 1: `V_DC_n` is `V_DC_1`, `V_DC_2` and so on. */
  name: string;
  families: readonly Family[];
  /** Empty for codes, flags, counts and text. */
  unit: string;
  description: string;
  counter: boolean;
}

type Row = [name: string, unit: string, description: string, counter?: 'counter'];

function group(families: readonly Family[], rows: Row[]): StandardVariable[] {
  return rows.map(([name, unit, description, counter]) => ({
    name,
    families,
    unit,
    description,
    counter: counter !== undefined,
  }));
}

export const STANDARD_VARIABLES: readonly StandardVariable[] = [
  ...group(
    ['meter', 'inverter', 'genset'],
    [
      ['VRMS_R', 'V', 'Voltage, L1 to neutral'],
      ['VRMS_S', 'V', 'Voltage, L2 to neutral'],
      ['VRMS_T', 'V', 'Voltage, L3 to neutral'],
      ['VRMS_RS', 'V', 'Voltage, L1 to L2'],
      ['VRMS_ST', 'V', 'Voltage, L2 to L3'],
      ['VRMS_TR', 'V', 'Voltage, L3 to L1'],
      ['IRMS_R', 'A', 'Current, L1'],
      ['IRMS_S', 'A', 'Current, L2'],
      ['IRMS_T', 'A', 'Current, L3'],
      ['P_TOTAL', 'W', 'Active power: positive when a meter imports, and when an inverter or a genset delivers'],
      ['Q_TOTAL', 'var', "Reactive power, with the maker's sign"],
      ['S_TOTAL', 'VA', 'Apparent power'],
      ['PF_TOTAL', '1', "Power factor, with the maker's sign"],
      ['FREQ', 'Hz', 'Frequency'],
    ],
  ),
  ...group(
    ['meter', 'inverter'],
    [
      ['P_IMPORT', 'W', 'Power imported, from a device that gives the two directions apart'],
      ['P_EXPORT', 'W', 'Power exported, from a device that gives the two directions apart'],
      ['E_IMPORT', 'kWh', 'Energy imported from the grid', 'counter'],
      ['E_EXPORT', 'kWh', 'Energy exported to the grid', 'counter'],
      ['E_IMPORT_n', 'kWh', 'Energy imported in one tariff', 'counter'],
      ['E_EXPORT_n', 'kWh', 'Energy exported in one tariff', 'counter'],
    ],
  ),
  ...group(
    ['inverter', 'genset'],
    [
      ['E_YIELD', 'kWh', 'Energy produced', 'counter'],
      ['V_BATTERY', 'V', 'Battery voltage'],
    ],
  ),
  ...group(
    ['inverter'],
    [
      ['P_DC', 'W', 'Power of all solar inputs'],
      ['V_DC', 'V', 'Voltage of the solar input'],
      ['I_DC', 'A', 'Current of all solar inputs'],
      ['P_DC_n', 'W', 'Power of one solar input'],
      ['V_DC_n', 'V', 'Voltage of one solar input'],
      ['I_DC_n', 'A', 'Current of one solar input'],
      ['E_DC_n', 'kWh', 'Energy of one solar input', 'counter'],
      ['V_GRID_n', 'V', 'Grid voltage of one phase: to neutral or to the next phase, depending on the model'],
      ['P_GRID', 'W', 'Power at the grid connection: positive when the site imports'],
      ['P_LOAD', 'W', 'Power that the loads take'],
      ['P_BATTERY', 'W', 'Battery power: positive when charging'],
      ['P_BATTERY_n', 'W', 'Power of one battery input: positive when charging'],
      ['P_CHARGE', 'W', 'Charging power, from a device that gives the two directions apart'],
      ['P_DISCHARGE', 'W', 'Discharging power, from a device that gives the two directions apart'],
      ['I_BATTERY', 'A', 'Battery current: positive when charging'],
      ['T_BATTERY', '°C', 'Battery temperature'],
      ['SOC', '%', 'State of charge'],
      ['SOH', '%', 'State of health'],
      ['E_CHARGE', 'kWh', 'Energy charged into the battery', 'counter'],
      ['E_DISCHARGE', 'kWh', 'Energy discharged from the battery', 'counter'],
    ],
  ),
  ...group(
    ['drive'],
    [
      ['FREQ_OUT', 'Hz', 'Output frequency'],
      ['FREQ_REF', 'Hz', 'Frequency setpoint'],
      ['V_MOTOR', 'V', 'Output voltage'],
      ['I_MOTOR', 'A', 'Motor current'],
      ['P_MOTOR', 'W', 'Motor power'],
      ['TORQUE', '%', 'Motor torque, of the rated torque'],
      ['V_SUPPLY', 'V', 'Supply voltage'],
      ['V_DC_BUS', 'V', 'DC bus voltage'],
      ['E_MOTOR', 'kWh', 'Energy used', 'counter'],
      ['RUNNING', '', '1 while the motor is driven'],
      ['FAULTED', '', '1 while the drive is tripped'],
      ['LAST_FAULT', '', 'Code of the latest fault, which stays after a reset'],
    ],
  ),
  ...group(
    ['drive', 'genset'],
    [
      ['SPEED', 'rpm', 'Speed of the motor or engine'],
      ['RUN_HOURS', 'h', 'Running time', 'counter'],
    ],
  ),
  ...group(
    ['genset'],
    [
      ['OIL_PRESSURE', 'bar', 'Oil pressure'],
      ['T_COOLANT', '°C', 'Coolant temperature'],
      ['T_OIL', '°C', 'Oil temperature'],
      ['FUEL_LEVEL', '%', 'Fuel level'],
      ['STARTS', '', 'Engine starts', 'counter'],
      ['MODE', '', 'Control mode, such as off, manual or auto'],
    ],
  ),
  ...group(
    ['flow'],
    [
      ['FLOW', 'm3/h', 'Volume flow: positive in the forward direction'],
      ['VELOCITY', 'm/s', 'Flow velocity'],
      ['VOLUME', 'm3', 'Volume in the forward direction', 'counter'],
      ['VOLUME_REVERSE', 'm3', 'Volume in the reverse direction', 'counter'],
      ['VOLUME_n', 'm3', 'One totaliser: forward, reverse or net, as it is set in the meter'],
      ['P_HEAT', 'W', 'Thermal power'],
      ['E_HEAT', 'kWh', 'Heating energy', 'counter'],
      ['E_COOLING', 'kWh', 'Cooling energy', 'counter'],
      ['T_SUPPLY', '°C', 'Supply temperature'],
      ['T_RETURN', '°C', 'Return temperature'],
    ],
  ),
  ...group(
    ['io'],
    [
      ['DI_n', '', 'Digital input: 1 when active'],
      ['DO_n', '', 'Digital output or relay: 1 when on'],
      ['PULSES_n', '', 'Pulses counted on an input', 'counter'],
      ['AI_n', '', "Analogue input, as the module's raw number"],
      ['V_IN_n', 'V', 'Voltage input'],
      ['I_IN_n', 'mA', 'Current input'],
      ['T_IN_n', '°C', 'Temperature input'],
      ['HUMIDITY', '%', 'Relative humidity'],
    ],
  ),
  ...group(FAMILIES, [
    ['TEMPERATURE', '°C', "Temperature at the device's own sensor"],
    ['STATE', '', 'Operating state'],
    ['STATUS_WORD', '', "The maker's status bits"],
    ['FAULT', '', 'Code of the present fault'],
    ['ALARM_WORD', '', "The maker's alarm bits: 0 when there is no alarm"],
    ['ALARM_WORD_n', '', "One of several words of the maker's alarm bits"],
    ['MODEL', '', 'Model name'],
    ['SERIAL', '', 'Serial number'],
    ['FIRMWARE', '', 'Firmware version'],
  ]),
];

/** The standard variable that a point's name stands for, if any. */
export function standardVariable(name: string): StandardVariable | undefined {
  const general = name.replace(/_[1-9]\d*$/, '_n');
  return STANDARD_VARIABLES.find((variable) => variable.name === general);
}
