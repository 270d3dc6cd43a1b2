// Connections that are ready for our SQL, with TLS or without as the URL's sslmode allows.
import pg from 'pg';
import { codeOf, messageOf } from '../../../shared/errors.ts';
import { clientClassOf } from './client.ts';
import { refuseSharedSessions } from './pooler.ts';
import { withRemedy } from './remedies.ts';
import { sessionSetup } from './session.ts';
import type { Target } from './url.ts';

export interface Pool {
  connect(): Promise<pg.PoolClient>;
  end(): Promise<void>;
}

const CONNECT_TIMEOUT_MS = 10_000;
const NO_TLS_HERE = 'The server does not support SSL connections';
const NOT_IN_PG_HBA = '28000';
const REFUSED_BY_POOLER = '08P01';

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);
// Local time would lose the seconds of a zone's old offsets.
pg.defaults.parseInputDatesAsUTC = true;

/** Not a server that is down or starting: that is no reason to give up TLS. */
function isRefusalOfTransport(error: unknown): boolean {
  const code = codeOf(error);
  return (
    messageOf(error) === NO_TLS_HERE || code === NOT_IN_PG_HBA || code === REFUSED_BY_POOLER || /SSL|TLS|CERT|LEAF/.test(code)
  );
}

/** Connects lazily. */
export function openPool(target: Target, connections: number, statementTimeoutMs: number): Pool {
  let hasOwnSessions = false;
  const pools = target.attempts.map((usesTls) => {
    const Client = clientClassOf(target, usesTls);
    return new pg.Pool({
      Client,
      application_name: 'holdfast',
      types,
      max: connections,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      idleTimeoutMillis: 120_000,
      // The server's own timeout cannot fire when the server is what hangs.
      query_timeout: statementTimeoutMs && statementTimeoutMs + 2000,
      async onConnect(client): Promise<void> {
        // First, or our settings would stay behind in a session that other programs share.
        if (!hasOwnSessions) await refuseSharedSessions(client, Client);
        hasOwnSessions = true;
        await client.query(sessionSetup(statementTimeoutMs));
      },
    }).on('error', () => {});
  });
  const [preferred, fallback] = pools as [pg.Pool, pg.Pool?];

  async function connect(): Promise<pg.PoolClient> {
    if (!fallback) return preferred.connect();
    // Only one of the two has connections at a time, so that `connections` is the limit of both.
    const [first, second] = fallback.totalCount > 0 && preferred.idleCount === 0 ? [fallback, preferred] : [preferred, fallback];
    try {
      return await first.connect();
    } catch (error) {
      if (!isRefusalOfTransport(error)) throw error;
      return second.connect().catch((later: unknown) => {
        throw isRefusalOfTransport(later) && messageOf(error) !== NO_TLS_HERE ? error : later;
      });
    }
  }

  return {
    connect: () => connect().catch((error: unknown) => Promise.reject(withRemedy(error))),
    end: async () => void (await Promise.all(pools.map((pool) => pool.end()))),
  };
}
