// What the user says of a register table, where the table itself does not.
import type { Order } from '../../../shared/modbus/registers.ts';
import type { Table } from '../../../shared/modbus/request.ts';
import type { Column } from './words.ts';

export const BASES = ['0', '1', 'modicon', 'modicon0'] as const;
export const FACTOR_MEANINGS = ['multiplies', 'divides', 'exponent'] as const;
export type FactorMeaning = (typeof FACTOR_MEANINGS)[number];

export interface ImportOptions {
  /** What the table calls the first register: 0, 1, 40001 and 30001, or 40000 and 30000. */
  base: (typeof BASES)[number];
  radix?: '10' | '16';
  factor?: FactorMeaning;
  /** Whether two rows named "… high" and "… low" are the halves of one number. */
  pairs?: 'join' | 'apart';
  /** What the column with this heading holds. */
  column?: [heading: string, holds: Column | 'ignore'][];
  /** Only the rows whose address, as the table writes it, lies in one of these spans. */
  only?: [first: number, last: number][];
  skipBadRows?: boolean;
  standardNames?: boolean;
  /** For rows that name none. */
  table?: Table;
  order?: Order;
  type?: string;
}
