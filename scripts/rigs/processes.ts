import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Finished, Resources, type Running, type StartOptions, startProcess } from '../../demo/resources.ts';
import { packagePath } from '../../shared/package.ts';

export const HOLDFAST = packagePath('bin/holdfast.js');
export const HOLDFAST_CLOUD = packagePath('bin/holdfast-cloud.js');

/** The resources of a test, campaign or benchmark. */
export class Scope extends Resources {
  static readonly #open: Scope[] = [];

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
}

export function run(command: string, args: string[], options: StartOptions = {}): Promise<Finished> {
  return startProcess(command, args, options).finished;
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
    const askedAt = performance.now();
    let last: unknown;
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      last = error;
    }
    if (performance.now() > deadline) throw new Error(`Timed out waiting until ${what}`, { cause: last });
    // A probe that starts a program would otherwise take a whole core from what it waits for.
    await sleep(Math.min(500, Math.max(50, performance.now() - askedAt)));
  }
}

/** Waits until a program that has just started prints `text`. If it ends instead, the error has its output. */
export async function untilPrinted({ output }: Running, text: string, timeoutMs?: number): Promise<void> {
  const printed = (): string => output.stdout + output.stderr;
  await until(`"${text}" is printed`, () => printed().includes(text) || output.status !== null, timeoutMs);
  if (output.status !== null) throw new Error(`Ended with status ${output.status}, waiting for "${text}":\n${printed()}`);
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
