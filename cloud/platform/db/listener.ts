import type pg from 'pg';
import type { Database } from './database.ts';
import type { Pool } from './pool.ts';

type OnNotice = (payload: string | null) => void;

const RELISTEN_AFTER_MS = 1000;
const CHECK_EVERY_MS = 15_000;

/** All channels share one connection: a stock PgBouncer has only 20 sessions to give. */
export function startListener(pool: Pool): Pick<Database, 'listen' | 'close'> {
  const subscriptions: { channel: string; onNotice: OnNotice }[] = [];
  let client: pg.PoolClient | null = null;
  /** How many of the subscriptions `client` listens for. */
  let listening = 0;
  let turn = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;
  let isClosed = false;

  function hangUp(): void {
    client?.release(true);
    client = null;
    listening = 0;
  }

  function checkAfter(ms: number): void {
    clearTimeout(timer);
    if (!isClosed) timer = setTimeout(check, ms);
  }

  async function connect(): Promise<pg.PoolClient> {
    const made = await pool.connect();
    return made.on('error', check).on('notification', ({ channel, payload }) => {
      for (const subscription of subscriptions) if (subscription.channel === channel) subscription.onNotice(payload ?? '');
    });
  }

  async function listenToAll(): Promise<void> {
    if (isClosed) return;
    client ??= await connect();
    if (isClosed) return hangUp();
    const added = subscriptions.slice(listening);
    await client.query(added.map(({ channel }) => `listen ${client?.escapeIdentifier(channel)}`).join(';') || 'select');
    listening += added.length;
    if (!isClosed) for (const { onNotice } of added) onNotice(null);
    checkAfter(CHECK_EVERY_MS);
  }

  function check(): void {
    turn = turn.then(listenToAll).catch(() => {
      hangUp();
      checkAfter(RELISTEN_AFTER_MS);
    });
  }

  return {
    listen(channel, onNotice) {
      subscriptions.push({ channel, onNotice });
      check();
    },
    async close() {
      isClosed = true;
      clearTimeout(timer);
      hangUp();
      await pool.end();
    },
  };
}
