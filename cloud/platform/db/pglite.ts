import { PGlite, type Transaction as PGliteTransaction, types } from '@electric-sql/pglite';
import type { Database, Transaction } from './database.ts';
import { sessionSetup } from './session.ts';

function transactionOn(tx: PGliteTransaction): Transaction {
  return {
    query: async <Row>(text: string, values?: unknown[]) => (await tx.query<Row>(text, values)).rows,
    script: async (text) => void (await tx.exec(text)),
    async copy(target, chunks) {
      await tx.query(`copy ${target} from '/dev/blob' (format binary)`, [], { blob: new Blob([...chunks]) });
    },
  };
}

/** PostgreSQL in memory, for the demo and the tests. It never syncs to disk, so it cannot back a real cloud. */
export async function openPGlite(loadDataDir?: Blob): Promise<Database> {
  const db = await PGlite.create({ loadDataDir, parsers: { [types.INT8]: Number, [types.NUMERIC]: Number } });
  await db.exec(sessionSetup(0));
  return {
    query: async <Row>(text: string, values?: unknown[]) => (await db.query<Row>(text, values)).rows,
    transaction: (work) =>
      db.transaction(async (tx) => {
        const result = await work(transactionOn(tx));
        // COMMIT of a failed transaction would roll back without a word. This throws instead.
        await tx.exec('select');
        return result;
      }),
    listen: (channel, onNotice) => void db.listen(channel, onNotice).then(() => onNotice(null)),
    close: () => db.runExclusive(async () => {}).then(() => db.close()),
  };
}
