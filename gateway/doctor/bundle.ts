// A support archive. It is made of chosen facts, never of copied files: a file's comments may hold anything.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { arch, freemem, release, tmpdir, totalmem, uptime } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { VERSION } from '../../shared/package.ts';
import type { Config } from '../config/load.ts';
import { readCatalogueCopy } from '../outbox/catalogue.ts';
import { withPrefix } from '../outbox/notes.ts';
import type { Status } from '../status/status.ts';
import type { Finding } from './finding.ts';
import { secretRemover } from './secrets.ts';

export interface Facts {
  findings: Finding[];
  config: Config | null;
  status: Status | null;
  journal: string;
}

const FOLDER = 'holdfast-support';
const JOURNAL_LINES = 2000;

function listing(folder: string): object[] {
  return (existsSync(folder) ? readdirSync(folder) : []).map((name) => {
    const { size, mode, uid, gid } = statSync(join(folder, name), { throwIfNoEntry: false }) ?? {};
    return { name, size, mode: mode?.toString(8), uid, gid };
  });
}

export function readJournal(): string {
  const options = ['--unit=holdfast', `--lines=${JOURNAL_LINES}`, '--output=short-iso', '--no-pager'];
  return spawnSync('journalctl', options, { encoding: 'utf8', maxBuffer: 2 ** 24 }).stdout ?? '';
}

function contents({ findings, config, status, journal }: Facts): Record<string, unknown> {
  const memory = { total: totalmem(), free: freemem() };
  const system = {
    holdfast: VERSION,
    node: process.version,
    kernel: release(),
    arch: arch(),
    uptime: uptime(),
    memory,
    time: new Date(),
  };
  return {
    'findings.json': findings,
    'status.json': status,
    'configuration.json': config,
    'epochs.json': config && withPrefix(readCatalogueCopy(config.dataDir), 'epoch/').map(([, epoch]) => epoch),
    'system.json': { ...system, serial_ports: listing('/dev/serial/by-id'), data_dir: config && listing(config.dataDir) },
    'journal.txt': journal,
  };
}

/** As a .tar.gz. It does not block, since a daemon goes on polling meanwhile. */
export async function packBundle(facts: Facts): Promise<Buffer> {
  const scratch = await mkdtemp(join(tmpdir(), 'holdfast-'));
  const withoutSecrets = secretRemover(facts.config);
  try {
    await mkdir(join(scratch, FOLDER));
    for (const [name, value] of Object.entries(contents(facts))) {
      const text =
        typeof value === 'string'
          ? value
          : JSON.stringify(
              value,
              (_, part) => (part instanceof Map ? [...part] : typeof part === 'bigint' ? String(part) : part),
              2,
            );
      await writeFile(join(scratch, FOLDER, name), withoutSecrets(text));
    }
    return (await promisify(execFile)('tar', ['-cz', '-C', scratch, FOLDER], { encoding: 'buffer', maxBuffer: 2 ** 28 })).stdout;
  } finally {
    await rm(scratch, { recursive: true });
  }
}
