import { pipeline } from 'node:stream/promises';
import type pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import type { Environment } from '../../config.ts';
import type { Database, Transaction } from './database.ts';
import { startListener } from './listener.ts';
import { openPool } from './pool.ts';
import { withRemedy } from './remedies.ts';
import { durableCommits } from './session.ts';
import { targetOf } from './url.ts';

export interface PostgresOptions {
  /** For the variables that psql reads, such as PGSSLMODE. */
  env?: Environment;
  connections?: number;
  /** Zero for no limit. */
  statementTimeoutMs?: number;
}

// Again for each transaction, since a reload of the server's configuration reaches open sessions.
const BEGIN = `begin; ${durableCommits(true)}`;

function failWithRemedy(error: unknown): never {
  throw withRemedy(error);
}

function transactionOn(client: pg.PoolClient): Transaction {
  return {
    query: async (text, values) => (await client.query(text, values).catch(failWithRemedy)).rows,
    script: async (text) => void (await client.query(text).catch(failWithRemedy)),
    copy: (target, chunks) =>
      new Promise((resolve, reject) => {
        // pg reports a timeout through the callback of a query, and the stream itself would wait for ever.
        const stream = Object.assign(copyFrom(`copy ${target} from stdin (format binary)`), {
          callback: (error: unknown): void => void (error && reject(error)),
        });
        pipeline(chunks, client.query(stream)).then(resolve, reject);
      }),
  };
}

/** Connects lazily, so it can be made while the server is down. */
export function connectPostgres(
  url: string,
  { env = {}, connections = 4, statementTimeoutMs = 0 }: PostgresOptions = {},
): Database {
  const target = targetOf(url, env);
  const pool = openPool(target, connections, statementTimeoutMs);
  const listener = startListener(openPool(target, 1, statementTimeoutMs));

  async function withClient<T>(work: (tx: Transaction, client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await pool.connect();
    try {
      const result = await work(transactionOn(client), client);
      client.release();
      return result;
    } catch (error) {
      // Its state is unknown, so it never goes back to the pool. Closing it rolls back.
      client.release(true);
      throw error;
    }
  }

  return {
    query: (text, values) => withClient((sql) => sql.query(text, values)),
    transaction: (work) =>
      withClient(async (tx, client) => {
        await client.query(BEGIN);
        const result = await work(tx);
        const { command } = await client.query('commit');
        if (command !== 'COMMIT') throw new Error('The transaction was rolled back.');
        return result;
      }),
    listen: listener.listen,
    close: async () => void (await Promise.all([listener.close(), pool.end()])),
  };
}
