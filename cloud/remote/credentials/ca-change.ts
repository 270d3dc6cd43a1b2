// The steps by which the CA is replaced: gateways trust both, the cloud switches, and gateways drop the old one.
import { X509Certificate } from 'node:crypto';
import { messageOf, UsageError } from '../../../shared/errors.ts';
import {
  certificateIds,
  certificatesIn,
  joinCertificates,
  MAX_CA_CHARACTERS,
  MAX_TRUSTED_CERTIFICATES,
} from '../../../shared/wire/credentials.ts';
import { recordChange } from '../../platform/changes.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { Conflict, withCliHint } from '../../platform/errors.ts';
import { announce } from '../../platform/notices.ts';
import { wakeGateways } from '../calls.ts';
import {
  type CaChange,
  type CaStatus,
  caStatus,
  describeCertificates,
  isOpen,
  lastChange,
  nameSome,
  servedCa,
} from './ca-status.ts';
import { caInUse } from './words.ts';

function conflict(message: string): Conflict {
  return withCliHint(new Conflict(message), 'To see where it stands: holdfast-cloud ca status');
}

async function lockChange(tx: Transaction): Promise<CaChange | undefined> {
  await tx.script('lock table holdfast.ca_change in exclusive mode');
  return lastChange(tx);
}

async function takeStep(tx: Transaction, change: CaChange, actor: string, action: string, detail = ''): Promise<CaStatus> {
  const { step, old_ca, new_ca, spare_key, is_own, prepared_at } = change;
  const wanted = joinCertificates(step === 'finished' ? '' : old_ca, step === 'cancelled' ? '' : new_ca);
  await tx.query('delete from holdfast.ca_change');
  await tx.query(
    `insert into holdfast.ca_change (step, old_ca, new_ca, spare_key, is_own, prepared_at, wanted_ca, wanted_ids)
     values ($1, $2, $3, $4, $5, $6, $7, $8::text::jsonb)`,
    [
      step,
      old_ca,
      new_ca,
      isOpen(change) ? spare_key : null,
      is_own,
      prepared_at,
      wanted,
      JSON.stringify(certificateIds(wanted)),
    ],
  );
  const subject = describeCertificates(new_ca)[0]?.subject.slice(0, 200) || 'the new CA';
  await recordChange(tx, actor, { kind: 'ca', subject, action, detail });
  const gateways = await tx.query<{ id: string }>('select id from holdfast.gateways where disconnected_at is null');
  await wakeGateways(
    tx,
    gateways.map(({ id }) => id),
  );
  return caStatus(tx);
}

/** Only its certificates: a private key in the same text must not travel to gateways. */
function checkedCa(pem: string, present: string, now: Date): string {
  const certificates = certificatesIn(pem);
  if (certificates.length === 0) throw new UsageError('The new CA holds no certificate in PEM form.');
  const both = joinCertificates(present, pem);
  if (both === joinCertificates(present)) throw new UsageError('Gateways are given that CA already.');
  if (certificatesIn(both).length > MAX_TRUSTED_CERTIFICATES || both.length > MAX_CA_CHARACTERS)
    throw new UsageError(
      `The old and the new CA may have ${MAX_TRUSTED_CERTIFICATES} certificates together. Give only the root.`,
    );
  const parsed = certificates.map((text) => {
    try {
      return new X509Certificate(text);
    } catch (error) {
      throw new UsageError(`A certificate of the new CA cannot be read: ${messageOf(error)}`);
    }
  });
  // A gateway trusts a chain only if it ends in a root that it has.
  const roots = parsed.filter(({ issuer, subject }) => issuer === subject);
  if (roots.length === 0) throw new UsageError("The new CA has no root certificate. Give the CA's own, not a server's.");
  if (roots.every(({ validTo }) => new Date(validTo) < now)) throw new UsageError('The new CA has expired.');
  return certificates.join('');
}

