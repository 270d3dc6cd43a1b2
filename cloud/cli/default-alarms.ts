// `alarms defaults`, `set`, `off` and `on`.
import type { Command } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { parsedBy, printResult } from '../../shared/process/command-line.ts';
import { ROLES } from '../../shared/rules/definition.ts';
import { formatTable } from '../../shared/text/table.ts';
import { formatDuration } from '../../shared/text/units.ts';
import {
  changeDefaultAlarm,
  type DefaultAlarm,
  type DefaultAlarmPatch,
  type DefaultKind,
  defaultKindSchema,
  listDefaultAlarms,
  waitSchema,
} from '../alarms/defaults.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy } from './options.ts';

const roleSchema = z.enum([...ROLES, 'nobody'], `must be any of ${ROLES.join(', ')}, or nobody`);

function table(alarms: DefaultAlarm[]): string {
  return formatTable([
    ['KIND', 'ALARM', 'STATE', 'AFTER', 'NOTIFIES', 'OFF FOR'],
    ...alarms.map(({ kind, name, enabled, after_ms, notify, except_gateways }) => [
      kind,
      name,
      enabled ? 'on' : 'off for the whole fleet',
      formatDuration(after_ms),
      notify.join(',') || 'nobody',
      except_gateways.join(',') || null,
    ]),
  ]);
}

async function change(kind: DefaultKind, options: DatabaseOptions, patch: DefaultAlarmPatch): Promise<void> {
  printResult(options, await withDatabase(options, (db) => changeDefaultAlarm(db, kind, patch, actor())), (one) => table([one]));
}

export function addDefaultAlarmCommands(alarms: Command): void {
  const withKind = (name: string, description: string): Command =>
    cloudCommand(alarms, name, description).argument('<kind>', 'silence, loss or rollout', parsedBy(defaultKindSchema));

  cloudCommand(alarms, 'defaults', 'show the alarms that every gateway has without a rule').action(
    async (options: DatabaseOptions) => printResult(options, await withDatabase(options, listDefaultAlarms), table),
  );
  withKind('set', 'change how long a default alarm waits, and whom it tells')
    .option('--after <duration>', 'such as 30m', parsedBy(waitSchema))
    .option('--notify <roles>', `any of ${ROLES.join(', ')}, or nobody`, listParsedBy(roleSchema))
    .action((kind: DefaultKind, options: DatabaseOptions & { after?: number; notify?: z.infer<typeof roleSchema>[] }) => {
      const { after, notify } = options;
      if (after === undefined && !notify) throw new UsageError('Nothing to change was given. Add --after or --notify.');
      return change(kind, options, { after, notify: notify?.filter((role) => role !== 'nobody') });
    });
  for (const state of ['off', 'on'] as const) {
    withKind(state, `turn a default alarm ${state}`)
      .option('--gateway <ids>', 'only for these, separated by commas', listParsedBy(gatewayIdSchema))
      .action((kind: DefaultKind, options: DatabaseOptions & { gateway?: string[] }) =>
        change(kind, options, options.gateway ? { [`turn_${state}_for`]: options.gateway } : { enabled: state === 'on' }),
      );
  }
}
