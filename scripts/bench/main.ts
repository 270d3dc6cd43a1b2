import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { dirname } from 'node:path';
import { Argument, Command } from 'commander';
import * as z from 'zod';
import { packagePath } from '../../shared/package.ts';
import { parsedBy, runProgram } from '../../shared/process/command-line.ts';
import { mustRun, Scope } from '../rigs/processes.ts';
import { type Figure, formatFigures, isMet, ratiosOf, type Settings } from './figure.ts';
import { peerVersions } from './peers/install.ts';
import { backlog } from './scenarios/backlog.ts';
import { billed, billedOthers } from './scenarios/billed.ts';
import { bus } from './scenarios/bus.ts';
import { flatOut } from './scenarios/flat-out.ts';
import { fleet } from './scenarios/fleet.ts';
import { live } from './scenarios/live.ts';
import { queries } from './scenarios/queries.ts';
import { slowLink } from './scenarios/slow-link.ts';
import { soak } from './scenarios/soak.ts';
import { gatewayCommands, longOutage, otherSites, sizing } from './scenarios/wide.ts';

const SCENARIOS: Record<string, (scope: Scope, settings: Settings) => Promise<Figure[]>> = {
  live,
  'flat-out': flatOut,
  backlog,
  billed,
  'billed-others': billedOthers,
  bus,
  'slow-link': slowLink,
  'other-sites': otherSites,
  'gateway-commands': gatewayCommands,
  'long-outage': longOutage,
  queries,
  fleet,
  sizing,
  soak,
};
const WITH_PEERS = ['live', 'flat-out', 'backlog'];

async function benchmark(names: string[], options: Omit<Settings, 'progress'> & { out: string; json?: boolean }): Promise<void> {
  const { out, json, ...settings } = options;
  await mustRun('npm', ['run', 'build'], { cwd: packagePath('') });
  const machine = {
    cpu: cpus()[0]?.model,
    cores: cpus().length,
    memory_gib: Math.round(totalmem() / 2 ** 30),
    node: process.version,
  };
  const report = { date: new Date(), machine, peers: await peerVersions(), settings, scenarios: {} as Record<string, object[]> };
  mkdirSync(dirname(out), { recursive: true });
  for (const name of names.includes('all') ? Object.keys(SCENARIOS) : names) {
    const progress = (step: string): void => console.error(`${name}: ${step}`);
    progress('running');
    const figures = await Scope.within(async (scope) => (await SCENARIOS[name]?.(scope, { ...settings, progress })) ?? []);
    report.scenarios[name] = figures.map((figure) => ({ ...figure, ratios: ratiosOf(figure), met: isMet(figure) }));
    writeFileSync(out, JSON.stringify(report, null, 2));
    if (!json) console.log(`\n${name}\n${formatFigures(figures)}\n`);
  }
  console.log(json ? JSON.stringify(report, null, 2) : `The same as JSON: ${out}`);
}

const positive = parsedBy(z.coerce.number().positive());

await runProgram(
  new Command('npm run bench --')
    .description('Measures the real executables, beside their peers where there are any.')
    .addArgument(new Argument('[scenarios...]').choices([...Object.keys(SCENARIOS), 'all']).default(WITH_PEERS))
    .option('--seconds <n>', 'how long a steady load is measured', positive, 120)
    .option('--hours <n>', 'hours of outage in a backlog', positive, 48)
    .option('--soak-minutes <n>', 'length of the soak', positive, 20)
    .option('--billed-minutes <n>', 'how long billed bytes are counted; under 30 leaves out the slower sites', positive, 30)
    .option('--sites <pattern>', 'only the billed sites whose names match')
    .option('--capture <folder>', 'write the packets of each billed link there, with tcpdump')
    .option('--million-values <n>', 'stored in the cloud for the queries', positive, 100)
    .option('--out <file>', 'where the JSON goes', 'build/bench.json')
    .option('--json', 'print the JSON instead of tables')
    .action(benchmark),
);
