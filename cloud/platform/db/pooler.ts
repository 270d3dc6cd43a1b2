// Settings and LISTEN belong to a session, so a pooler that shares sessions between clients would break both unnoticed.
import type pg from 'pg';
import { UsageError } from '../../../shared/errors.ts';
import type { ClientClass } from './client.ts';

const WAIT_FOR_SESSION_MS = 3000;

async function backendOf(client: pg.ClientBase): Promise<number> {
  return (await client.query('select pg_backend_pid() as pid')).rows[0].pid;
}

/** Two clients ask in turn which backend they have. With sessions of their own, each always has the same, and not the other's. */
export async function refuseSharedSessions(client: pg.ClientBase, Client: ClientClass): Promise<void> {
  const own = await backendOf(client);
  // A pooler makes up the process id that it announces.
  if (own === (client as { processID?: number }).processID) return;
  const other = new Client({ connectionTimeoutMillis: WAIT_FOR_SESSION_MS, query_timeout: WAIT_FOR_SESSION_MS });
  try {
    // If it has to wait, the idle first client has kept its session.
    const others = await other
      .connect()
      .then(async () => [await backendOf(other), await backendOf(other)])
      .catch((): number[] => []);
    const again = [await backendOf(client), await backendOf(client)];
    if (others.includes(own) || others[0] !== others[1] || again.some((pid) => pid !== own)) {
      throw new UsageError(
        'DATABASE_URL leads to a pooler in transaction or statement mode, and Holdfast needs sessions of its own. ' +
          "Set pool_mode = session for this database, or use the database's direct address.",
      );
    }
  } finally {
    await other.end();
  }
}
