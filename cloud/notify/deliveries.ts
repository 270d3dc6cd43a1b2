// What became of each message.
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import type { Sql } from '../platform/db/database.ts';
import { NotFound } from '../platform/errors.ts';
import { announce } from '../platform/notices.ts';
import { type Page, type Paged, pageOf, whereOf } from '../platform/paging.ts';
import { channelSchema, contactKeyOf } from './contacts.ts';

const KEEP_FINISHED = '90 days';
const REMOVED_PER_STEP = 10_000;

export const deliverySchema = z.object({
  id: z.number(),
  idempotency_key: z.string(),
  contact: z.string(),
  channel: channelSchema,
  kind: z.enum(['alarm', 'summary', 'test']),
  gateway_id: z.string().nullable(),
  alarm_id: z.number().nullable(),
  alarm_name: z.string().nullable(),
  device_id: z.string().nullable(),
  status: z.enum(['pending', 'sent', 'failed', 'held']).describe("`failed`: given up. `held`: by the device's publish field"),
  attempts: z.number(),
  failures: z.array(z.object({ time: z.date(), error: z.string() })).describe('The latest, newest first'),
  created_at: z.date(),
  next_attempt_at: z.date().nullable(),
  sent_at: z.date().nullable(),
});

export type Delivery = z.infer<typeof deliverySchema>;

export interface DeliveryFilter extends Page {
  id?: number;
  status?: Delivery['status'];
  /** Not sent, after at least one attempt that failed. */
  failing?: boolean;
  contact?: string;
  alarm?: number;
}

export async function listDeliveries(sql: Sql, filter: DeliveryFilter): Promise<Paged<Delivery>> {
  const { where, values } = whereOf([
    ['v.key = ?', filter.id],
    ['v.status = ?', filter.status],
    ["(v.status in ('pending', 'failed') and v.failures <> '[]') = ?", filter.failing],
    ['c.name = ?', filter.contact],
    ['v.transition_keys @> array[?::bigint]', filter.alarm],
    ['v.key < ?', filter.cursor],
  ]);
  const rows = await sql.query<Delivery>(
    `select v.key as id, v.idempotency_key, c.name as contact, c.channel, v.kind, g.id as gateway_id,
       t.key as alarm_id, t.name as alarm_name, d.id as device_id, v.status, v.attempts, v.failures, v.created_at,
       case when v.status = 'pending' then v.next_attempt_at end as next_attempt_at, v.sent_at
     from holdfast.deliveries v
     join holdfast.contacts c on c.key = v.contact_key
     left join holdfast.gateways g on g.key = v.gateway_key
     left join holdfast.transitions t on v.kind = 'alarm' and t.key = v.transition_keys[1]
     left join holdfast.devices d on d.key = t.device_key
     where ${where} order by v.key desc limit $${values.length + 1}`,
    [...values, filter.limit + 1],
  );
  const withDates = rows.map((row) => ({
    ...row,
    failures: row.failures.map(({ time, error }) => ({ time: new Date(time), error })),
  }));
  return pageOf(withDates, filter, ({ id }) => id);
}

export async function findDelivery(sql: Sql, id: number): Promise<Delivery> {
  const [delivery] = (await listDeliveries(sql, { id, limit: 1 })).items;
  if (!delivery) throw new NotFound(`There is no delivery ${id}. To see them: holdfast-cloud delivery list`);
  return delivery;
}

/** Tries one that was given up again, under the same idempotency key. */
export async function retryDelivery(sql: Sql, id: number, now: Date): Promise<Delivery> {
  const retried = await sql.query(
    `update holdfast.deliveries v set status = 'pending', attempts = 0, next_attempt_at = $2 from holdfast.contacts c
     where v.key = $1 and v.status = 'failed' and c.key = v.contact_key and c.removed_at is null returning v.key`,
    [id, now],
  );
  const delivery = await findDelivery(sql, id);
  if (retried.length === 0) {
    const why = delivery.status === 'failed' ? 'its contact was removed' : `it is ${delivery.status}, not failed`;
    throw new UsageError(`Delivery ${id} cannot be tried again: ${why}.`);
  }
  await announce(sql, 'deliveryQueued');
  return delivery;
}

export async function queueTestMessage(sql: Sql, contact: string, now: Date): Promise<Delivery> {
  const [queued] = await sql.query<{ key: number }>(
    "insert into holdfast.deliveries (contact_key, kind, transition_keys, created_at, next_attempt_at) values ($1, 'test', '{}', $2, $2) returning key",
    [await contactKeyOf(sql, contact), now],
  );
  await announce(sql, 'deliveryQueued');
  return findDelivery(sql, queued?.key ?? 0);
}

/** Returns whether more may be waiting. */
export async function removeOldDeliveries(sql: Sql, earliest: Date): Promise<boolean> {
  const removed = await sql.query(
    `delete from holdfast.deliveries where key = any(array(
       select key from holdfast.deliveries where created_at < $1::timestamptz - interval '${KEEP_FINISHED}' and status <> 'pending'
       limit ${REMOVED_PER_STEP})) returning key`,
    [earliest],
  );
  return removed.length === REMOVED_PER_STEP;
}
