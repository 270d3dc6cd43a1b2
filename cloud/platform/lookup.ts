import type { Sql } from './db/database.ts';
import { NotFound } from './errors.ts';

export async function gatewayKeyOf(sql: Sql, id: string): Promise<number> {
  const [row] = await sql.query<{ key: number }>('select key from holdfast.gateways where id = $1', [id]);
  if (!row) throw new NotFound(`There is no gateway ${id}. To see them all: holdfast-cloud gateway list`);
  return row.key;
}

/** Finds a removed device too, since its history stays. */
export async function deviceKeyOf(sql: Sql, id: string): Promise<number> {
  const [row] = await sql.query<{ key: number }>('select key from holdfast.devices where id = $1', [id]);
  if (!row) throw new NotFound(`There is no device ${id}. To see them all: holdfast-cloud device list`);
  return row.key;
}
