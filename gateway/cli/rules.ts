import type { Command } from 'commander';
import * as z from 'zod';
import { option } from '../../shared/process/checked-option.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { summarise } from '../../shared/rules/causes.ts';
import { formatTable } from '../../shared/text/table.ts';
import { DATE_ORDERS } from '../../shared/text/time.ts';
import { loadConfig } from '../config/load.ts';
import { type Replay, type ReplayOptions, replayRules } from '../rules/replay/replay.ts';
import { checkedSunSpecFor } from '../sunspec/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

function forPeople({ polls, alarms, still_active }: Replay): string {
  if (alarms.length === 0) return `Nothing would have fired in ${polls} polls.`;
  const rows = alarms.map(({ time, device, name, transition, repeat, reason, causes, command }) => [
    time,
    device,
    name,
    repeat ? 'repeat' : transition,
    command,
    reason === 'rules' ? summarise(causes) : reason.replace('_', ' '),
  ]);
  const triggers = alarms.filter(({ transition, repeat }) => transition === 'trigger' && !repeat).length;
  const table = formatTable([['TIME', 'DEVICE', 'ALARM', 'EVENT', 'COMMAND', 'WHY'], ...rows]);
  return `${table}\n\nPolls: ${polls}. Alarms triggered: ${triggers}. Still active at the end: ${still_active.length}.`;
}

export function addCommand(program: Command): void {
  const rules = program.command('rules').description('try out alarm rules');
  gatewayCommand(rules, 'test <file>', 'replay the rules over a CSV file (- for standard input) and print what would have fired')
    .option('--device <name>', 'test only this device; needed when the file does not say whose readings it holds')
    .addOption(option('--date-order <order>', 'how to read a date such as 01/02/2027 or 25/03/09', z.enum(DATE_ORDERS)))
    .option('--time-column <heading>', 'the column that holds the times, by its heading or its number from 1')
    .option('--utc', 'times that name no zone are UTC, not local')
    .addHelpText(
      'after',
      examples(
        'holdfast outbox export > history.csv && holdfast rules test history.csv',
        'holdfast rules test logger.csv --device main --date-order dmy',
      ),
    )
    .action(async (file: string, options: CommonOptions & ReplayOptions) => {
      const declared = loadConfig(options.config);
      const config = (await checkedSunSpecFor(declared))?.withRuledPoints(declared) ?? declared;
      const replay = replayRules(config, file, readUserFile(file, file === '-' ? 0 : file), options);
      for (const warning of replay.warnings) console.error(warning);
      printResult(options, replay, forPeople);
    });
}
