// What rows say of each other: halves of one number, scale factor registers, and addresses that collide.

import type { Order } from '../../../shared/modbus/registers.ts';
import { MAX_READ_REGISTERS } from '../../../shared/modbus/request.ts';
import { columnKey, type SheetRow } from '../../../shared/text/spreadsheet.ts';
import type { Formula } from './formula.ts';
import type { ImportOptions } from './options.ts';
import type { LocatedRow } from './scales.ts';

export interface ScaledRow extends LocatedRow, Formula {
  /** Its name, and then its descriptions. */
  labels: string[];
  /** As the table writes it. */
  written: number;
  /** Its type is SunSpec's for a power of ten. */
  isExponent: boolean;
  /** Its type is one of codes or flags, which no scale applies to. */
  isCode: boolean;
  scaleFactor?: number;
}

export type Refuse = (row: SheetRow, message: string) => void;

const HALF =
  /(?<![\p{L}\p{N}])(?:(h|hi|high|upper|msw|msb)|l|lo|low|lower|lsw|lsb)([ _-]?(?:word|16(?: ?bits?)?))?(?![\p{L}\p{N}])/giu;

const HALF_BY_BITS =
  /\(?(?=\d+ ?[-–~:] ?\d+ ?bit|bit)(?:bits? ?)?(?:(16 ?[-–~:] ?31|31 ?[-–~:] ?16)|0 ?[-–~:] ?15|15 ?[-–~:] ?0)(?: ?bits?)?\)?/i;

function halfOf(label: string): { stem: string; isHigh: boolean; isSure: boolean } | undefined {
  const bits = HALF_BY_BITS.exec(label);
  if (bits) return { stem: label.replace(HALF_BY_BITS, ''), isHigh: bits[1] !== undefined, isSure: true };
  const match = [...label.matchAll(HALF)].at(-1);
  if (!match) return undefined;
  const [before, after] = [label.slice(0, match.index), label.slice(match.index + match[0].length)];
  const isSure = match[2] !== undefined || /^[ml]sw$/i.test(match[0]);
  // "High tariff price" is no half.
  if (!isSure && !/^\W*(bytes?|bits?|part|half|reg|register)?\W*$/i.test(after)) return undefined;
  return { stem: isSure ? before + after : before, isHigh: match[1] !== undefined, isSure };
}

function asHalves(first: ScaledRow, second: ScaledRow): ReturnType<typeof halfOf> {
  const isWord = ({ type, bits }: ScaledRow): boolean => /^[ui]16$/.test(type) && !bits;
  if (!isWord(first) || !isWord(second) || first.table !== second.table || second.address !== first.address + 1) return undefined;
  const others = second.labels.map(halfOf);
  return first.labels
    .map(halfOf)
    .find(
      (one) =>
        one && others.some((other) => other && other.isHigh !== one.isHigh && columnKey(other.stem) === columnKey(one.stem)),
    );
}

/** The order of a wide value, if an untyped row within it is only its other half, as "ID MSW" is after "ID LSW". */
export function orderOfHalves(label: string, nextLabel: string): Order | undefined {
  const [one, other] = [halfOf(label), halfOf(nextLabel)];
  if (!one || !other || one.isHigh === other.isHigh) return undefined;
  return one.isHigh ? 'ABCD' : 'CDAB';
}

/** "Power H" and "Power L" may be one number, or two limits. */
export function joinHalves(rows: ScaledRow[], pairs: ImportOptions['pairs'], refuse: Refuse): ScaledRow[] {
  const joined: ScaledRow[] = [];
  for (let at = 0; at < rows.length; at++) {
    const [first, second] = [rows[at] as ScaledRow, rows[at + 1]];
    const half = second && asHalves(first, second);
    if (!second || !half || (pairs === 'apart' && !half.isSure)) {
      joined.push(first);
      continue;
    }
    at++;
    const [high, low] = half.isHigh ? [first, second] : [second, first];
    const both = `"${first.labels[0]}" and "${second.labels[0]}"`;
    const scaled = low.scale === 1 && !low.unit ? high : low;
    if (!half.isSure && !pairs) refuse(first.row, `${both} may be the halves of one number. Add --pairs join or --pairs apart.`);
    else if (high.scale !== 1 && high.scale !== scaled.scale) refuse(first.row, `${both} have different scales`);
    else {
      const label = first.labels[0] ?? '';
      const type = high.type === 'i16' ? 'i32' : 'u32';
      const { row, address, written } = first;
      joined.push({
        ...scaled,
        row,
        address,
        written,
        type,
        registers: 2,
        order: half.isHigh ? 'ABCD' : 'CDAB',
        labels: [halfOf(label)?.stem ?? label],
      });
    }
  }
  return joined;
}

