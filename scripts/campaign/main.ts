import { Command } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { parsedBy, printResult, runProgram } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import { CARD_TOOLS } from '../rigs/card.ts';
import { postgresTool } from '../rigs/postgres.ts';
import { hasTools, isRoot, Scope } from '../rigs/processes.ts';
import { type Plan, type Report, runCampaign, type Tally } from './campaign.ts';

function forPeople({ result, control, recovery_ms, passed }: Report): string {
  const counts = (Object.keys(result) as (keyof Tally)[]).map((key) => [key.replaceAll('_', ' '), result[key], control[key]]);
  const times = Object.entries(recovery_ms).map(([name, { count, median, max }]) => [name, count, median, max]);
  return [
    formatTable([['', 'HOLDFAST', 'CONTROL, NO FSYNC'], ...counts]),
    formatTable([['RECOVERY', 'TIMES', 'MEDIAN MS', 'WORST MS'], ...times]),
    passed ? 'Passed: nothing accepted was lost or doubled, and the control did lose records.' : 'FAILED',
  ].join('\n\n');
}

const count = parsedBy(z.coerce.number().int().min(1));

await runProgram(
  new Command('npm run campaign --')
    .description('Cuts power, kills, blackholes and fills the disk of a real gateway and cloud, then accounts for every record.')
    .option('--power-cuts <n>', 'power cuts', count, 200)
    .option('--rounds <n>', 'of each other fault', count, 5)
    .option('--control-cuts <n>', 'power cuts with fsync off', count, 10)
    .option('--json', 'print JSON')
    .action(async ({ json, ...plan }: Plan & { json?: boolean }) => {
      if (!isRoot() || !hasTools(...CARD_TOOLS, 'eatmydata', postgresTool('postgres'))) {
        throw new UsageError(
          'The campaign needs root, for its loop device, and the packages postgresql, xfsprogs and eatmydata.',
        );
      }
      const report = await Scope.within((scope) => runCampaign(scope, plan, (step) => console.error(step)));
      printResult({ json }, report, forPeople);
      process.exitCode = report.passed ? 0 : 1;
    }),
);
