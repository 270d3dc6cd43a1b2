// The alarms that every gateway has without a rule: their settings, and how one is raised and ended.
import * as z from 'zod';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { ROLES } from '../../shared/rules/definition.ts';
import { durationBetween, formatDuration } from '../../shared/text/units.ts';
import { describeDifferences, recordChange } from '../platform/changes.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { addTransition, cloudJudged, type NewTransition, NO_DEVICE } from './transitions.ts';

export const DEFAULT_ALARM_NAMES = { silence: 'Gateway silent', loss: 'Records lost', rollout: 'Rollout halted' } as const;
export const defaultKindSchema = z.enum(['silence', 'loss', 'rollout'], 'must be silence, loss or rollout');
export const waitSchema = durationBetween(10_000, 30 * 86_400_000);
const gatewayIds = z.array(gatewayIdSchema).max(10_000);

export const defaultAlarmSchema = z.object({
  kind: defaultKindSchema,
  name: z.string(),
  enabled: z.boolean(),
  after_ms: z.number().describe('How long the silence, the loss or the halt must have stood'),
  notify: z.array(z.enum(ROLES)),
  except_gateways: z.array(z.string()).describe('It is off for these'),
});
export const defaultAlarmPatchSchema = z
  .strictObject({
    enabled: z.boolean(),
    after: waitSchema,
    notify: z.array(z.enum(ROLES)),
    turn_off_for: gatewayIds,
    turn_on_for: gatewayIds,
  })
  .partial();

export type DefaultAlarm = z.infer<typeof defaultAlarmSchema>;
export type DefaultKind = DefaultAlarm['kind'];
export type DefaultAlarmPatch = z.infer<typeof defaultAlarmPatchSchema>;

/** SQL: whether the alarm of this kind is on for the gateway `w`. */
export function isOnSql(kind: DefaultKind): string {
  return `((select enabled from holdfast.default_alarms where kind = '${kind}')
    and w.id not in (select unnest(except_gateways) from holdfast.default_alarms where kind = '${kind}'))`;
}

export async function listDefaultAlarms(sql: Sql): Promise<DefaultAlarm[]> {
  const rows = await sql.query<Omit<DefaultAlarm, 'name'>>(
    "select * from holdfast.default_alarms order by kind = 'rollout', kind desc",
  );
  return rows.map((row) => ({ ...row, name: DEFAULT_ALARM_NAMES[row.kind] }));
}

export async function findDefaultAlarm(sql: Sql, kind: DefaultKind): Promise<DefaultAlarm> {
  return (await listDefaultAlarms(sql)).find((alarm) => alarm.kind === kind) as DefaultAlarm;
}

function inWords({ enabled, after_ms, notify, except_gateways }: DefaultAlarm): Record<string, unknown> {
  return {
    enabled,
    after: formatDuration(after_ms),
    notify: notify.join(', ') || null,
    'off for': except_gateways.join(', ') || null,
  };
}

export function changeDefaultAlarm(
  db: Database,
  kind: DefaultKind,
  patch: DefaultAlarmPatch,
  actor: string,
): Promise<DefaultAlarm> {
  const { turn_off_for = [], turn_on_for = [] } = patch;
  return db.transaction(async (tx) => {
    for (const id of [...turn_off_for, ...turn_on_for]) await gatewayKeyOf(tx, id);
    await tx.query('select from holdfast.default_alarms where kind = $1 for update', [kind]);
    const before = await findDefaultAlarm(tx, kind);
    const after = {
      ...before,
      enabled: patch.enabled ?? before.enabled,
      after_ms: patch.after ?? before.after_ms,
      notify: ROLES.filter((role) => (patch.notify ?? before.notify).includes(role)),
      except_gateways: [...new Set([...before.except_gateways, ...turn_off_for])]
        .filter((id) => !turn_on_for.includes(id))
        .sort(),
    };
    await tx.query(
      'update holdfast.default_alarms set enabled = $2, after_ms = $3, notify = $4::text[], except_gateways = $5::text[] where kind = $1',
      [kind, after.enabled, after.after_ms, after.notify, after.except_gateways],
    );
    const detail = describeDifferences(inWords(before), inWords(after));
    if (detail) await recordChange(tx, actor, { kind: 'alarm', subject: after.name, action: 'changed', detail });
    return after;
  });
}

export interface GatewayEvent extends Pick<NewTransition, 'gatewayKey' | 'transition' | 'reason' | 'detail'> {
  /** Whether it goes to the inbox and the contacts. */
  isTold: boolean;
}

/** Returns the transition's key. */
export function addGatewayTransition(tx: Sql, { name, notify }: DefaultAlarm, event: GatewayEvent, now: Date): Promise<number> {
  const { gatewayKey, transition, reason, detail, isTold } = event;
  const group = { gatewayKey, deviceKey: NO_DEVICE, device: null, origin: 'cloud', name } as const;
  const action = isTold ? { inbox: true, template: null, notify, publishBit: null } : null;
  return addTransition(tx, { ...cloudJudged(group, transition, reason, now), detail, action });
}

/** The reset of one that can no longer be watched, or null. */
export function endOfWatch({
  isOn,
  isRevoked,
}: {
  isOn: boolean;
  isRevoked: boolean;
}): Pick<GatewayEvent, 'reason' | 'detail'> | null {
  if (isRevoked) return { reason: 'removed', detail: 'The gateway was revoked' };
  return isOn ? null : { reason: 'disabled', detail: 'This alarm was turned off' };
}
