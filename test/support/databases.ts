import { beforeAll, describe } from 'vitest';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { startRedis } from '../../scripts/rigs/redis.ts';
import { startTestCloud } from './cloud.ts';
import { suiteScope } from './scope.ts';

// The server's own defaults are unusual too, and the cloud must not depend on them.
const SERVER_SETTINGS = { fsync: 'off', synchronous_commit: 'off', timezone: 'Asia/Kathmandu' };

/**
 * Declares `tests` twice: for a cloud on PGlite, and for one on PostgreSQL where that is installed.
 * They get a function that returns the cloud, and its number of replicas. Several replicas share a Redis.
 */
export function onEachDatabase(tests, replicas = 1) {
  function declare(count, startServers) {
    const scope = suiteScope();
    const clouds = [];
    beforeAll(async () => {
      const options = await startServers(scope);
      while (clouds.length < count) clouds.push(await startTestCloud(scope, options));
    });
    tests(() => clouds[0], count);
  }

  describe('on PGlite', () => declare(1, () => ({})));
  const tools = [postgresTool('postgres'), ...(replicas > 1 ? ['redis-server'] : [])];
  describe.skipIf(!hasTools(...tools))('on PostgreSQL', () =>
    declare(replicas, async (scope) => {
      const [server, redis] = await Promise.all([
        startPostgres(scope, SERVER_SETTINGS),
        replicas > 1 ? startRedis(scope) : undefined,
      ]);
      return { databaseUrl: server.url, redisUrl: redis?.url };
    }),
  );
}

export const onEachDatabaseWithReplicas = (tests) => onEachDatabase(tests, 2);
