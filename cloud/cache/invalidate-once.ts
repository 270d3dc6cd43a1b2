import { setTimeout as sleep } from 'node:timers/promises';
import { silentLog } from '../../shared/log.ts';
import { connectRedis, REDIS_TIMEOUT_MS } from '../platform/redis.ts';
import { invalidate } from './keys.ts';

/** For a command that changed a device. If Redis is away, `serve` makes it good later. */
export async function invalidateOnce(url: string, id: string): Promise<void> {
  const redis = connectRedis(url, silentLog);
  const done = new Promise((resolve) => redis.onBack(() => resolve(invalidate(redis, [id]))));
  await Promise.race([done, sleep(REDIS_TIMEOUT_MS, undefined, { ref: false })]);
  redis.close();
}
