import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { invalidate, readKeys, replace } from '../../../cloud/cache/keys.ts';
import { latestValues } from '../../../cloud/history/queries/latest.ts';
import { connectRedis } from '../../../cloud/platform/redis.ts';
import { postgresTool, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../../scripts/rigs/processes.ts';
import { startRedis } from '../../../scripts/rigs/redis.ts';
import { layoutOf, reading } from '../../../scripts/rigs/scripted-gateway.ts';
import { silentLog } from '../../../shared/log.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { cloudJson } from '../../support/replicas.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

const T = Date.UTC(2026, 0, 1);
const DAY_SEC = 86_400;

describe.skipIf(!hasTools(postgresTool('postgres'), 'redis-server'))('the device cache', () => {
  const scope = suiteScope();
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  /** A cloud, its Redis, and one device whose detail is being answered from there. */
  async function setUp(options = {}) {
    const scope = testScope();
    const [redis, databaseUrl] = await Promise.all([startRedis(scope), postgres.createDatabase()]);
    const cloud = await startTestCloud(scope, { databaseUrl, redisUrl: redis.url, ...options });
    const gateway = await cloud.gateway('site');
    const layouts = [layoutOf('m', [{ name: 'I', ct: true }], { ctRatio: 40 })];
    const parts = {
      ...{ scope, cloud, redis, databaseUrl, gateway, key: 'device:m:detail' },
      send: (firstSeq, ms, value = 1) => gateway.send([reading(1, ms, [value])], { layouts, firstSeq }),
      get: async () => (await cloud.api('devices/m')).body,
      patch: (body) => cloud.api('devices/m', { method: 'PATCH', body }),
      cached: async (kind = 'detail') => JSON.parse(await redis.client.get(`device:m:${kind}`)),
      metric: (name) => cloud.metric(`device_detail_${name}`),
      async hit() {
        const before = await parts.metric('cache_hit_total');
        return until('a read is a hit', async () => {
          const detail = await parts.get();
          return (await parts.metric('cache_hit_total')) > before && detail;
        });
      },
    };
    await parts.send(1, T);
    await parts.hit();
    return parts;
  }

  test('a miss, or a body that fails the schema, is read from the database and written back for 24 hours', async () => {
    const { redis, key, get, cached, metric, hit } = await setUp();
    const good = await get();
    const spoilers = [
      () => redis.client.del(key),
      () => redis.client.flushall(),
      () => redis.client.set(key, Buffer.of(0xff, 0xfe)),
      () => redis.client.set(key, JSON.stringify({ ...good, calibration: { ct_ratio: '7' } })),
      () => redis.client.set(key, JSON.stringify({ ...good, device_id: 'other', project_id: 'theirs' })),
      () => redis.client.multi().del(key).lpush(key, 'x').exec(),
    ];
    for (const spoil of spoilers) {
      const before = await Promise.all(['cache_miss_total', 'db_fallback_latency_ms_count', 'cache_rebuild_total'].map(metric));
      await spoil();
      expect(await get()).toMatchObject({ device_id: 'm', project_id: null, calibration: { ct_ratio: 40 } });
      expect(await hit()).toEqual(await cached());
      expect(await redis.client.ttl(key)).toBeGreaterThan(DAY_SEC - 600);
      const after = await Promise.all(['cache_miss_total', 'db_fallback_latency_ms_count', 'cache_rebuild_total'].map(metric));
      expect(after.map((count, n) => count > before[n])).toEqual([true, true, true]);
    }
    const [hits, misses] = [await metric('cache_hit_total'), await metric('cache_miss_total')];
    expect(await metric('cache_hit_ratio')).toBeCloseTo(hits / (hits + misses));
  });

  test('a read in the last 30 minutes refreshes the key in the background', async () => {
    const { redis, key, hit } = await setUp();
    await until('a read leaves an earlier expiry alone', async () => {
      await redis.client.expire(key, 3600);
      await hit();
      return (await redis.client.ttl(key)) <= 3600;
    });
    await redis.client.expire(key, 1700);
    await hit();
    await until('it is refreshed', async () => (await redis.client.ttl(key)) > DAY_SEC - 600);
  });

  test('a change shows in the next read, whether it came by the API or the CLI, and one made in SQL soon after', async () => {
    const { cloud, redis, databaseUrl, get, patch, cached, metric } = await setUp();
    const invalidations = await metric('invalidation_total');
    for (let ratio = 1; ratio <= 20; ratio++) {
      await Promise.all([get(), patch({ calibration: { ct_ratio: ratio, valid_from: '2020-01-01' } }), get()]);
      expect((await get()).calibration.ct_ratio).toBe(ratio);
    }
    expect(await metric('invalidation_total')).toBeGreaterThan(invalidations);
    await cloudJson({ DATABASE_URL: databaseUrl, REDIS_URL: redis.url }, 'device', 'set', 'm', '--imei', '0042');
    expect((await get()).identity.imei).toBe('0042');
    await cloud.db.query('update holdfast.ratios set ratio = 77');
    await until('the key is rewritten', async () => (await cached()).calibration.ct_ratio === 77);
  });

  test('a ratio set for the future reaches the key when it starts, as a change and not as drift', async () => {
    const { patch, cached, metric } = await setUp();
    const drifts = await metric('drift_detected_total');
    const valid_from = new Date(Date.now() + 2000).toISOString();
    const { body: before } = await patch({ calibration: { ct_ratio: 200, valid_from } });
    await until('the ratio shows', async () => (await cached()).calibration.ct_ratio === 200);
    const after = await cached();
    expect(after.updated_at >= valid_from).toBe(true);
    expect(after.cache_meta.version).toBeGreaterThan(before.calibration.ct_ratio === 40 ? before.cache_meta.version : 0);
    expect(await metric('drift_detected_total')).toBe(drifts);
  });

  test("a slow reader's write-back replaces neither a newer version nor a deletion", async () => {
    const server = await startRedis(testScope());
    const redis = connectRedis(server.url, silentLog);
    testScope().defer(() => redis.close());
    const seeing = async () => (await until('Redis answers', () => readKeys(redis, 'detail', ['m'])))[0];
    const writing = async (seen, body) =>
      (await until('Redis answers', () => replace(redis, 'detail', [{ seen, body, ttlMs: 600_000 }])))[0];
    const beforeDeletion = await seeing();
    await until('Redis answers', () => invalidate(redis, ['m']));
    expect([await writing(beforeDeletion, 'old'), await server.client.get('device:m:detail')]).toEqual([false, null]);
    const beforeRewrite = await seeing();
    await writing(await seeing(), 'new');
    expect([await writing(beforeRewrite, 'old'), await server.client.get('device:m:detail')]).toEqual([false, 'new']);
  });

  test('deactivating or removing a device deletes its key, and parks its records', async () => {
    const { cloud, patch, cached, send, get, hit } = await setUp();
    await patch({ status: 'inactive' });
    await until('the key is gone', async () => (await cached()) === null);
    expect(await send(2, T + 1)).toMatchObject({ through: 2, parked: { count: 1 } });
    expect((await get()).status).toBe('inactive');
    await patch({ status: 'active' });
    await hit();
    await until('there are latest values', () => cached('latest'));
    await cloud.api('devices/m', { method: 'DELETE' });
    expect((await cloud.api('devices/m')).status).toBe(404);
    await until('both keys are gone', async () => (await cached()) === null && (await cached('latest')) === null);
    expect(await send(3, T + 2)).toMatchObject({ through: 3, parked: { count: 1 } });
    expect(await cloud.db.query('select seq from readings')).toEqual([{ seq: 1 }]);
  });

  test('the periodic comparison counts and mends drift, and deletes keys left behind', async () => {
    const { cloud, redis, key, get, cached, metric } = await setUp({ driftCheckEveryMs: 100 });
    const good = await get();
    const plant = async (changes) => {
      const drifts = await metric('drift_detected_total');
      await until('the drift is counted', async () => {
        if ((await metric('drift_detected_total')) > drifts) return true;
        await redis.client.set(key, JSON.stringify({ ...good, ...changes }), 'EX', DAY_SEC);
      });
      await until('it is mended', async () => {
        const { calibration, buffer_policy, cache_meta } = await cached();
        return (
          calibration.ct_ratio === 40 &&
          buffer_policy.max_payload_bytes === 65_535 &&
          cache_meta.version === good.cache_meta.version
        );
      });
    };
    await plant({ calibration: { ct_ratio: 1, vt_ratio: 1 } });
    await plant({ buffer_policy: { ...good.buffer_policy, max_payload_bytes: 1 } });
    await plant({ cache_meta: { ...good.cache_meta, version: 999 } });
    expect(await metric('stale_after_update_total')).toBe(0);
    await plant({ cache_meta: { ...good.cache_meta, version: 0 } });
    expect(await metric('stale_after_update_total')).toBeGreaterThan(0);

    await cloud.api('devices/m', { method: 'DELETE' });
    await redis.client.mset(key, JSON.stringify(good), 'device:ghost:detail', '{}', 'device:a:b:detail', 'not ours');
    await until('they are deleted', async () => (await redis.client.exists(key, 'device:ghost:detail')) === 0);
    expect(await redis.client.get('device:a:b:detail')).toBe('not ours');
  });

  test.each([
    ['stopped', (redis) => redis.stop(), (redis) => redis.start()],
    ['hanging', (redis) => redis.hang(), (redis) => redis.resume()],
    [
      'refusing writes',
      (redis) => redis.client.config('SET', 'min-replicas-to-write', 1),
      (redis) => redis.client.config('SET', 'min-replicas-to-write', 0),
    ],
  ])('with Redis %s results are the same, and what it missed is made good when it returns', async (_, leave, come) => {
    const { redis, get, patch, send, cached, hit } = await setUp();
    await until('there are latest values', () => cached('latest'));
    await leave(redis);
    expect((await patch({ project_id: 'new' })).status).toBe(200);
    expect(await send(2, T + 1000, 2)).toMatchObject({ through: 2 });
    expect(await get()).toMatchObject({ project_id: 'new', last_data_at: new Date(T + 1000).toISOString() });
    await come(redis);
    expect((await get()).project_id).toBe('new');
    expect((await hit()).project_id).toBe('new');
    await until('the latest values follow', async () => (await cached('latest')).values.I.value === 80);
  });

  test('once Redis has hung, nobody waits for it at all', async () => {
    const server = await startRedis(testScope());
    const redis = connectRedis(server.url, silentLog);
    testScope().defer(() => redis.close());
    await until('it is up', () => redis.isUp());
    server.hang();
    expect(await redis.run((client) => client.get('k'))).toBeUndefined();
    let asked = false;
    await redis.run(async () => {
      asked = true;
    });
    expect([redis.isUp(), asked]).toEqual([false, false]);
  });

  test('latest values follow stream order, carry the mended ratio, and live for stream_buffer_ttl_sec', async () => {
    const { cloud, redis, send, patch, cached } = await setUp();
    await send(9, T + 9000, 9);
    await until('the live reading is there', async () => (await cached('latest')).seq === 9);
    await until('the detail follows', async () => (await cached()).last_data_at === new Date(T + 9000).toISOString());
    expect(await redis.client.ttl('device:m:latest')).toBeGreaterThan(2 * DAY_SEC - 600);
    await send(2, T + 2000, 2);
    await patch({ buffer_policy: { stream_buffer_ttl_sec: 3600 }, calibration: { ct_ratio: 100, valid_from: '2020-01-01' } });
    await until('the ratio shows', async () => (await cached('latest')).values.I.value === 900);
    expect(await redis.client.ttl('device:m:latest')).toBeLessThanOrEqual(3600);
    expect(await cached('latest')).toEqual(await latestValues(cloud.db, 'm'));
  });

  test('the alert rules name only metrics that exist', async () => {
    const { cloud } = await setUp();
    const exposed = await (await fetch(`${cloud.httpUrl}/metrics`)).text();
    const named = readFileSync('cloud/deploy/prometheus-alerts.yml', 'utf8').match(/\b(device_detail|holdfast)_\w+/g);
    expect(named.length).toBeGreaterThan(5);
    expect(named.filter((name) => !exposed.includes(`# TYPE ${name.replace(/_bucket$/, '')} `))).toEqual([]);
  });
});
