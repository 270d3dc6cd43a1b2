import * as z from 'zod';
import { deviceIdSchema } from '../../../shared/ids.ts';
import { DEFAULT_LIVE_MS, LIVE_TOPIC, MAX_LIVE_MS, MIN_LIVE_MS } from '../../../shared/wire/cadence.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { routesTagged } from '../../platform/http/routes.ts';
import type { Calls } from '../calls.ts';
import { isLiveSql, liveOf, liveSchema, setLive } from './live.ts';

const route = routesTagged('devices');
const schemas = { params: z.object({ id: deviceIdSchema }), response: { 200: liveSchema } };
const body = z.strictObject({ for_ms: z.int().min(MIN_LIVE_MS).max(MAX_LIVE_MS).default(DEFAULT_LIVE_MS) });

export function startLive({ api, db, clock }: CloudContext, calls: Calls): void {
  // A new connection is told again. One that is told of a request that is over goes back to its cadence.
  calls.nudgeWhile(
    LIVE_TOPIC,
    `g.live_until is not null and (g.live_told_to is null or g.live_told_to <> g.connection and ${isLiveSql('holdfast.now()')})`,
  );
  calls.answer(LIVE_TOPIC, z.unknown(), async ({ key }) => {
    const now = clock.now();
    const [row] = await db.query<{ until: Date | null }>(
      `update holdfast.gateways g set live_told_to = connection where key = $1
       returning case when ${isLiveSql('$2::timestamptz')} then live_until end as until`,
      [key, now],
    );
    return { body: { forMs: Math.min(MAX_LIVE_MS, Number(row?.until ?? now) - now.getTime()) } };
  });

  api.get(
    '/devices/:id/live',
    route('viewer', 'Whether its gateway holds readings, or sends them at once', schemas),
    ({ params }) => liveOf(db, params.id, clock.now()),
  );
  api.put(
    '/devices/:id/live',
    route('operator', 'Have its gateway send readings at once for a while, whatever its send_every and record_every', {
      ...schemas,
      body,
    }),
    ({ params, body, caller }) => setLive(db, params.id, body.for_ms, clock.now(), caller.name),
  );
  api.delete('/devices/:id/live', route('operator', 'End live data before its time', schemas), ({ params, caller }) =>
    setLive(db, params.id, 0, clock.now(), caller.name),
  );
}
