// A support archive. It is made of chosen facts, never of copied files: a file's comments may hold anything.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { arch, freemem, release, tmpdir, totalmem, uptime } from 'node:os';
import { join } from 'node:path';
import { VERSION } from '../../shared/package.ts';
import type { Config } from '../config/load.ts';
import { readCatalogueCopy } from '../outbox/catalogue.ts';
import { withPrefix } from '../outbox/notes.ts';
import type { Status } from '../status/status.ts';
import type { Finding } from './finding.ts';

const FOLDER = 'holdfast-support';
const JOURNAL_LINES = 2000;

function listing(folder: string): object[] {
  return (existsSync(folder) ? readdirSync(folder) : []).map((name) => {
    const { size, mode, uid, gid } = statSync(join(folder, name), { throwIfNoEntry: false }) ?? {};
    return { name, size, mode: mode?.toString(8), uid, gid };
  });
}

function contents(findings: Finding[], config: Config | null, status: Status | null): Record<string, unknown> {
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
  const journal = spawnSync('journalctl', ['--unit=holdfast', `--lines=${JOURNAL_LINES}`, '--output=short-iso', '--no-pager'], {
    encoding: 'utf8',
    maxBuffer: 2 ** 24,
  });
  return {
    'findings.json': findings,
    'status.json': status,
    'configuration.json': config,
    'epochs.json': config && withPrefix(readCatalogueCopy(config.dataDir), 'epoch/').map(([, epoch]) => epoch),
    'system.json': { ...system, serial_ports: listing('/dev/serial/by-id'), data_dir: config && listing(config.dataDir) },
    'journal.txt': journal.stdout ?? '',
  };
}

function tokenOf(config: Config | null): string {
  try {
    return config?.cloud ? readFileSync(config.cloud.tokenFile, 'utf8').trim() : '';
  } catch {
    return '';
  }
}

/** Nothing above should hold a secret. This is for one that was pasted where it does not belong. */
function withoutSecrets(text: string, token: string): string {
  return (token ? text.replaceAll(token, '[removed]') : text).replace(/\bhf[a-z]\d?[_:.][\w-]{20,}/g, '[removed]');
}

export function writeBundle(path: string, findings: Finding[], config: Config | null, status: Status | null): void {
  const scratch = mkdtempSync(join(tmpdir(), 'holdfast-'));
  const token = tokenOf(config);
  try {
    mkdirSync(join(scratch, FOLDER));
    for (const [name, value] of Object.entries(contents(findings, config, status))) {
      const text =
        typeof value === 'string'
          ? value
          : JSON.stringify(
              value,
              (_, part) => (part instanceof Map ? [...part] : typeof part === 'bigint' ? String(part) : part),
              2,
            );
      writeFileSync(join(scratch, FOLDER, name), withoutSecrets(text, token));
    }
    writeFileSync(path, execFileSync('tar', ['-cz', '-C', scratch, FOLDER], { maxBuffer: 2 ** 28 }), { flag: 'wx' });
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
