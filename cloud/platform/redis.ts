// Redis as something that may be absent at any moment: it costs speed, and nothing else.

import { Redis } from 'ioredis';
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { withDeadline } from './deadline.ts';

export interface GuardedRedis {
  /**
   * Never rejects. Gives undefined when Redis is away, refuses, or takes over `REDIS_TIMEOUT_MS`; `onBack` follows
   * when it works again. Put only Redis commands in `work`: the time limit covers all of it.
   */
  run<T>(work: (client: Redis) => Promise<T>): Promise<T | undefined>;
  /** Called whenever Redis starts to take writes, the first time included. Any write before that may be missing. */
  onBack(listener: () => void): void;
  isUp(): boolean;
  close(): void;
}

export const REDIS_TIMEOUT_MS = 200;
const PROBE_EVERY_MS = 500;
const SILENCE_BEFORE_RECONNECT_MS = 3000;
const PROBE_KEY = 'holdfast:probe';

export function connectRedis(url: string, log: Log): GuardedRedis {
  const client = new Redis(url, {
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: SILENCE_BEFORE_RECONNECT_MS,
    socketTimeout: SILENCE_BEFORE_RECONNECT_MS,
    disconnectTimeout: 0,
    retryStrategy: () => PROBE_EVERY_MS,
  });
  const listeners: (() => void)[] = [];
  let state: 'starting' | 'up' | 'away' | 'closed' = 'starting';

  function onFailure(error: unknown): void {
    if (state === 'away' || state === 'closed') return;
    state = 'away';
    log.warn(`Going on without Redis: ${messageOf(error)}`);
  }

  // A write, since a Redis that is full or read-only still answers PING.
  function probe(): void {
    if (state === 'up' || client.status !== 'ready') return;
    withDeadline(REDIS_TIMEOUT_MS, client.set(PROBE_KEY, '', 'PX', 1)).then(() => {
      if (state === 'up' || state === 'closed') return;
      if (state === 'away') log.info('Redis is back');
      state = 'up';
      for (const listener of listeners) listener();
    }, onFailure);
  }

  client.on('ready', probe).on('error', onFailure);
  client.on('close', () => onFailure('the connection closed'));
  const probing = setInterval(probe, PROBE_EVERY_MS);

  return {
    async run(work) {
      if (state !== 'up') return undefined;
      try {
        return await withDeadline(REDIS_TIMEOUT_MS, work(client));
      } catch (error) {
        // One key of another type says nothing about the server.
        if (!messageOf(error).includes('WRONGTYPE')) onFailure(error);
        return undefined;
      }
    },
    onBack(listener) {
      listeners.push(listener);
      if (state === 'up') listener();
    },
    isUp: () => state === 'up',
    close() {
      state = 'closed';
      clearInterval(probing);
      client.disconnect();
    },
  };
}
