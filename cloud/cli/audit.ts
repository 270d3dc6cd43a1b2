import type { Command } from 'commander';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Audit, EpochAudit } from '../reports/audit.ts';
import { withDatabase } from './database.ts';
import { cloudCommand, type DatabaseOptions } from './options.ts';

const COLUMNS = ['accepted', 'stored', 'expired', 'parked', 'pending', 'lost', 'unexplained'] as const;

function notesOn(audit: EpochAudit): string[] {
  return [
    ...Object.entries(audit.lost_by_reason).map(([reason, count]) => `${count} lost: ${reason}`),
    ...(audit.open_ended_loss ? ['its end is not known, so more may be lost'] : []),
    ...(audit.doubled > 0 ? [`${audit.doubled} DOUBLED`] : []),
    ...audit.unexplained_ranges.map(([first, last]) => `seq ${first === last ? first : `${first} to ${last}`} UNEXPLAINED`),
  ].map((note) => `${audit.gateway_id} ${audit.epoch}: ${note}`);
}

function describe({ ok, totals, epochs }: Audit): string {
  if (epochs.length === 0) return 'Nothing to audit: no gateway has connected yet.';
  return [
    formatTable([
      ['GATEWAY', 'EPOCH', ...COLUMNS.map((name) => name.toUpperCase())],
      ...epochs.map((audit) => [audit.gateway_id, audit.epoch, ...COLUMNS.map((name) => audit[name])]),
      ['total', '', ...COLUMNS.map((name) => totals[name])],
    ]),
    '',
    ...epochs.flatMap(notesOn),
    `Conflicts: ${totals.conflicts}. Uncertain times: ${totals.uncertain_times}.`,
    ...(ok ? ['Every record is accounted for.'] : []),
    ...(totals.doubled > 0
      ? [
          `Doubled records: ${totals.doubled}. They are stored under two gateway ids; the view \`doubles\` lists the later copies.`,
        ]
      : []),
    ...(totals.unexplained > 0
      ? [
          `Unexplained records: ${totals.unexplained}. Rows were changed outside Holdfast, or the database is damaged: restore it from a backup.`,
        ]
      : []),
  ].join('\n');
}

export function addAuditCommand(program: Command): void {
  cloudCommand(program, 'audit', 'account for every record; exit status 1 if any is unexplained or doubled')
    .argument('[gateway]', 'only this gateway', parsedBy(gatewayIdSchema))
    .addHelpText('after', examples('holdfast-cloud audit', 'holdfast-cloud audit pump-07 --json'))
    .action(async (gateway: string | undefined, options: DatabaseOptions) => {
      const { auditGateways } = await import('../reports/audit.ts');
      const audit = await withDatabase(options, (db) => auditGateways(db, gateway));
      printResult(options, audit, describe);
      if (!audit.ok) process.exitCode = 1;
    });
}
