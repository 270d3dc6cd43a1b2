import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import type { Transaction } from '../platform/db/database.ts';
import { type CaStatus, caStatus } from '../remote/credentials/ca-status.ts';
import { describeCaStep } from '../remote/credentials/words.ts';
import { withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions } from './options.ts';

type Steps = typeof import('../remote/credentials/ca-change.ts');
type Forcible = DatabaseOptions & { force?: boolean };

function nextStep({ step, not_ready }: CaStatus): string | null {
  const bundle = 'Give browsers, scripts and gateways that need a visit both CAs: holdfast-cloud ca show > ca.pem';
  if (step === 'prepared') return `${bundle}\n${not_ready > 0 ? 'When all are ready' : 'Then'}: holdfast-cloud ca switch`;
  return step === 'switched' ? 'Back up the database, then: holdfast-cloud ca finish. To go back: holdfast-cloud ca undo' : null;
}

function describeCa(status: CaStatus): string {
  const rows = (role: string, certificates: CaStatus['new']): Cell[][] =>
    certificates.map(({ subject, valid_to, sha256 }) => [role, subject, valid_to.toISOString().slice(0, 10), sha256]);
  const certificates = [...rows('in use', status.in_use), ...rows('old', status.old), ...rows('new', status.new)];
  const behind = status.gateways.map(({ id, link, reason }) => [id, link, reason]);
  return [
    describeCaStep(status),
    certificates.length > 0 && formatTable([['CA', 'SUBJECT', 'VALID TO', 'SHA-256'], ...certificates]),
    behind.length > 0 && formatTable([['NOT READY', 'LINK', 'REASON'], ...behind]),
    nextStep(status),
  ]
    .filter(Boolean)
    .join('\n\n');
}

async function change(options: DatabaseOptions, step: (tx: Transaction, steps: Steps) => Promise<CaStatus>): Promise<void> {
  const steps = await import('../remote/credentials/ca-change.ts');
  printResult(options, await withDatabase(options, (db) => db.transaction((tx) => step(tx, steps))), describeCa);
}

export function addCaCommand(program: Command): void {
  const ca = program
    .command('ca')
    .description('replace the CA that gateways trust, over the link: prepare, switch, finish')
    .addHelpText(
      'after',
      examples('holdfast-cloud ca prepare', 'holdfast-cloud ca status', 'holdfast-cloud ca switch', 'holdfast-cloud ca finish'),
    );
  cloudCommand(ca, 'status', 'show how far it has come, and which gateways are not ready').action(
    async (options: DatabaseOptions) => printResult(options, await withDatabase(options, caStatus), describeCa),
  );
  cloudCommand(ca, 'show', 'print what gateways, browsers and scripts should trust now').action(
    async (options: DatabaseOptions) => {
      const { trust } = await withDatabase(options, caStatus);
      if (!trust) throw new Error('There is none: the cloud last ran without TLS, or with a public certificate.');
      printResult(options, { ca: trust }, () => trust.trimEnd());
    },
  );
  cloudCommand(ca, 'prepare', 'have gateways trust a new CA beside the present one')
    .option('--ca-file <file>', 'the new CA, in PEM (default: the cloud makes one)')
    .action((options: DatabaseOptions & { caFile?: string }) => {
      const pem = options.caFile === undefined ? undefined : readUserFile(options.caFile);
      return change(options, (tx, { prepareCa }) => prepareCa(tx, pem, actor()));
    });
  cloudCommand(ca, 'switch', 'switch to the new CA, unless that would lock a gateway out')
    .option('--force', 'lock out those that are not ready')
    .action((options: Forcible) => change(options, (tx, { switchCa }) => switchCa(tx, options.force ?? false, actor())));
  cloudCommand(ca, 'finish', 'have gateways drop the old CA; this cannot be undone')
    .option('--force', 'though some gateways are not ready')
    .action((options: Forcible) => change(options, (tx, { finishCa }) => finishCa(tx, options.force ?? false, actor())));
  cloudCommand(ca, 'undo', 'take back the switch, or else the preparation').action((options: DatabaseOptions) =>
    change(options, (tx, { undoCa }) => undoCa(tx, actor())),
  );
}
