// Which profile fits a unit: by the model register where there is one, and by whether its values make sense.

import { MAX_READ_REGISTERS, type Request, readRequest } from '../../shared/modbus/request.ts';
import type { Profile } from '../../shared/profiles/profile.ts';
import type { Family } from '../../shared/profiles/variables.ts';
import { Quality } from '../../shared/records/quality.ts';
import { SUNSPEC } from '../../shared/site/site.ts';
import type { Access } from '../modbus/line.ts';
import { type Ask, BASES } from '../sunspec/chain.ts';
import { familyOf, isSurvey, labelOf, surveyUnit } from '../sunspec/survey.ts';
import type { Borrow } from './bus-access.ts';
import { UnitReader } from './unit-reader.ts';

export interface Identity {
  /** The profiles that fit equally well; none when the unit is unknown. */
  profiles: string[];
  basis: 'model register' | 'plausible values' | 'SunSpec marker' | null;
  /** Profiles that fit too weakly to be proposed. A model code alone may match by chance. */
  perhaps: string[];
  family: Family | null;
  /** The maker, model and serial number, where the unit gives them. */
  model: string | null;
  volts: number | null;
  /** What a meter that leaves the ratios to its reader was told they are. */
  ct_ratio: number | null;
  vt_ratio: number | null;
  /** False when it refused every read. */
  has_registers: boolean;
}

const MAINS = { VRMS_R: [40, 250_000], FREQ: [45, 65] } as const;
/** Unused addresses often read as 0, so it takes this many other values to back up a model code. */
const MIN_VALUES_FOR_CODE = 2;

interface Fit {
  profile: Profile;
  volts: number | null;
  /** How many values are good and not 0. */
  score: number;
}

async function isNamedBy(reader: UnitReader, { identify }: Profile): Promise<boolean> {
  if (!identify) return false;
  const data = await reader.registers(identify, 'text' in identify ? identify.registers : 1);
  if (!data) return false;
  if ('codes' in identify) return identify.codes.includes(data.readUInt16BE());
  return identify.text.some((text) => data.toString('latin1').toLowerCase().includes(text.toLowerCase()));
}

/** The voltage, if it and the frequency are those of a mains supply. */
async function mainsVolts(reader: UnitReader, profile: Profile): Promise<number | null> {
  const found: number[] = [];
  for (const [name, [least, most]] of Object.entries(MAINS)) {
    const points = profile.points.filter((point) => point.name === name);
    const [{ value } = { value: Number.NaN }] = await reader.values(profile, points);
    if (!(value >= least && value <= most)) return null;
    found.push(value);
  }
  return found[0] ?? null;
}

/** Null when the unit contradicts the profile: a value is impossible, or most of its registers are missing. */
async function fitOf(reader: UnitReader, profile: Profile): Promise<Fit | null> {
  const points = profile.points.filter(({ isText }) => !isText);
  const values = await reader.values(profile, points);
  const missing = values.filter(({ quality }) => quality === Quality.exception || quality === Quality.timeout);
  if (values.some(({ quality }) => quality === Quality.implausible) || 2 * missing.length > values.length) return null;
  const score = values.filter(({ value }) => value !== 0 && !Number.isNaN(value)).length;
  return { profile, volts: await mainsVolts(reader, profile), score };
}

function best(fits: Fit[]): Fit[] {
  const most = Math.max(...fits.map(({ score }) => score));
  return fits.filter(({ score }) => score === most);
}

async function byModelRegister(reader: UnitReader, profiles: Profile[]): Promise<{ fits: Fit[]; perhaps: string[] }> {
  const fits: Fit[] = [];
  const perhaps: string[] = [];
  const registerOf = ({ identify }: Profile): string => `${identify?.table} ${identify?.address}`;
  let certainAt: string | undefined;
  for (const profile of profiles) {
    // Once one is certain, only its relatives are left to compare, and their register has been read.
    if ((certainAt ?? registerOf(profile)) !== registerOf(profile) || !(await isNamedBy(reader, profile))) continue;
    const fit = await fitOf(reader, profile);
    const isCertain = fit !== null && (fit.volts !== null || (profile.identify !== null && 'text' in profile.identify));
    if (isCertain) certainAt = registerOf(profile);
    if (fit && (isCertain || fit.score >= MIN_VALUES_FOR_CODE)) fits.push(fit);
    else perhaps.push(profile.name);
  }
  return { fits: best(fits.filter(({ profile }) => (certainAt ?? registerOf(profile)) === registerOf(profile))), perhaps };
}

/** Those whose registers show a mains supply. */
async function byValues(reader: UnitReader, profiles: Profile[]): Promise<Fit[]> {
  const fits: Fit[] = [];
  for (const profile of profiles) {
    if ((await mainsVolts(reader, profile)) === null) continue;
    const fit = await fitOf(reader, profile);
    // A model that has a model register should have matched it.
    if (fit) fits.push({ ...fit, score: fit.score - (profile.identify ? 0.5 : 0) });
  }
  return best(fits);
}

/** `answered` is a request that the unit answers. */
export async function identifyUnit(borrow: Borrow, answered: Request, access: Access, profiles: Profile[]): Promise<Identity> {
  const reader = new UnitReader(borrow, answered, access);
  const ask: Ask = (address, count) => reader.ask(readRequest(answered.unit, 'holding', address, count));
  const survey = await surveyUnit(ask, BASES, { maxRegisters: MAX_READ_REGISTERS });
  if (isSurvey(survey)) {
    const unknowns = { perhaps: [], volts: null, ct_ratio: null, vt_ratio: null };
    return {
      profiles: [SUNSPEC],
      basis: 'SunSpec marker',
      family: familyOf(survey),
      model: labelOf(survey) || null,
      has_registers: true,
      ...unknowns,
    };
  }
  const named = await byModelRegister(reader, profiles);
  // A code with no mains or text behind it yields to a meter's values.
  const isWeak = named.fits.every(({ volts, profile }) => volts === null && !(profile.identify && 'text' in profile.identify));
  const guessed = isWeak
    ? await byValues(
        reader,
        profiles.filter(({ family }) => family === 'meter'),
      )
    : [];
  const fits = guessed.length > 0 ? guessed : named.fits;
  const [first] = fits;
  // An inverter's models share much of their maps and differ in their scales, so its values are only a hint.
  const hints = first
    ? []
    : await byValues(
        reader,
        profiles.filter(({ family }) => family !== 'meter'),
      );
  return {
    profiles: fits.map(({ profile }) => profile.name),
    basis: first ? (guessed.length > 0 ? 'plausible values' : 'model register') : null,
    perhaps: first ? [] : [...new Set([...named.perhaps, ...hints.map(({ profile }) => profile.name)])],
    family: first?.profile.family ?? null,
    model: null,
    volts: first?.volts ?? null,
    ct_ratio: await reader.ratio(first?.profile.ratioRegisters.ct ?? null),
    vt_ratio: await reader.ratio(first?.profile.ratioRegisters.vt ?? null),
    has_registers: reader.hasRegisters,
  };
}
