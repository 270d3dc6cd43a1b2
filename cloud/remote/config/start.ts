import * as z from 'zod';
import { CONFIG_TOPIC, getSchema, putSchema, syncSchema } from '../../../shared/wire/config.ts';
import type { CloudContext } from '../../platform/feature.ts';
import type { Calls } from '../calls.ts';
import { receiveReport } from './reports.ts';
import { addConfigRoutes } from './routes.ts';
import { chunkOf, receiveChunk } from './transfer.ts';
import { IS_PENDING } from './versions.ts';

export function startConfig(context: CloudContext, calls: Calls): void {
  const { db } = context;
  addConfigRoutes(context);
  calls.answer('config.sync', syncSchema, async (caller, report) => ({
    body: await db.transaction((tx) => receiveReport(tx, caller, report)),
  }));
  calls.answer('config.put', putSchema, async ({ key }, chunk, data) => {
    await db.transaction((tx) => receiveChunk(tx, key, chunk, data));
    return undefined;
  });
  calls.answer('config.get', getSchema, async ({ key }, chunk) => ({
    data: await db.transaction((tx) => chunkOf(tx, key, chunk)),
  }));
  // The reply is all that a gateway wants: it shows that the version on trial has not cut it off.
  calls.answer('config.tried', z.unknown(), async () => undefined);
  calls.nudgeWhile(
    CONFIG_TOPIC,
    `g.remote_state ? '${CONFIG_TOPIC}' and (
       g.remote_state ->> '${CONFIG_TOPIC}' is distinct from (select digest from holdfast.config_sites where gateway_key = g.key)
       or exists (select from holdfast.config_versions where gateway_key = g.key and ${IS_PENDING}))`,
  );
}
