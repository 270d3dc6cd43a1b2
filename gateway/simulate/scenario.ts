// A YAML file that says which units a simulator has, and what happens to them when.
import { dirname } from 'node:path';
import * as z from 'zod';
import { readFields } from '../../shared/config/fields.ts';
import { YamlFile, type YamlPath } from '../../shared/config/yaml-file.ts';
import { messageOf } from '../../shared/errors.ts';
import { pack, packText, unpack } from '../../shared/modbus/encodings.ts';
import { quirkKeys } from '../../shared/modbus/quirks.ts';
import { bitsOf, integerRange, ORDERS } from '../../shared/modbus/registers.ts';
import { MAX_READ_REGISTERS, TABLES } from '../../shared/modbus/request.ts';
import { POINT_TYPES, wireFormatOf } from '../../shared/profiles/point-types.ts';
import { addressSchema, pauseSchema, unitListSchema, wholeNumber } from '../../shared/profiles/points.ts';
import { loadProfile } from '../../shared/profiles/profile.ts';
import { SUNSPEC } from '../../shared/site/site.ts';
import { durationBetween, durationSchema } from '../../shared/text/units.ts';
import { SimulatedMeter } from './meter.ts';
import type { Simulator } from './simulator.ts';
import { FAULT_KINDS, type SimulatedUnit } from './unit.ts';

const MAX_TIME_MS = 20 * 86_400_000;

const registerSchema = z
  .strictObject({
    table: z.enum(TABLES),
    address: addressSchema,
    type: z.enum(POINT_TYPES).default('u16'),
    registers: wholeNumber(1, MAX_READ_REGISTERS).optional(),
    order: z.enum(ORDERS).default('ABCD'),
    value: z.union([z.number(), z.nan(), z.boolean().transform(Number), z.string()], 'must be a number, true, false or text'),
  })
  .transform((given) => ({ ...given, ...wireFormatOf(given.type, given.registers) }))
  .refine(({ address, registers }) => address + registers <= 0x10000, 'ends beyond address 65535')
  .refine(({ type, wireType, encoding, registers, value }) => {
    if (typeof value === 'string' || type === 'string') return type === 'string' && String(value).length <= 2 * registers;
    const bits = bitsOf(wireType);
    if (encoding)
      return Number.isFinite(value) && (type === 'f16' || Number(unpack(encoding, pack(encoding, value, bits), bits)) === value);
    const range = integerRange(wireType);
    return !range || (Number.isInteger(value) && value >= range[0] && value <= range[1]);
  }, 'has a value that does not fit its type');

const unitsSchema = z.strictObject({
  unit: unitListSchema,
  profile: z.string().optional(),
  registers: z.array(registerSchema).default([]),
  holes: z.array(addressSchema).default([]),
  delay: durationBetween(0, 60_000).optional(),
  pause: pauseSchema.optional(),
  wide_registers: quirkKeys.wide_registers,
});

const stepSchema = z
  .strictObject({
    unit: unitListSchema,
    at: durationBetween(0, MAX_TIME_MS).prefault('0s'),
    for: durationBetween(1, MAX_TIME_MS).optional(),
    set: z.record(z.string(), z.union([z.number(), z.nan()], 'must be a number, or .nan for "not available"')).optional(),
    registers: z.array(registerSchema).optional(),
    fault: z.enum(['silent', ...FAULT_KINDS]).optional(),
    delay: durationSchema.optional(),
    code: wholeNumber(1, 255).optional(),
    times: z.int().min(1).optional(),
    rate: z.number().min(0).max(1).optional(),
    address: addressSchema.optional(),
  })
  .refine((step) => step.set ?? step.registers ?? step.fault, 'needs set, registers or fault');

type Step = z.infer<typeof stepSchema>;

/** Returns what undoes it. */
function setRegisters(unit: SimulatedUnit, registers: z.infer<typeof registerSchema>[]): (() => void)[] {
  return registers.map(({ table, address, type, wireType, encoding, registers: count, order, value }) => {
    const words = unit.getWords(table, address, count);
    if (type === 'string') unit.setWords(table, address, packText(String(value), count, order));
    else unit.set(table, address, encoding ? pack(encoding, Number(value), bitsOf(wireType)) : Number(value), wireType, order);
    return () => unit.setWords(table, address, words);
  });
}

/** Returns what undoes it. */
function perform(
  unit: SimulatedUnit,
  { set = {}, registers = [], fault, delay, code, times, rate, address }: Step,
): (() => void)[] {
  const undo = setRegisters(unit, registers);
  for (const [variable, value] of Object.entries(set)) {
    (unit as SimulatedMeter).override(variable, value);
    undo.push(() => (unit as SimulatedMeter).override(variable, null));
  }
  if (fault === 'silent') {
    unit.silent = true;
    undo.push(() => Object.assign(unit, { silent: false }));
  } else if (fault) undo.push(unit.inject({ kind: fault, delayMs: delay, code, times, rate, address }));
  return undo;
}

function addUnits(simulator: Simulator, file: YamlFile, path: YamlPath): void {
  const given = file.parse(path, unitsSchema);
  if (!given) return;
  try {
    const profile =
      given.profile === undefined || given.profile === SUNSPEC ? given.profile : loadProfile(given.profile, dirname(file.name));
    for (const id of given.unit) {
      if (simulator.units.has(id)) file.report([...path, 'unit'], `there is already a unit ${id}`);
      const unit = profile ? simulator.addMeter(id, profile) : simulator.addUnit(id);
      unit.delayMs = given.delay ?? 0;
      unit.pauseMs = given.pause ?? 0;
      for (const hole of given.holes) unit.holes.add(hole);
      unit.wide = given.wide_registers ?? unit.wide;
      setRegisters(unit, given.registers);
    }
  } catch (error) {
    file.report([...path, 'profile'], messageOf(error));
  }
}

function readStep({ units }: Simulator, file: YamlFile, path: YamlPath): Step[] {
  const step = file.parse(path, stepSchema);
  for (const id of step?.unit ?? []) {
    const unit = units.get(id);
    if (!unit) file.report([...path, 'unit'], `there is no unit ${id}`);
    const known = unit instanceof SimulatedMeter ? unit.profile.points.map((point) => point.name) : [];
    for (const variable of unit ? Object.keys(step?.set ?? {}) : []) {
      if (!known.includes(variable)) file.report([...path, 'set', variable], `unit ${id} has no such variable`);
    }
  }
  return step ? [step] : [];
}

/** Adds the file's units, and returns the function that starts its script. Throws InvalidFile. */
export function loadScenario(simulator: Simulator, name: string, text: string): () => void {
  const file = new YamlFile(name, text);
  const listSchema = z.array(z.unknown(), 'must be a list').default([]);
  const { units = [], script = [] } = readFields(file, [], { units: listSchema, script: listSchema }) ?? {};
  for (const index of units.keys()) addUnits(simulator, file, ['units', index]);
  const steps = script.flatMap((_, index) => readStep(simulator, file, ['script', index]));
  file.throwIfInvalid();

  const { timers } = simulator;
  const after = (atMs: number, action: () => unknown): void =>
    atMs <= timers.nowMs() ? void action() : timers.create(action).set(atMs);
  return () => {
    const startMs = timers.nowMs();
    for (const step of steps) {
      let undo: (() => void)[] = [];
      after(startMs + step.at, () => {
        undo = step.unit.flatMap((id) => perform(simulator.units.get(id) as SimulatedUnit, step));
      });
      if (step.for === undefined) continue;
      after(startMs + step.at + step.for, () => {
        for (const action of undo) action();
      });
    }
  };
}
