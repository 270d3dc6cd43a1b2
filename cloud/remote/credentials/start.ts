import * as z from 'zod';
import { CA_TOPIC, TOKEN_TOPIC, tokenOfferSchema } from '../../../shared/wire/credentials.ts';
import type { CloudContext } from '../../platform/feature.ts';
import type { Calls } from '../calls.ts';
import { IS_BEHIND_SQL } from './ca-status.ts';
import { takeOffer } from './renewal.ts';
import { addCaRoutes, addTokenRoutes } from './routes.ts';

export function startCredentials(context: CloudContext, calls: Calls): void {
  const { db } = context;
  addTokenRoutes(context);
  addCaRoutes(context);

  calls.nudgeWhile(TOKEN_TOPIC, 'g.renewal_asked_at is not null');
  calls.answer(TOKEN_TOPIC, tokenOfferSchema, async ({ key }, offer, sealed) => ({
    body: await db.transaction((tx) => takeOffer(tx, key, offer, sealed)),
  }));

  // Also one that still tries for something that is no longer wanted, so that it stops.
  calls.nudgeWhile(
    CA_TOPIC,
    `(select case when ${IS_BEHIND_SQL} then c.wanted_ids end from holdfast.ca_change c)
       is distinct from g.remote_state #> '{${CA_TOPIC},heard}'`,
  );
  calls.answer(CA_TOPIC, z.object({}), async ({ key }) => {
    const [wanted] = await db.query<{ ca: string }>(
      `select c.wanted_ca as ca from holdfast.ca_change c, holdfast.gateways g where g.key = $1 and ${IS_BEHIND_SQL}`,
      [key],
    );
    return { body: wanted?.ca ?? null };
  });
}
