import { type Command, Option } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Contact } from '../notify/contacts.ts';
import { newToken } from '../platform/secrets.ts';
import { clockOf } from './clock-of.ts';
import { cloudCommand, type DatabaseOptions, withDatabase } from './options.ts';
import { checked, whilePending } from './rule-options.ts';

const CHANNELS = ['webhook', 'email', 'ntfy'] as const;
const SECRET_VARIABLE = 'HOLDFAST_CONTACT_SECRET';
const TEST_WAIT_MS = 25_000;

interface SetOptions extends DatabaseOptions, Partial<Record<Contact['channel'], string>> {
  role: string[];
  gateway?: string[];
}

function contactTable(contacts: Contact[]): string {
  if (contacts.length === 0) return 'There are no contacts. To add one: holdfast-cloud contact set';
  return formatTable([
    ['NAME', 'CHANNEL', 'TO', 'ROLES', 'GATEWAYS', 'PENDING', 'FAILED'],
    ...contacts.map(({ name, channel, target, roles, gateways, pending, failed }) => [
      name,
      channel,
      target,
      roles.join(','),
      gateways?.join(',') ?? 'all',
      pending,
      failed,
    ]),
  ]);
}

async function set(givenName: string, options: SetOptions): Promise<void> {
  const { contactNameSchema, newContactSchema, saveContact, signingKeyOf } = await import('../notify/contacts.ts');
  const [channel, another] = CHANNELS.filter((name) => options[name] !== undefined);
  if (!channel || another) throw new UsageError('Give exactly one of --webhook, --email and --ntfy.');
  const name = checked(contactNameSchema, givenName, () => 'the name');
  const optionOf: Record<string, string> = {
    address: `--${channel}`,
    secret: SECRET_VARIABLE,
    roles: '--role',
    gateways: '--gateway',
  };
  const listOf = (given?: string[]): string[] | undefined => given?.flatMap((text) => text.split(','));
  await withDatabase(options, async (db) => {
    const given =
      (channel !== 'email' && process.env[SECRET_VARIABLE]) ||
      (channel === 'webhook' && (await signingKeyOf(db, name))) ||
      undefined;
    const made = channel === 'webhook' && !given ? newToken('hfw') : undefined;
    const secret = given ?? made;
    const fields = {
      channel,
      address: options[channel],
      roles: listOf(options.role),
      gateways: listOf(options.gateway),
      ...(secret && { secret }),
    };
    const contact = await saveContact(
      db,
      name,
      checked(newContactSchema, fields, (field) => optionOf[field] ?? field),
    );
    printResult(
      options,
      { ...contact, secret: made },
      () => contactTable([contact]) + (made ? `\n\nIts signing key, shown this once: ${made}` : ''),
    );
  });
}

async function test(name: string, options: DatabaseOptions): Promise<void> {
  const { findDelivery, queueTestMessage } = await import('../notify/deliveries.ts');
  const delivery = await withDatabase(options, async (db) => {
    const { id } = await queueTestMessage(db, name, (await clockOf(db)).now());
    return whilePending(
      () => findDelivery(db, id),
      ({ status }) => status === 'pending',
      TEST_WAIT_MS,
    );
  });
  const why = delivery.failures[0]?.error ?? 'The message is still queued. Is holdfast-cloud serve running?';
  printResult(options, delivery, ({ status }) => (status === 'sent' ? `${name} took the test message.` : why));
  if (delivery.status !== 'sent') process.exitCode = 1;
}

export function addContactCommand(program: Command): void {
  const contact = program
    .command('contact')
    .description('say who is told of alarms, and how')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud contact set maria --email maria@example.com --role owner --gateway pump-07',
        'holdfast-cloud contact set dispatch --webhook https://example.com/hook --role technician,admin',
        'holdfast-cloud contact test maria',
      ),
    );
  cloudCommand(contact, 'set', 'create or replace a contact')
    .argument('<name>', 'its name')
    .option('--webhook <url>', `signed with the key in ${SECRET_VARIABLE}, else with the one it has, else with a new one`)
    .option('--email <address>', 'sent through the SMTP_URL of `serve`')
    .option('--ntfy <url>', `a topic's address; an access token goes in ${SECRET_VARIABLE}`)
    .addOption(new Option('--role <roles...>', 'owner, subusers, technician or admin').makeOptionMandatory())
    .option('--gateway <ids...>', 'only for these gateways (default: the whole fleet)')
    .action(set);
  cloudCommand(contact, 'list', 'show contacts, without their secrets').action(async (options: DatabaseOptions) => {
    const { listContacts } = await import('../notify/contacts.ts');
    printResult(options, await withDatabase(options, listContacts), contactTable);
  });
  cloudCommand(contact, 'test', 'have the running server send it a message').argument('<name>', 'its name').action(test);
  cloudCommand(contact, 'remove', 'remove it, with the messages still pending for it')
    .argument('<name>', 'its name')
    .action(async (name: string, options: DatabaseOptions) => {
      const { removeContact } = await import('../notify/contacts.ts');
      await withDatabase(options, (db) => removeContact(db, name));
      printResult(options, { name, removed: true }, () => `Removed ${name}.`);
    });
}
