// Who is told, and how. Addresses of webhooks and ntfy topics are secrets too, so only their origin is ever shown.
import * as z from 'zod';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { ROLES } from '../../shared/rules/definition.ts';
import { newToken } from '../../shared/secrets.ts';
import { describeDifferences, recordChange } from '../platform/changes.ts';
import type { Database, Sql, Transaction } from '../platform/db/database.ts';
import { NotFound, withCliHint } from '../platform/errors.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';

export const contactNameSchema = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{N}_.@ -]{0,63}$/u, 'must be 1 to 64 letters, digits, spaces or any of _ . @ -');
export const channelSchema = z.enum(['webhook', 'email', 'ntfy']);

const urlSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http:// or https:// address', abort: true })
  .max(2000)
  .transform((text) => new URL(text))
  .refine(({ username, password }) => !username && !password, 'must not hold a user name or password');
const audience = {
  roles: z.array(z.enum(ROLES)).min(1, `must name at least one of ${ROLES.join(', ')}`),
  gateways: z.array(gatewayIdSchema).min(1).max(10_000).nullable().default(null).describe('Null for the whole fleet'),
};

export const newContactSchema = z.discriminatedUnion('channel', [
  z.strictObject({
    channel: z.literal('webhook'),
    address: urlSchema.transform(String),
    secret: z
      .string()
      .regex(/^[!-~]{16,256}$/, 'must be 16 to 256 printable characters')
      .optional()
      .describe('The key of the signature. By default the one that it has, or else a new one'),
    ...audience,
  }),
  z.strictObject({ channel: z.literal('email'), address: z.email('must be one e-mail address').max(254), ...audience }),
  z.strictObject({
    channel: z.literal('ntfy'),
    address: urlSchema
      .refine(({ pathname }) => /\/[\w-]{1,64}$/.test(pathname), 'must end in the topic, as in https://ntfy.sh/TOPIC')
      .transform(String),
    secret: z
      .string()
      .regex(/^[!-~]{1,256}$/, 'must be an access token')
      .optional()
      .describe('An access token'),
    ...audience,
  }),
]);

export const audiencePatchSchema = z.strictObject({ roles: audience.roles, gateways: audience.gateways.unwrap() }).partial();

export const contactSchema = z.object({
  name: z.string(),
  channel: channelSchema,
  target: z.string().describe('The e-mail address, or the origin of the URL'),
  roles: z.array(z.enum(ROLES)),
  gateways: z.array(z.string()).nullable(),
  pending: z.number().describe('Deliveries that are still being tried'),
  failed: z.number().describe('Deliveries that were given up'),
  updated_at: z.date(),
});

export const savedContactSchema = contactSchema.extend({
  secret: z.string().optional().describe('A signing key that was made for it, shown this once'),
});

export type SavedContact = z.infer<typeof savedContactSchema>;
export type NewContact = z.output<typeof newContactSchema>;
export type Contact = z.infer<typeof contactSchema>;

export async function listContacts(sql: Sql, only: string | null = null): Promise<Contact[]> {
  const count = (status: string): string =>
    `(select count(*) from holdfast.deliveries where contact_key = c.key and status = '${status}')`;
  const rows = await sql.query<Omit<Contact, 'target'> & { address: string }>(
    `select name, channel, address, roles, gateways, ${count('pending')} as pending, ${count('failed')} as failed, updated_at
     from holdfast.contacts c where removed_at is null and coalesce(name = $1, true) order by name`,
    [only],
  );
  return rows.map(({ address, ...contact }) => ({
    ...contact,
    target: contact.channel === 'email' ? address : new URL(address).origin,
  }));
}

type StoredContact = Pick<Contact, 'channel' | 'roles' | 'gateways'> & { address: string; secret: string | null };

async function lockContact(tx: Transaction, name: string): Promise<StoredContact | undefined> {
  const [stored] = await tx.query<StoredContact>(
    'select channel, address, secret, roles, gateways from holdfast.contacts where name = $1 and removed_at is null for no key update',
    [name],
  );
  return stored;
}

