// Works off the deliveries table. Any number of replicas may: a delivery is leased, and no lock is held while it is sent.
import { Counter } from 'prom-client';
import { messageOf } from '../../shared/errors.ts';
import type { CloudContext } from '../module.ts';
import { type Rounds, startRounds } from '../rules/rounds.ts';
import { ATTEMPT_TIMEOUT_MS, attempt, type Envelope, mailServerOf } from './channels.ts';
import { compose, type DeliveryKind } from './compose.ts';

interface Leased extends Envelope {
  key: number;
  contactKey: number;
  contact: string;
  kind: DeliveryKind;
  gateway: string | null;
  transitionKeys: number[];
  attempts: number;
}

/** About a day of trying. */
export const MAX_ATTEMPTS = 35;
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 3_600_000;
const LEASE_MS = 6 * ATTEMPT_TIMEOUT_MS;
/** Each contact takes at most one, so a dead receiver holds up nobody else. */
const MAX_IN_FLIGHT = 500;
const FAILURES_KEPT = 10;
const SHORTEST_WAIT_MS = 50;
const IDLE_WAIT_MS = 600_000;
const KEEP_FINISHED = '90 days';

const LEASE_SQL = `
  with due as (
    select due.key from holdfast.contacts c, lateral (
      select key, next_attempt_at from holdfast.deliveries d where d.contact_key = c.key and status = 'pending' and next_attempt_at <= now()
      order by next_attempt_at, key limit 1 for update skip locked
    ) due
    where c.removed_at is null and c.key <> all($1::integer[]) order by due.next_attempt_at limit $2
  )
  update holdfast.deliveries d set attempts = attempts + 1, next_attempt_at = now() + interval '${LEASE_MS} milliseconds'
  from due, holdfast.contacts c where d.key = due.key and c.key = d.contact_key
  returning d.key, d.idempotency_key as "idempotencyKey", d.kind, d.attempts, to_jsonb(d.transition_keys) as "transitionKeys",
    (select id from holdfast.gateways g where g.key = d.gateway_key) as gateway,
    c.key as "contactKey", c.name as contact, c.channel, c.address, c.secret`;

const NEXT_DUE_SQL = `
  select extract(epoch from min(due.at) - clock_timestamp()) * 1000 as "waitMs" from holdfast.contacts c,
    lateral (select min(next_attempt_at) as at from holdfast.deliveries d where d.contact_key = c.key and status = 'pending') due
  where c.removed_at is null and c.key <> all($1::integer[])`;

const FAILED_SQL = `
  update holdfast.deliveries set status = $3, next_attempt_at = now() + $4::integer * interval '1 millisecond',
    failures = (jsonb_build_array(jsonb_build_object('time', now(), 'error', $5::text)) || failures) - ${FAILURES_KEPT}
  where key = $1 and attempts = $2 and status = 'pending'`;

export function startCourier({ db, log, metrics }: CloudContext): Rounds {
  const inFlight = new Map<number, Promise<void>>();
  const attempts = new Counter({
    name: 'holdfast_delivery_attempts_total',
    help: 'Attempts to deliver a message, by channel and outcome: sent, will_retry or given_up',
    labelNames: ['channel', 'outcome'],
    registers: [metrics],
  });

  async function deliver(leased: Leased): Promise<void> {
    const { key, channel, contact } = leased;
    const failure = await attempt(
      leased,
      await compose(db, leased.kind, leased.gateway, leased.transitionKeys),
      mailServerOf(process.env),
    );
    // Someone is waiting for the answer to a test.
    const last = leased.attempts >= MAX_ATTEMPTS || leased.kind === 'test';
    attempts.inc({ channel, outcome: failure === null ? 'sent' : last ? 'given_up' : 'will_retry' });
    if (failure === null) {
      await db.query("update holdfast.deliveries set status = 'sent', sent_at = now() where key = $1", [key]);
      // The receiver works, so what waited for it need not sit out a long backoff.
      await db.query(
        `update holdfast.deliveries set next_attempt_at = now()
         where contact_key = $1 and status = 'pending' and next_attempt_at > now() + interval '${LEASE_MS} milliseconds' and $2`,
        [leased.contactKey, leased.attempts > 1 || leased.kind === 'test'],
      );
      return;
    }
    log.warn(`A message to ${contact} ${last ? 'was given up' : 'will be tried again'}. ${failure}`);
    const retryMs = Math.min(FIRST_RETRY_MS * 2 ** (leased.attempts - 1), LONGEST_RETRY_MS);
    await db.query(FAILED_SQL, [key, leased.attempts, last ? 'failed' : 'pending', retryMs, failure]);
  }

  const rounds = startRounds('deliver messages', log, async () => {
    for (const leased of await db.query<Leased>(LEASE_SQL, [[...inFlight.keys()], MAX_IN_FLIGHT - inFlight.size])) {
      const delivering = deliver(leased)
        .catch((error: unknown) => log.warn(`A message to ${leased.contact} waits for its lease to end: ${messageOf(error)}`))
        .finally(() => {
          inFlight.delete(leased.contactKey);
          rounds.wake();
        });
      inFlight.set(leased.contactKey, delivering);
    }
    if (inFlight.size >= MAX_IN_FLIGHT) return IDLE_WAIT_MS;
    const [next] = await db.query<{ waitMs: number | null }>(NEXT_DUE_SQL, [[...inFlight.keys()]]);
    return Math.min(Math.max(next?.waitMs ?? IDLE_WAIT_MS, SHORTEST_WAIT_MS), IDLE_WAIT_MS);
  });
  const pruning = startRounds('remove old deliveries', log, async () => {
    await db.query(
      `delete from holdfast.deliveries where created_at < now() - interval '${KEEP_FINISHED}' and status <> 'pending'`,
    );
    return LONGEST_RETRY_MS;
  });
  pruning.wake();

  return {
    wake: rounds.wake,
    async stop() {
      await Promise.all([rounds.stop(), pruning.stop()]);
      // Cutting an attempt short could send its message twice.
      await Promise.all(inFlight.values());
    },
  };
}
