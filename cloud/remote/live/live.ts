// Live data: for a few minutes, a gateway sends each poll at once, whatever its `send_every` and `record_every`.
import * as z from 'zod';
import { isOutOfRoom } from '../../../shared/budget/warning.ts';
import { formatDuration } from '../../../shared/text/units.ts';
import { MAX_LIVE_MS } from '../../../shared/wire/cadence.ts';
import { currentUse, type DataUse } from '../../../shared/wire/data-use.ts';
import { recordingOf } from '../../history/queries/recording.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Database, Sql } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { LINK_STATES, linkStateOf, type Presence, presenceSql } from '../../platform/link-state.ts';
import { deviceKeyOf } from '../../platform/lookup.ts';
import { wakeGateways } from '../calls.ts';

export const liveSchema = z.object({
  gateway_id: z.string().describe('All of its devices go live together'),
  link: z.enum(LINK_STATES),
  held_for_ms: z.number().describe('How long the gateway usually holds readings: its `send_every`, or what its budget allows'),
  record_every_ms: z.number().nullable().describe("The device's `record_every`. Null if each poll is recorded"),
  state: z
    .enum(['off', 'asked', 'live', 'no_room'])
    .describe('asked: the gateway has yet to confirm it. no_room: its data budget holds readings back, whatever is asked'),
  until: z.date().nullable(),
});
export type Live = z.infer<typeof liveSchema>;

/** SQL: whether live data is wanted of gateway `g` at the time `now`. A time too far ahead came from a wrong clock. */
export const isLiveSql = (now: string): string =>
  `g.live_until between ${now} + interval '1 second' and ${now} + interval '${MAX_LIVE_MS + 60_000} milliseconds'`;

export async function liveOf(sql: Sql, device: string, now: Date): Promise<Live> {
  const rows = await sql.query<Presence & { id: string; until: Date | null; isTold: boolean | null; use: DataUse | null }>(
    `select g.id, presence.*, $2::timestamptz as now, g.live_told_to = g.connection as "isTold", g.health -> 'data' as use,
       case when ${isLiveSql('$2::timestamptz')} then g.live_until end as until
     from holdfast.devices d join holdfast.gateways g on g.key = d.gateway_key cross join lateral ${presenceSql('g')} presence
     where d.key = $1`,
    [await deviceKeyOf(sql, device), now],
  );
  const row = rows[0] as (typeof rows)[number];
  const link = linkStateOf(row);
  const use = link === 'online' ? currentUse(row.use ?? undefined, now) : null;
  const asked = !row.until ? 'off' : row.isTold && link === 'online' ? 'live' : 'asked';
  const state = use && isOutOfRoom(use) ? 'no_room' : asked;
  const { poll_every_ms = 0, record_every_ms: everyMs = 0 } = (await recordingOf(sql, device)) ?? {};
  const record_every_ms = everyMs > poll_every_ms ? everyMs : null;
  return { gateway_id: row.id, link, held_for_ms: row.held_for_ms, record_every_ms, state, until: row.until };
}

/** Replaces any earlier request, so 0 ends it. */
export function setLive(db: Database, device: string, forMs: number, now: Date, actor: string): Promise<Live> {
  return db.transaction(async (tx) => {
    const { gateway_id, link, held_for_ms, record_every_ms, state } = await liveOf(tx, device, now);
    if (forMs > 0 && link !== 'online') throw new Conflict(`${gateway_id} is not online, so it cannot send live data.`);
    if (forMs > 0 && state === 'no_room') throw new Conflict(`The data budget of ${gateway_id} has no room for live data.`);
    if (forMs > 0 && held_for_ms === 0 && !record_every_ms)
      throw new Conflict(`${gateway_id} sends its readings at once already.`);
    await tx.query('update holdfast.gateways set live_until = $2, live_told_to = null where id = $1', [
      gateway_id,
      new Date(now.getTime() + forMs),
    ]);
    const change =
      forMs > 0 ? { action: 'asked for live data', detail: `for ${formatDuration(forMs)}` } : { action: 'ended live data' };
    await recordChange(tx, actor, { kind: 'device', subject: device, ...change });
    await wakeGateways(tx, [gateway_id]);
    return liveOf(tx, device, now);
  });
}
