import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../../shared/package.ts';

export const HOLDFAST = packagePath('bin/holdfast.js');
export const HOLDFAST_CLOUD = packagePath('bin/holdfast-cloud.js');

/** Owns what a test, campaign or benchmark starts, and takes it all down again in reverse order. */
export class Scope {
  static readonly #open: Scope[] = [];
  #closers: (() => unknown)[] = [];

  /** For a program. The scope closes on Ctrl-C too, so that no server or mount is left behind. */
  static async within<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
    const scope = new Scope();
    if (Scope.#open.push(scope) === 1) process.once('SIGINT', Scope.#interrupt);
    try {
      return await work(scope);
    } finally {
      await scope.close();
      Scope.#open.splice(Scope.#open.indexOf(scope), 1);
      if (Scope.#open.length === 0) process.off('SIGINT', Scope.#interrupt);
    }
  }

  static async #interrupt(): Promise<void> {
    for (const scope of Scope.#open.toReversed()) await scope.close();
    process.exit(130);
  }

  defer(closer: () => unknown): void {
    this.#closers.push(closer);
  }

  folder(): string {
    const path = mkdtempSync(join(tmpdir(), 'holdfast-'));
    this.defer(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  start(command: string, args: string[], options: StartOptions = {}): Running {
    const running = start(command, args, options);
    this.defer(() => running.stop('SIGKILL'));
    return running;
  }

  async close(): Promise<void> {
    for (const closer of this.#closers.splice(0).reverse()) await closer();
  }
}

export interface StartOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
}

export interface Finished {
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  pid: number;
  output: Finished;
  finished: Promise<Finished>;
  signal(name: NodeJS.Signals): void;
  stop(name?: NodeJS.Signals): Promise<Finished>;
}

// A crash skips every scope's clean-up, and must still leave no server running.
const children = new Set<ChildProcess>();
process.once('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

function start(command: string, args: string[], options: StartOptions): Running {
  const [program, all] = command.endsWith('.js') ? [process.execPath, [command, ...args]] : [command, args];
  const child = spawn(program, all, { ...options, env: { ...process.env, ...options.env }, stdio: ['ignore', 'pipe', 'pipe'] });
  children.add(child.once('exit', () => children.delete(child)));
  const output: Finished = { status: null, stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      output[name] += text;
    });
  }
  const finished = once(child, 'close').then(([status]) => Object.assign(output, { status }));
  const signal = (name: NodeJS.Signals): void => void child.kill(name);
  return {
    pid: child.pid ?? -1,
    output,
    finished,
    signal,
    stop(name = 'SIGTERM'): Promise<Finished> {
      signal(name);
      return finished;
    },
  };
}

export function run(command: string, args: string[], options: StartOptions = {}): Promise<Finished> {
  return start(command, args, options).finished;
}

/** The standard output of a command that must succeed. */
export async function mustRun(command: string, args: string[], options: StartOptions = {}): Promise<string> {
  const { status, stdout, stderr } = await run(command, args, options);
  if (status !== 0) throw new Error(`${command} ${args.join(' ')} ended with status ${status}:\n${stderr}${stdout}`);
  return stdout;
}

const handedOut = new Set<number>();

/** A port below the ephemeral range, so no outgoing connection takes it while its server is down for a restart. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const server = createServer().listen(port, '127.0.0.1');
    const free = await once(server, 'listening').then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => server.close(resolve));
    if (free && !handedOut.has(port)) {
      handedOut.add(port);
      return port;
    }
  }
}

/** Waits until `probe` gives something truthy. A throw counts as "not yet". */
export async function until<T>(what: string, probe: () => T | Promise<T>, timeoutMs = 60_000): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    let last: unknown;
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      last = error;
    }
    if (performance.now() > deadline) throw new Error(`Timed out waiting until ${what}`, { cause: last });
    await sleep(50);
  }
}

/** Where a need is not met, a suite is skipped with the reason. In CI it fails instead. */
function isMet(met: boolean, reason: string): boolean {
  if (met) return true;
  if (process.env.CI) throw new Error(`This suite ${reason}`);
  console.warn(`Skipped: ${reason}`);
  return false;
}

export function isRoot(): boolean {
  return isMet(process.getuid?.() === 0, 'needs root');
}

export function hasTools(...tools: string[]): boolean {
  const folders = ['/', '/usr/sbin', ...(process.env.PATH ?? '').split(delimiter)];
  const missing = tools.filter((tool) => !folders.some((folder) => existsSync(join(folder, tool))));
  return isMet(missing.length === 0, `needs ${missing.join(', ')}; .ci/run lists the Debian packages`);
}
