// How a commit wakes the workers of every replica. PostgreSQL sends a notice only if its transaction commits.
import type { Database, Sql } from './db/database.ts';

/** A payload is the prefix and then the subject. Triggers and replicas of other versions send these too, so they stay as they are. */
const NOTICES = {
  /** Its subject is the device's id. */
  deviceChanged: { channel: 'holdfast_device', prefix: '' },
  /** The subject of these four is the gateway's id. */
  tokenChanged: { channel: 'holdfast_gateway_token', prefix: '' },
  settingsChanged: { channel: 'holdfast_settings', prefix: '' },
  remoteChanged: { channel: 'holdfast_remote', prefix: '' },
  commandQueued: { channel: 'holdfast_rules', prefix: 'command ' },
  /** Rule groups or their states changed: of the device with this id, of the gateway with this key, or anywhere. */
  deviceGroupsChanged: { channel: 'holdfast_rules', prefix: 'device ' },
  gatewayGroupsChanged: { channel: 'holdfast_rules', prefix: 'gateway ' },
  fleetGroupsChanged: { channel: 'holdfast_rules', prefix: 'fleet' },
  /** These have no subject. */
  caSwitched: { channel: 'holdfast_ca', prefix: '' },
  alarmStored: { channel: 'holdfast_alarms', prefix: 'stored' },
  lossSeen: { channel: 'holdfast_alarms', prefix: 'seen' },
  deliveryQueued: { channel: 'holdfast_rules', prefix: 'delivery' },
  summaryQueued: { channel: 'holdfast_rules', prefix: 'summary' },
} as const;

export type Notice = keyof typeof NOTICES;

/** SQL: sends the notice from within a statement. `subject` is an expression. */
export function noticeSql(notice: Notice, subject = "''"): string {
  return `pg_notify('${NOTICES[notice].channel}', '${NOTICES[notice].prefix}' || ${subject})`;
}

export async function announce(sql: Sql, notice: Notice, subjects: (string | number)[] = ['']): Promise<void> {
  await sql.query(`select ${noticeSql(notice, 'subject')} from unnest($1::text[]) as subject`, [subjects.map(String)]);
}

/** Calls back with each subject, and with null whenever listening starts, since notices may have been missed until then. */
export function onNotice(db: Database, notice: Notice, listener: (subject: string | null) => void): void {
  const { channel, prefix } = NOTICES[notice];
  db.listen(channel, (payload) => {
    if (payload === null || payload.startsWith(prefix)) listener(payload?.slice(prefix.length) ?? null);
  });
}
