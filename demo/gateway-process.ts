// A real `holdfast run` as a child process.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { askDaemon } from '../gateway/platform/control-socket.ts';
import type { Status } from '../gateway/status/status.ts';
import { packagePath } from '../shared/package.ts';
import { type Finished, type Resources, type Running, startProcess } from './resources.ts';

export interface GatewaySetup {
  id?: string;
  cloud?: { port: number; token: string; [key: string]: unknown };
  /** A temporary folder by default. */
  dataDir?: string;
  /** The rest of the configuration file: buses, devices, rules, outbox. */
  config?: object;
}

export class GatewayProcess {
  readonly id: string;
  readonly configPath: string;
  readonly dataDir: string;
  program = packagePath('bin/holdfast.js');
  /** The daemon that was started last. */
  process!: Running;

  /** Writes the configuration. Nothing runs until `start`. */
  constructor(
    private readonly resources: Resources,
    private readonly setup: GatewaySetup,
  ) {
    const folder = resources.folder();
    this.id = setup.id ?? 'site';
    this.configPath = join(folder, 'gateway.yaml');
    this.dataDir = setup.dataDir ?? join(folder, 'data');
    if (setup.cloud) writeFileSync(join(folder, 'token'), `${setup.cloud.token}\n`);
    this.configure(setup.config ?? {});
  }

  configure(config: object): void {
    const { port, token: _, ...more } = this.setup.cloud ?? { port: 0, token: '' };
    const cloud = port ? { url: `mqtt://127.0.0.1:${port}`, token_file: 'token', ...more } : undefined;
    writeFileSync(
      this.configPath,
      stringify({ id: this.id, data_dir: this.dataDir, cloud, ...config }, { aliasDuplicateObjects: false }),
    );
  }

  /** `launcher` is a command that ends by executing its further arguments. */
  launch(env?: NodeJS.ProcessEnv, launcher: string[] = []): Running {
    const [command, ...args] = [...launcher, process.execPath, this.program, 'run', '--config', this.configPath];
    this.process = this.resources.start(command as string, args, { env });
    return this.process;
  }

  /** Launches it, and resolves once it answers. */
  async start(env?: NodeJS.ProcessEnv, launcher: string[] = []): Promise<this> {
    this.launch(env, launcher);
    await this.until('the gateway answers', () => true);
    return this;
  }

  /** Straight from the control socket, which is much cheaper than the CLI. */
  status(): Promise<Status> {
    return askDaemon(this.dataDir, 'status');
  }

  /** Waits for a status that `holds`, and gives up if the daemon has ended. */
  async until(what: string, holds: (status: Status) => unknown, timeoutMs = 60_000): Promise<Status> {
    const deadline = performance.now() + timeoutMs;
    let last: Status | undefined;
    while (performance.now() < deadline && this.process.output.status === null) {
      try {
        last = await this.status();
        if (holds(last)) return last;
      } catch {
        // It is still starting, or its status lacks what `holds` looks at.
      }
      await sleep(50);
    }
    throw new Error(`Gave up waiting until ${what}\n${JSON.stringify(last)}\n${this.process.output.stderr}`);
  }

  drained(timeoutMs?: number): Promise<Status> {
    return this.until('all is acknowledged', ({ link, outbox }) => link.state === 'connected' && outbox.pending === 0, timeoutMs);
  }

  cli(...args: string[]): Promise<Finished> {
    return startProcess(this.program, [...args, '--config', this.configPath], {}).finished;
  }

  /** The rows of `holdfast outbox export`. */
  async exported(...options: string[]): Promise<Record<string, unknown>[]> {
    const { status, stdout, stderr } = await this.cli('outbox', 'export', '--json', ...options);
    if (status !== 0) throw new Error(`The outbox could not be exported:\n${stderr}`);
    return (stdout.match(/[^\n]+/g) ?? []).map((line) => JSON.parse(line));
  }

  /** `epoch seq digest` of every record in the outbox. */
  async identities(): Promise<string[]> {
    return (await this.exported('--records')).map(identityOf);
  }
}

export function identityOf({ epoch, seq, digest }: Record<string, unknown>): string {
  return `${epoch} ${seq} ${digest}`;
}
