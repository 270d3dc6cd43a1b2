import { chmodSync, chownSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import type { Running, StartOptions } from '../../demo/resources.ts';
import { freePort, mustRun, type Scope, until } from './processes.ts';

const DEBIAN_FOLDER = '/usr/lib/postgresql';
const newest = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER).sort().at(-1) : undefined;

/** Debian keeps the server's programs off the PATH. */
export function postgresTool(name: string): string {
  return newest ? join(DEBIAN_FOLDER, newest, 'bin', name) : name;
}

/** Settings that an administrator may have chosen, and under which our SQL would fail or mean something else. */
export const UNUSUAL_SETTINGS: Record<string, string> = {
  DateStyle: 'SQL,DMY',
  IntervalStyle: 'sql_standard',
  TimeZone: 'Pacific/Chatham',
  timezone_abbreviations: 'India',
  client_encoding: 'LATIN1',
  bytea_output: 'escape',
  extra_float_digits: '-3',
  standard_conforming_strings: 'off',
  backslash_quote: 'off',
  array_nulls: 'off',
  transform_null_equals: 'on',
  quote_all_identifiers: 'on',
  exit_on_error: 'on',
  search_path: 'nowhere',
  default_transaction_isolation: 'serializable',
  default_transaction_deferrable: 'on',
  plan_cache_mode: 'force_generic_plan',
  jit: 'on',
  statement_timeout: '900ms',
  lock_timeout: '1ms',
  idle_in_transaction_session_timeout: '1ms',
  idle_session_timeout: '5s',
  synchronous_commit: 'off',
};

/** As PGOPTIONS and a URL's `options` take them. */
export function asOptions(settings: Record<string, string>): string {
  return Object.entries(settings)
    .map(([name, value]) => `-c ${name}=${value}`)
    .join(' ');
}

export interface Postgres {
  /** The database named `postgres`. */
  url: string;
  port: number;
  /** The server and its backends. */
  pids(): number[];
  /** Makes an empty database and returns its URL. `options` are those of CREATE DATABASE. */
  createDatabase(options?: string): Promise<string>;
  /** SIGKILL for every process of the server. */
  kill(): Promise<void>;
  start(): Promise<void>;
}

/** One query on a connection of its own, so it works across restarts. bigint comes as text. */
export async function queryOnce<Row = Record<string, unknown>>(url: string, text: string, values?: unknown[]): Promise<Row[]> {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Hands the folder to a user that a server agrees to run as. */
export async function unprivileged(folder: string): Promise<StartOptions> {
  if (process.getuid?.() !== 0) return { cwd: folder };
  const [uid, gid] = [Number(await mustRun('id', ['-u', 'nobody'])), Number(await mustRun('id', ['-g', 'nobody']))];
  chownSync(folder, uid, gid);
  chmodSync(folder, 0o755);
  return { uid, gid, cwd: folder };
}

/** A real server on a free port and a temporary folder. `settings` are server parameters, such as `fsync: 'off'`. */
export async function startPostgres(scope: Scope, settings: Record<string, string> = {}): Promise<Postgres> {
  const folder = scope.folder();
  const data = join(folder, 'data');
  const user = await unprivileged(folder);
  const port = await freePort();
  const url = `postgres://holdfast@127.0.0.1:${port}/postgres`;
  await mustRun(
    postgresTool('initdb'),
    ['-D', data, '-U', 'holdfast', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
    user,
  );
  const parameters = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    dynamic_shared_memory_type: 'mmap',
    ...settings,
  };
  const args = ['-D', data, ...Object.entries(parameters).flatMap(([name, value]) => ['-c', `${name}=${value}`])];
  let server: Running;
  let databases = 0;

  async function start(): Promise<void> {
    server = scope.start(postgresTool('postgres'), args, user);
    await until('PostgreSQL answers', () => {
      // It refuses to start while a process of the killed server lingers.
      if (server.output.status !== null) server = scope.start(postgresTool('postgres'), args, user);
      return queryOnce(url, 'select 1');
    });
    const running = server;
    scope.defer(() => running.stop('SIGQUIT'));
  }

  function pids(): number[] {
    const children = readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, 'utf8');
    return [server.pid, ...children.split(' ').filter(Boolean).map(Number)];
  }

  await start();
  return {
    url,
    port,
    pids,
    start,
    async createDatabase(options = '') {
      const name = `db${++databases}`;
      await queryOnce(url, `create database ${name} ${options}`);
      return url.replace(/postgres$/, name);
    },
    async kill() {
      server.signal('SIGSTOP');
      for (const child of pids().slice(1)) process.kill(child, 'SIGKILL');
      await server.stop('SIGKILL');
    },
  };
}
