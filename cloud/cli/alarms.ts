import { Command } from 'commander';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { plainText } from '../../shared/records/layout.ts';
import { formatTable } from '../../shared/text/table.ts';
import { type Alarm, type AlarmFilter, acknowledge, listAlarms } from '../alarms/inbox.ts';
import { keySchema } from '../platform/paging.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy, noteOlder, type PageOptions, withPaging } from './options.ts';

interface ListOptions extends DatabaseOptions, PageOptions, Pick<AlarmFilter, 'gateway' | 'device' | 'active'> {
  unacknowledged?: boolean;
  all?: boolean;
}

function stateOf({ transition, active, repeat, historical }: Alarm): string {
  const state = transition === 'reset' ? 'reset' : active ? 'ACTIVE' : 'over';
  return [state, repeat && 'repeat', historical && 'historical'].filter(Boolean).join(', ');
}

function alarmTable(alarms: Alarm[]): string {
  if (alarms.length === 0) return 'No alarms.';
  return formatTable([
    ['ID', 'TIME', 'DEVICE', 'ALARM', 'STATE', 'ACKNOWLEDGED BY', 'WHY'],
    ...alarms.map((alarm) => [
      alarm.id,
      alarm.event_time.toISOString(),
      alarm.device_id,
      alarm.name,
      stateOf(alarm),
      alarm.acknowledged_by,
      alarm.summary,
    ]),
  ]);
}

async function list(options: ListOptions): Promise<void> {
  const inbox = options.all || (options.active && !options.unacknowledged) ? undefined : true;
  const acknowledged = options.unacknowledged ? false : undefined;
  const { items, next } = await withDatabase(options, (db) =>
    listAlarms(db, { ...options, cursor: options.before, inbox, acknowledged }),
  );
  printResult(options, items, alarmTable);
  noteOlder(next);
}

export function addAlarmsCommand(program: Command): void {
  const alarms = program
    .command('alarms')
    .description('read the inbox and acknowledge alarms')
    .addHelpText(
      'after',
      examples('holdfast-cloud alarms list --active', 'holdfast-cloud alarms ack 41 42 --note "fuse replaced"'),
    );
  const listing = withPaging(cloudCommand(new Command(), 'list', 'show the inbox, newest first (the default)'))
    .option('--gateway <id>', 'only this gateway')
    .option('--device <id>', 'only this device')
    .option('--active', 'only triggers that no reset has followed, in the inbox or not')
    .option('--unacknowledged', 'only what nobody has acknowledged')
    .option('--all', 'every trigger and reset, in the inbox or not')
    .action(list);
  alarms.addCommand(listing, { isDefault: true });
  cloudCommand(alarms, 'ack', 'acknowledge inbox entries')
    .argument('<ids...>', 'as `alarms list` shows them', listParsedBy(keySchema))
    .option('--note <text>', 'what was found or done', parsedBy(plainText(1000)))
    .action(async (ids: number[], options: DatabaseOptions & { note?: string }) => {
      printResult(options, await withDatabase(options, (db) => acknowledge(db, ids, actor(), options.note ?? '')), alarmTable);
    });
}
