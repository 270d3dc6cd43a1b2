import { basename, resolve } from 'node:path';
import * as z from 'zod';
import { readFields } from '../config/fields.ts';
import { YamlFile } from '../config/yaml-file.ts';
import { UsageError } from '../errors.ts';
import { MAX_READ_REGISTERS } from '../modbus/request.ts';
import { packagePath } from '../package.ts';
import { namesIn, readUserFile } from '../process/user-file.ts';
import { scaleSchema } from '../records/layout.ts';
import {
  addressSchema,
  checkPointSizes,
  type MeterKeys,
  meterKeys,
  type Point,
  readLimitsOf,
  readPoints,
  wholeNumber,
} from './points.ts';
import { FAMILIES, type Family } from './variables.ts';

const CATALOGUE = packagePath('shared/profiles/catalogue');

const registerKeys = { table: z.enum(['holding', 'input']).default('holding'), address: addressSchema };

const identifySchema = z.union(
  [
    z.strictObject({ ...registerKeys, codes: z.array(addressSchema).min(1) }),
    z.strictObject({ ...registerKeys, registers: wholeNumber(1, MAX_READ_REGISTERS), text: z.array(z.string().min(1)).min(1) }),
  ],
  'needs an address with codes, or an address with registers and text',
);
const ratioRegisterSchema = z.strictObject({ ...registerKeys, scale: scaleSchema.default(1) });

const profileKeys = {
  description: z.string().default(''),
  family: z.enum(FAMILIES).optional(),
  sources: z.array(z.string()).default([]),
  checked_on_hardware: z.boolean().default(false),
  notes: z.array(z.string()).default([]),
  identify: identifySchema.optional(),
  ct_ratio_register: ratioRegisterSchema.optional(),
  vt_ratio_register: ratioRegisterSchema.optional(),
  points: z.unknown(),
  ...meterKeys,
};

/** A register that holds one of the model's codes, or text that contains one of its names. */
export type Identification = z.infer<typeof identifySchema>;
export type RatioRegister = z.infer<typeof ratioRegisterSchema>;

export interface Profile {
  name: string;
  path: string;
  description: string;
  family: Family | null;
  sources: string[];
  checkedOnHardware: boolean;
  identify: Identification | null;
  /** Where a meter that reports secondary-side values keeps the ratios it was given. */
  ratioRegisters: { ct: RatioRegister | null; vt: RatioRegister | null };
  meter: MeterKeys;
  points: Point[];
}

export function builtInProfileNames(): string[] {
  return namesIn(CATALOGUE)
    .map((file) => basename(file, '.yaml'))
    .sort();
}

/** Throws InvalidFile with every problem in the text. */
export function parseProfile(path: string, text: string): Profile {
  const file = new YamlFile(path, text);
  const given = readFields(file, [], profileKeys) ?? {};
  const points = readPoints(file, ['points']);
  const meter: MeterKeys = Object.fromEntries(Object.entries(given).filter(([key]) => key in meterKeys));
  if (points?.length === 0) file.report(['points'], 'needs at least one point');
  checkPointSizes(file, ['points'], points ?? [], readLimitsOf(meter));
  file.throwIfInvalid();
  return {
    name: basename(path).replace(/\.ya?ml$/i, ''),
    path,
    description: given.description ?? '',
    family: given.family ?? null,
    sources: given.sources ?? [],
    checkedOnHardware: given.checked_on_hardware ?? false,
    identify: given.identify ?? null,
    ratioRegisters: { ct: given.ct_ratio_register ?? null, vt: given.vt_ratio_register ?? null },
    meter,
    points: points ?? [],
  };
}

export function isCustomProfile(reference: string): boolean {
  return /\/|\.ya?ml$/i.test(reference);
}

function pathOf(reference: string, folder: string): string {
  if (isCustomProfile(reference)) return resolve(folder, reference);
  const names = builtInProfileNames();
  if (names.includes(reference)) return resolve(CATALOGUE, `${reference}.yaml`);
  const words = reference.toLowerCase().match(/[a-z]{3,}|\d{2,}/g) ?? [];
  const likeness = (name: string): number => words.filter((word) => name.includes(word)).length;
  const best = Math.max(1, ...names.map(likeness));
  const similar = names.filter((name) => likeness(name) === best);
  const advice = similar.length > 0 ? `Did you mean ${similar.join(' or ')}?` : '`holdfast profiles` lists them.';
  throw new UsageError(`no built-in profile is named "${reference}". ${advice}`);
}

/** `reference` is a built-in name, or a path that has a slash or ends in .yaml. Throws UsageError or InvalidFile. */
export function loadProfile(reference: string, folder = '.'): Profile {
  const path = pathOf(reference, folder);
  return parseProfile(path, readUserFile(path));
}
