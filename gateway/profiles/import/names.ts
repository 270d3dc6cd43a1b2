// Names for imported points: the maker's labels made valid, and the standard variables that they seem to be.
import { standardVariable } from '../../../shared/profiles/variables.ts';
import type { ScaledRow } from './neighbours.ts';

export interface Proposal {
  name: string;
  unit: string;
  /** The power of ten from the row's unit to the standard one. */
  exponent: number;
}

const PHASES = { R: 'l1|a|r|1', S: 'l2|b|s|2', T: 'l3|c|t|3' };
const WHOLE = 'total|sum|system|ac|3';
const FILLER = /\b(?:phase|ph|line|to|neutral|n|rms|instantaneous|of|the|volts|amps|k?(?:w|wh|var|va)|v|hz)\b/g;
/** A label fits when it has each needed word, and besides those only filler and optional ones. */
const PHRASES: [name: string, needed: string[], optional?: string][] = [
  ...Object.entries(PHASES).flatMap(([phase, words]): [string, string[], string][] => [
    [`VRMS_${phase}`, [`(?:${words})n?`], 'voltage|ac|grid'],
    [`IRMS_${phase}`, [`(?:i )?(?:${words})`], 'current|ac|grid'],
  ]),
  ['P_TOTAL', ['power'], `active|real|${WHOLE}`],
  ['Q_TOTAL', ['reactive power'], WHOLE],
  ['S_TOTAL', ['apparent power'], WHOLE],
  ['PF_TOTAL', ['power factor|pf'], WHOLE],
  ['FREQ', ['frequency|freq'], 'grid|supply|ac'],
  ['E_IMPORT', ['import|imported|forward'], `active|real|energy|${WHOLE}`],
  ['E_EXPORT', ['export|exported|reverse'], `active|real|energy|${WHOLE}`],
  ['E_YIELD', ['yield|generation', 'total|lifetime|accumulated'], 'energy'],
  ['P_DC', ['power', 'dc|pv'], 'total'],
  ['SOC', ['soc|state charge'], 'battery'],
  ['SOH', ['soh|state health'], 'battery'],
  ['V_BATTERY', ['battery', 'voltage']],
  ['FREQ_OUT', ['output', 'frequency']],
  ['I_MOTOR', ['motor', 'current']],
  ['SPEED', ['motor|engine', 'speed']],
  ['V_DC_BUS', ['dc bus|dc link'], 'voltage'],
  ['FLOW', ['flow'], 'rate|volume'],
];
const PREFIXES: Record<string, number> = { m: -3, '': 0, k: 3, K: 3, M: 6 };

export function variableName(label: string, address: number, taken: Set<string>): string {
  const plain = label.normalize('NFKD').replace(/\p{M}/gu, '');
  const stem =
    plain
      .replace(/[^\w.-]+/g, '_')
      .replace(/^_+|_+$/g, '')
      .slice(0, 52) || 'register';
  let name = stem === 'register' || taken.has(stem) ? `${stem}_${address}` : stem;
  for (let count = 2; taken.has(name); count++) name = `${stem}_${address}_${count}`;
  taken.add(name);
  return name;
}

function isPhrase(label: string, needed: string[], optional = ''): boolean {
  const words = label.toLowerCase().replace(/[^a-z\d]+/g, ' ');
  let rest = words.replace(FILLER, ' ').replace(/ +/g, ' ');
  for (const part of needed) {
    const word = new RegExp(`\\b(?:${part})\\b`);
    if (!word.test(rest)) return false;
    rest = rest.replace(word, '');
  }
  return rest.replace(new RegExp(`\\b(?:${optional})\\b`, 'g'), '').trim() === '';
}

function exponentBetween(unit: string, standard: string): number | undefined {
  if (standard === '1') return unit === '' ? 0 : undefined;
  const [from, to] = [unit, standard].map((text) => /^([mkKM]?)(v|a|w|wh|var|va)$/i.exec(text));
  if (!from || !to) return unit.replace('³', '3') === standard ? 0 : undefined;
  return from[2]?.toLowerCase() === to[2]?.toLowerCase()
    ? (PREFIXES[from[1] ?? ''] ?? 0) - (PREFIXES[to[1] ?? ''] ?? 0)
    : undefined;
}

/** Only where the label and the unit both fit, and only one row does. */
export function proposeStandardNames(rows: ScaledRow[]): Map<ScaledRow, Proposal> {
  const proposals = new Map<ScaledRow, Proposal>();
  for (const [name, needed, optional] of PHRASES) {
    const unit = standardVariable(name)?.unit ?? '';
    const fitting = rows.filter(
      (row) =>
        exponentBetween(row.unit, unit) !== undefined &&
        row.labels.some((label) => label.length > 1 && isPhrase(label, needed, optional)),
    );
    const [row] = fitting;
    if (row && fitting.length === 1) proposals.set(row, { name, unit, exponent: exponentBetween(row.unit, unit) ?? 0 });
  }
  return proposals;
}
