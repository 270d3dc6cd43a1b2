// Renewing a token. The gateway makes the new one, and both hold until it is first used (cloud/access/token-use.ts).
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import type { tokenAnswerSchema, tokenOfferSchema } from '../../../shared/wire/credentials.ts';
import { unsealHash } from '../../../shared/wire/proof.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { tagsSchema } from '../../platform/tags.ts';
import { wakeGateways } from '../calls.ts';
import { chooseTargets } from '../rollouts/plan.ts';
import { requirePermission } from '../state.ts';
import { listTokens, type TokenStatus, tokenStatus } from './token-status.ts';
import { mayReadmit } from './words.ts';

export const renewalRequestSchema = z.strictObject({
  gateways: z.array(gatewayIdSchema).max(10_000).default([]),
  tags: tagsSchema.default([]).describe('And those that have any of these'),
  all: z.boolean().default(false).describe('Every gateway that is not revoked'),
});

async function ask(tx: Transaction, ids: string[], actor: string): Promise<void> {
  // In order, so that two requests cannot deadlock.
  const asked = await tx.query<{ id: string }>(
    `update holdfast.gateways set renewal_asked_at = coalesce(renewal_asked_at, holdfast.now()), renewal_failure = null
     where key in (select key from holdfast.gateways where id = any($1::text[]) and revoked_at is null order by key for no key update)
     returning id`,
    [ids],
  );
  for (const { id } of asked) await recordChange(tx, actor, { kind: 'gateway', subject: id, action: 'asked to renew its token' });
  await wakeGateways(tx, ids);
}

export async function renewGateway(tx: Transaction, id: string, actor: string): Promise<TokenStatus> {
  await requirePermission(tx, id, 'configure');
  await ask(tx, [id], actor);
  return tokenStatus(tx, id);
}

/** Those that cannot renew are not asked, and come back with `cannot_renew`. */
export async function renewGateways(
  tx: Transaction,
  { gateways, tags, all }: z.infer<typeof renewalRequestSchema>,
  actor: string,
): Promise<TokenStatus[]> {
  const others = all ? await tx.query<{ id: string }>('select id from holdfast.gateways where revoked_at is null') : [];
  if (all && others.length + gateways.length + tags.length === 0) return [];
  const targets = await chooseTargets(tx, 'configure', { tags, gateways: [...gateways, ...others.map(({ id }) => id)] });
  const able = targets.filter(({ state }) => state === 'waiting').map(({ gateway }) => gateway);
  await ask(tx, able, actor);
  return listTokens(tx, { ids: targets.map(({ gateway }) => gateway) });
}

const MISMATCH = 'its token is not the one that the cloud issued. Rotate it, and enrol the gateway again';

/** The row is locked, so a rotation either comes first, and the seal no longer opens, or comes after and cancels this. */
export async function takeOffer(
  tx: Transaction,
  key: number,
  { failure }: z.infer<typeof tokenOfferSchema>,
  sealed: Buffer,
): Promise<z.infer<typeof tokenAnswerSchema>> {
  const [asked] = await tx.query<{ hash: Buffer; isUsed: boolean }>(
    `select token_hash as hash, token_used_at is not null as "isUsed" from holdfast.gateways
     where key = $1 and renewal_asked_at is not null and revoked_at is null for no key update`,
    [key],
  );
  if (!asked) return 'unwanted';
  const next = failure === undefined ? unsealHash(asked.hash, sealed) : null;
  if (!next) {
    if (failure === undefined && asked.isUsed) throw new UsageError('its token has been replaced meanwhile');
    await tx.query(
      'update holdfast.gateways set renewal_asked_at = null, next_token_hash = null, renewal_failure = $2 where key = $1',
      [key, failure ?? MISMATCH],
    );
    return 'unwanted';
  }
  const taken = await tx.query(
    `update holdfast.gateways set next_token_hash = $2
     where key = $1 and token_hash <> $2 and not exists (select from holdfast.retired_tokens where gateway_key = $1 and hash = $2)
     returning true`,
    [key, next],
  );
  return taken.length > 0 ? 'taken' : 'spent';
}

/** Accepts what a refused gateway offers: a token from before a renewal, which it then renews, or frames with no signature. */
export async function readmitGateway(tx: Transaction, id: string, actor: string): Promise<TokenStatus> {
  const key = await gatewayKeyOf(tx, id);
  await tx.query('select from holdfast.gateways where key = $1 for no key update', [key]);
  const status = await tokenStatus(tx, id);
  if (status.link !== 'token_refused') throw new Conflict(`Gateway ${id} is not being refused: its link is ${status.link}.`);
  if (!mayReadmit(status))
    throw new Conflict(`Gateway ${id} offers a token that was rotated or is unknown. Rotate it, and enrol the gateway again.`);
  const isUnproved = status.refusal?.reason === 'unproved';
  if (isUnproved) {
    await tx.query(
      'update holdfast.gateways set proves_token = false, token_refused_at = null, token_refusal = null where key = $1',
      [key],
    );
  } else {
    const [earlier] = await tx.query<{ hash: Buffer; issued_at: Date | null }>(
      `delete from holdfast.retired_tokens where gateway_key = $1 and hash = (
         select hash from holdfast.retired_tokens where gateway_key = $1 and reason = 'renewed' and refused_at is not null
         order by refused_at desc limit 1
       ) returning hash, issued_at`,
      [key],
    );
    if (!earlier) throw new Conflict(`Gateway ${id} was revoked since it had that token. Rotate it, and enrol it again.`);
    // Two statements, since a change of the token resets both times.
    await tx.query('update holdfast.gateways set token_hash = $2 where key = $1', [key, earlier.hash]);
    await tx.query('update holdfast.gateways set token_issued_at = $2, renewal_asked_at = holdfast.now() where key = $1', [
      key,
      earlier.issued_at,
    ]);
  }
  const detail = isUnproved ? 'with frames that are not signed' : 'with a token from before a renewal';
  await recordChange(tx, actor, { kind: 'gateway', subject: id, action: 'readmitted', detail });
  return tokenStatus(tx, id);
}
