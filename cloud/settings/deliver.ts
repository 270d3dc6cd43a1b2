// Sends a gateway its settings when they change, and again whenever its heartbeat shows that it lacks them.

import { DEFAULT_SETTINGS } from '../../shared/wire/settings.ts';
import type { CloudContext } from '../platform/feature.ts';
import type { IngestHooks } from '../platform/hooks.ts';
import { onNotice } from '../platform/notices.ts';
import { startQueueWorker } from '../platform/workers/queue.ts';
import { RECIPIENT_COLUMNS, type Recipient, settingsMessage } from './sections.ts';
import { SMALLEST_PAYLOAD_SQL, settingsContent, touchSettings } from './settings.ts';

const GATEWAYS_PER_STEP = 200;
/** False for a gateway that holds newer settings than a restored cloud does. */
const IS_BEHIND_SQL = 'revoked_at is null and settings_version > applied_settings_version';

export function startSettingsDelivery({ db, workers, gateways }: CloudContext): IngestHooks {
  /** The version was read first: content newer than its version is sent again, whereas older content would stay. */
  async function send(due: (Recipient & { id: string; key: number })[]): Promise<void> {
    for (const gateway of due) gateways.send(gateway.id, settingsMessage(await settingsContent(db, gateway.key), gateway));
  }

  async function sendWhereBehind(ids: string[]): Promise<void> {
    await send(
      await db.query(
        `select id, key, ${RECIPIENT_COLUMNS} from holdfast.gateways
         where id = any($1::text[]) and ${IS_BEHIND_SQL}`,
        [ids],
      ),
    );
  }

  /** Behind a shared broker every replica reaches every gateway, and the site should pay for one copy only. */
  async function sendIfFirst(ids: string[]): Promise<void> {
    await send(
      await db.query(
        `update holdfast.gateways set announced_settings_version = settings_version
         where key in (
           select key from holdfast.gateways where id = any($1::text[]) and announced_settings_version < settings_version and ${IS_BEHIND_SQL}
           order by key for no key update)
         returning id, key, ${RECIPIENT_COLUMNS}`,
        [ids],
      ),
    );
  }

  async function afterHeartbeats(ids: string[]): Promise<void> {
    // A device that has registered itself since brings the default limit, which may now be the smallest.
    const outgrown = await db.query<{ key: number }>(
      `select key from holdfast.gateways g
       where id = any($1::text[]) and case when max_payload_bytes > $2 then max_payload_bytes > ${SMALLEST_PAYLOAD_SQL} end`,
      [ids, DEFAULT_SETTINGS.uplink.maxPayloadBytes],
    );
    for (const { key } of outgrown) await touchSettings(db, [key]);
    await sendWhereBehind(ids);
  }

  const common = { what: 'send settings', workers, idsPerStep: GATEWAYS_PER_STEP };
  const changed = startQueueWorker({ ...common, work: gateways.isShared ? sendIfFirst : sendWhereBehind });
  const heard = startQueueWorker({ ...common, work: afterHeartbeats });
  // A notice that was missed is made good by the next heartbeat.
  onNotice(db, 'settingsChanged', (gateway) => {
    if (gateway !== null && gateways.reaches(gateway)) changed.add(gateway);
  });
  return { onHeartbeat: (gateway) => heard.add(gateway) };
}