function describeChange(before: StoredContact | undefined, after: StoredContact): string {
  const shown = ({ channel, roles, gateways }: StoredContact): Record<string, string> => ({
    channel,
    roles: roles.join(', '),
    gateways: gateways?.join(', ') ?? 'all',
  });
  if (!before)
    return Object.entries(shown(after))
      .map((field) => field.join(': '))
      .join('; ');
  const hidden = (['address', 'secret'] as const).filter((name) => before[name] !== after[name]).map((name) => `new ${name}`);
  return [describeDifferences(shown(before), shown(after)), ...hidden].filter(Boolean).join('; ');
}

async function storeContact(
  tx: Transaction,
  name: string,
  before: StoredContact | undefined,
  wanted: StoredContact,
  actor: string,
): Promise<Contact> {
  const contact = { ...wanted, roles: [...new Set(wanted.roles)] };
  const { channel, address, secret, roles, gateways } = contact;
  for (const gateway of gateways ?? []) await gatewayKeyOf(tx, gateway);
  await tx.query(
    `insert into holdfast.contacts (name, channel, address, secret, roles, gateways) values ($1, $2, $3, $4, $5::text[], $6::text[])
     on conflict (name) where removed_at is null do update set channel = excluded.channel, address = excluded.address,
       secret = excluded.secret, roles = excluded.roles, gateways = excluded.gateways, updated_at = holdfast.now()`,
    [name, channel, address, secret, roles, gateways],
  );
  const detail = describeChange(before, contact);
  if (detail) await recordChange(tx, actor, { kind: 'contact', subject: name, action: before ? 'changed' : 'added', detail });
  return (await listContacts(tx, name))[0] as Contact;
}

/** Creates or replaces it. What is still pending for it goes to the new address. A webhook keeps its key unless it is given another. */
export function saveContact(db: Database, name: string, contact: NewContact, actor: string): Promise<SavedContact> {
  return db.transaction(async (tx) => {
    const before = await lockContact(tx, name);
    const isWebhook = contact.channel === 'webhook';
    const known =
      ('secret' in contact && contact.secret) || (isWebhook && before?.channel === 'webhook' && before.secret) || null;
    const made = isWebhook && !known ? newToken('hfw') : undefined;
    return { ...(await storeContact(tx, name, before, { ...contact, secret: made ?? known }, actor)), secret: made };
  });
}

/** Changes what it is told of. Its address is never shown, so a caller could not give it again. */
export function changeAudience(
  db: Database,
  name: string,
  patch: z.infer<typeof audiencePatchSchema>,
  actor: string,
): Promise<Contact> {
  return db.transaction(async (tx) => {
    const before = await lockContact(tx, name);
    if (!before) throw noSuchContact(name);
    return storeContact(tx, name, before, { ...before, ...patch }, actor);
  });
}

function noSuchContact(name: string): NotFound {
  return withCliHint(new NotFound(`There is no contact ${name}.`), 'To see them all: holdfast-cloud contact list');
}

export async function contactKeyOf(sql: Sql, name: string): Promise<number> {
  const [row] = await sql.query<{ key: number }>('select key from holdfast.contacts where name = $1 and removed_at is null', [
    name,
  ]);
  if (!row) throw noSuchContact(name);
  return row.key;
}

/** What was still to be sent to it is dropped. */
export function removeContact(db: Database, name: string, actor: string): Promise<void> {
  return db.transaction(async (tx) => {
    const key = await contactKeyOf(tx, name);
    await tx.query("update holdfast.contacts set removed_at = holdfast.now(), address = '', secret = null where key = $1", [key]);
    await tx.query("delete from holdfast.deliveries where contact_key = $1 and status = 'pending'", [key]);
    await recordChange(tx, actor, { kind: 'contact', subject: name, action: 'removed' });
  });
}