/** Gives each row the address of the power of ten that it names. */
export function linkScaleFactors(rows: ScaledRow[], refuse: Refuse): ScaledRow[] {
  const named = new Map<string, ScaledRow[]>();
  for (const row of rows) {
    for (const key of [columnKey(row.labels[0] ?? ''), String(row.written)])
      if (!named.get(key)?.push(row)) named.set(key, [row]);
  }
  const isExponent = (row: ScaledRow): boolean =>
    row.isExponent || (row.type === 'i16' && /(_sf|scale.?factor)$/i.test(row.labels[0] ?? ''));
  const isUnlinked = rows.some(isExponent) && !rows.some(({ exponentRow }) => exponentRow);
  return rows.flatMap((row) => {
    const isQuantity = /^[ui]\d/.test(row.type) && !row.isCode && !row.states && !row.bits && !isExponent(row);
    const needsOne = isUnlinked && isQuantity && row.scale === 1;
    const name = row.exponentRow ?? (needsOne ? `${row.labels[0]}_SF` : undefined);
    if (name === undefined) return [row];
    const distance = (other: ScaledRow): number => Math.abs(other.address - row.address);
    const [nearest] = (named.get(columnKey(name)) ?? [])
      .filter(({ table }) => table === row.table)
      .sort((a, b) => distance(a) - distance(b));
    if (nearest && distance(nearest) < MAX_READ_REGISTERS) return [{ ...row, scaleFactor: nearest.address }];
    refuse(
      row.row,
      needsOne
        ? 'the table has scale factor registers, and this row does not name its own'
        : `the scale "${name}" is no row nearby`,
    );
    return [];
  });
}

export function isHighByte({ type, order, labels }: ScaledRow): boolean {
  return (
    /^[ui]8$/.test(type) &&
    (order === 'DCBA' || labels.some((label) => /\b(high|upper|hi)[ -]?(byte|8 ?bits?)|\bmsb\b/i.test(label)))
  );
}

/** Some tables list a wide value once for each of its registers. */
function isRepeat(row: ScaledRow, first: ScaledRow): boolean {
  const labelOf = ({ labels }: ScaledRow): string | undefined => (row.address === first.address ? labels.join('\n') : labels[0]);
  return labelOf(row) === labelOf(first) && row.type === first.type && row.scale === first.scale;
}

/** Of two rows that share registers, either may have the wrong type or address, so both go. */
export function withoutCollisions(rows: ScaledRow[], refuse: Refuse): ScaledRow[] {
  const colliding = new Map<ScaledRow, ScaledRow>();
  const repeats = new Set<ScaledRow>();
  let widest: ScaledRow | undefined;
  for (const row of rows.filter(({ bits }) => !bits).sort((a, b) => a.table.localeCompare(b.table) || a.address - b.address)) {
    if (widest?.table !== row.table || row.address >= widest.address + widest.registers) widest = row;
    else if (isRepeat(row, widest)) repeats.add(row);
    else if (!/^[ui]8$/.test(row.type) || !/^[ui]8$/.test(widest.type) || isHighByte(row) === isHighByte(widest)) {
      colliding.set(row, widest).set(widest, row);
      if (row.address + row.registers > widest.address + widest.registers) widest = row;
    }
  }
  for (const [{ row, type }, other] of colliding)
    refuse(
      row,
      `as a ${type} it shares a register with "${other.labels[0]}" on line ${other.row.line}. Is a type or an address wrong?`,
    );
  return rows.filter((row) => !colliding.has(row) && !repeats.has(row));
}