/** Without `pem`, the cloud makes the new CA. */
export async function prepareCa(tx: Transaction, pem: string | undefined, actor: string): Promise<CaStatus> {
  if (isOpen(await lockChange(tx))) throw conflict('The CA is being replaced already. Finish or undo that first.');
  const { ca: old_ca, isOwn } = await servedCa(tx);
  if (!old_ca) throw new Conflict('Gateways are given no CA, since the cloud last ran without TLS or with a public certificate.');
  if (pem === undefined && !isOwn)
    throw withCliHint(new UsageError("The present CA is not the cloud's own, so give the new one."), 'Add --ca-file FILE.');
  const [{ now }] = (await tx.query('select holdfast.now() as now')) as [{ now: Date }];
  const { cert, key } =
    pem === undefined
      ? await (await import('../../platform/tls/certificates.ts')).createAuthority()
      : { cert: checkedCa(pem, old_ca, now), key: null };
  const change = { old_ca, new_ca: cert, spare_key: key, is_own: key !== null, prepared_at: now, wanted_ca: '' };
  return takeStep(tx, { ...change, step: 'prepared' }, actor, 'prepared');
}

/** Has every replica serve under `cert`, whose key is the spare one. Returns the key that is now spare. */
async function swapOwnCa(tx: Transaction, { is_own, spare_key }: CaChange, cert: string): Promise<string | null> {
  if (!is_own) return null;
  const [former] = await tx.query<{ key: string }>('select own_ca_key as key from holdfast.installation for update');
  await tx.query(
    `update holdfast.installation set own_ca_cert = $1, own_ca_key = $2,
       trusted_ca = case trusted_ca when own_ca_cert then $1 else trusted_ca end`,
    [cert, spare_key],
  );
  await announce(tx, 'caSwitched');
  return former?.key ?? null;
}

/** Returns, for the record, who was passed over. */
async function requireReady(tx: Transaction, force: boolean, consequence: string): Promise<string> {
  const { not_ready, gateways } = await caStatus(tx);
  if (not_ready === 0) return '';
  const names = nameSome(
    gateways.map(({ id }) => id),
    not_ready,
  );
  if (force) return `forced, though these were not ready: ${names}`;
  throw withCliHint(
    new Conflict(`These gateways may not trust the new CA, and ${consequence}: ${names}.`),
    'For the reasons: holdfast-cloud ca status. To go on all the same, add --force.',
  );
}

export async function switchCa(tx: Transaction, force: boolean, actor: string): Promise<CaStatus> {
  const change = await lockChange(tx);
  if (change?.step !== 'prepared') throw conflict(isOpen(change) ? 'It has been switched already.' : 'Prepare a new CA first.');
  const detail = await requireReady(tx, force, 'would be locked out');
  const spare_key = await swapOwnCa(tx, change, change.new_ca);
  return takeStep(tx, { ...change, step: 'switched', spare_key }, actor, 'switched to', detail);
}

export async function finishCa(tx: Transaction, force: boolean, actor: string): Promise<CaStatus> {
  const change = await lockChange(tx);
  if (change?.step !== 'switched') throw conflict(`${isOpen(change) ? 'Switch to the' : 'Prepare a'} new CA first.`);
  const { ca } = await servedCa(tx);
  // With a public certificate `serve` names no CA.
  if (ca && certificatesIn(ca).some((served) => !certificatesIn(change.new_ca).includes(served)))
    throw conflict('The cloud still gives out the old CA. Restart `serve` with only the new one first.');
  const detail = await requireReady(tx, force, 'after this only a visit could let them in');
  return takeStep(tx, { ...change, step: 'finished' }, actor, 'finished', detail);
}

/** One step back: from `switched` to `prepared`, and from there to the old CA alone. */
export async function undoCa(tx: Transaction, actor: string): Promise<CaStatus> {
  const change = await lockChange(tx);
  if (change?.step === 'prepared') {
    if (caInUse(await caStatus(tx)) === 'new')
      throw conflict('The cloud gives out the new CA. Go back to the old certificate, and restart `serve` with its CA first.');
    return takeStep(tx, { ...change, step: 'cancelled' }, actor, 'cancelled');
  }
  if (change?.step !== 'switched') throw conflict('The CA is not being replaced, so there is nothing to undo.');
  const spare_key = await swapOwnCa(tx, change, change.old_ca);
  return takeStep(tx, { ...change, step: 'prepared', spare_key }, actor, 'switched back from');
}
