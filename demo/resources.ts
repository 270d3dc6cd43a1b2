import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Owns servers, temporary folders and child processes, and takes them down again in reverse order. */
export class Resources {
  #closers: (() => unknown)[] = [];

  defer(closer: () => unknown): void {
    this.#closers.push(closer);
  }

  folder(): string {
    const path = mkdtempSync(join(tmpdir(), 'holdfast-'));
    this.defer(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  start(command: string, args: string[], options: StartOptions = {}): Running {
    const running = startProcess(command, args, options);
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

export function startProcess(command: string, args: string[], options: StartOptions): Running {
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
