import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import type { Database, Transaction } from './database.ts';

export interface PostgresOptions {
  connections?: number;
  /** Zero for no limit. */
  statementTimeoutMs?: number;
}

const CONNECT_TIMEOUT_MS = 10_000;
const RELISTEN_AFTER_MS = 1000;
const LISTENER_CHECK_EVERY_MS = 15_000;
// An ack promises that the commit is on disk, whatever the server's default. Stronger settings are left alone.
const BEGIN = "begin; select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'";

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

// A broken connection also fails the query that is using it, which is where it is handled.
function ignoreError(): void {}

function transactionOn(client: pg.PoolClient): Transaction {
  return {
    query: async (text, values) => (await client.query(text, values)).rows,
    script: async (text) => void (await client.query(text)),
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

function keepListening(config: pg.ClientConfig, channel: string, onNotice: (payload: string | null) => void): () => void {
  let stop: () => void;
  function connect(): void {
    const client = new pg.Client(config);
    const check = setInterval(() => client.query('select').catch(retry), LISTENER_CHECK_EVERY_MS);
    let ended = false;
    const end = (): void => {
      ended = true;
      clearInterval(check);
      client.end().catch(ignoreError);
    };
    function retry(): void {
      if (ended) return;
      end();
      const timer = setTimeout(connect, RELISTEN_AFTER_MS);
      stop = (): void => clearTimeout(timer);
    }
    stop = end;
    client.on('error', retry).on('notification', ({ payload }) => onNotice(payload ?? ''));
    client
      .connect()
      .then(() => client.query(`listen ${client.escapeIdentifier(channel)}`))
      .then(() => onNotice(null), retry);
  }
  connect();
  return () => stop();
}

/** Connects lazily, so it can be made while the server is down. */
export function connectPostgres(url: string, { connections = 4, statementTimeoutMs = 0 }: PostgresOptions = {}): Database {
  const config: pg.ClientConfig = {
    connectionString: url,
    application_name: 'holdfast',
    types,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    statement_timeout: statementTimeoutMs,
    // The server's own timeout cannot fire when the server is what hangs.
    query_timeout: statementTimeoutMs && statementTimeoutMs + 2000,
    // A frozen replica must not hold a gateway's ledger locked.
    idle_in_transaction_session_timeout: statementTimeoutMs,
    options: '-c jit=off -c extra_float_digits=1',
  };
  const pool = new pg.Pool({ ...config, max: connections, idleTimeoutMillis: 120_000 });
  pool.on('error', ignoreError).on('connect', (client) => client.on('error', ignoreError));
  const listeners: (() => void)[] = [];
  return {
    query: async (text, values) => (await pool.query(text, values)).rows,
    async transaction(work) {
      const client = await pool.connect();
      try {
        await client.query(BEGIN);
        const result = await work(transactionOn(client));
        const { command } = await client.query('commit');
        if (command !== 'COMMIT') throw new Error('The transaction was rolled back.');
        client.release();
        return result;
      } catch (error) {
        // Its state is unknown, so it never goes back to the pool. Closing it rolls back.
        client.release(true);
        throw error;
      }
    },
    listen: (channel, onNotice) => void listeners.push(keepListening(config, channel, onNotice)),
    async close() {
      for (const stop of listeners) stop();
      await pool.end();
    },
  };
}
