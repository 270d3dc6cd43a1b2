// Real gateway and cloud processes, for tests, the fault campaign and the benchmark.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { askDaemon } from '../../gateway/platform/control-socket.ts';
import type { Status } from '../../gateway/status/status.ts';
import { type Finished, freePort, HOLDFAST, HOLDFAST_CLOUD, mustRun, type Running, run, type Scope, until } from './processes.ts';

export interface GatewaySetup {
  id?: string;
  cloud?: { port: number; token: string; [key: string]: unknown };
  /** A temporary folder by default. */
  dataDir?: string;
  /** The rest of the configuration file: buses, devices, rules, outbox. */
  config?: object;
}

export class GatewayRig {
  readonly id: string;
  readonly configPath: string;
  readonly dataDir: string;
  /** Another version's, for a test of upgrades. */
  program = HOLDFAST;
  /** The daemon that was started last. */
  process!: Running;

  /** Writes the configuration. Nothing runs until `start`. */
  constructor(
    private readonly scope: Scope,
    private readonly setup: GatewaySetup,
  ) {
    const folder = scope.folder();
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
    this.process = this.scope.start(command as string, args, { env });
    return this.process;
  }

  /** Launches it, and resolves once it answers. */
  async start(env?: NodeJS.ProcessEnv, launcher: string[] = []): Promise<this> {
    this.launch(env, launcher);
    await until('the gateway answers', async () => this.process.output.status !== null || this.status());
    if (this.process.output.status !== null) throw new Error(`The gateway did not start:\n${this.process.output.stderr}`);
    return this;
  }

  /** Straight from the control socket, which is much cheaper than the CLI. */
  status(): Promise<Status> {
    return askDaemon(this.dataDir, 'status');
  }

  async until(what: string, holds: (status: Status) => unknown, timeoutMs?: number): Promise<Status> {
    let last: Status | undefined;
    const probe = async (): Promise<unknown> => {
      last = await this.status();
      return holds(last);
    };
    await until(what, probe, timeoutMs).catch((error: Error) => {
      throw new Error(`${error.message}\n${JSON.stringify(last)}\n${this.process.output.stderr}`);
    });
    return last as Status;
  }

  /** Waits until this many more records have been accepted. */
  async accepts(records: number): Promise<Status> {
    const { accepted_seq } = (await this.status()).outbox;
    return this.until(`${records} more records are accepted`, ({ outbox }) => outbox.accepted_seq >= accepted_seq + records);
  }

  drained(timeoutMs?: number): Promise<Status> {
    return this.until('all is acknowledged', ({ link, outbox }) => link.state === 'connected' && outbox.pending === 0, timeoutMs);
  }

  cli(...args: string[]): Promise<Finished> {
    return run(this.program, [...args, '--config', this.configPath]);
  }

  /** `epoch seq digest` of every record in the outbox, as the CLI exports them. */
  async identities(): Promise<string[]> {
    const lines = await mustRun(this.program, ['outbox', 'export', '--records', '--json', '--config', this.configPath]);
    return lines
      .split('\n')
      .filter(Boolean)
      .map((line) => identityOf(JSON.parse(line)));
  }
}

export function identityOf({ epoch, seq, digest }: Record<string, unknown>): string {
  return `${epoch} ${seq} ${digest}`;
}

export class CloudRig {
  /** The server that was started last. */
  process!: Running;

  private constructor(
    private readonly scope: Scope,
    private readonly env: NodeJS.ProcessEnv,
    private readonly args: string[],
    readonly mqttPort: number,
    readonly httpPort: number,
    /** Another version's, for a test of upgrades. */
    public program: string,
  ) {}

  /** `holdfast-cloud serve` on free ports. `env` holds DATABASE_URL and whatever else it should see. */
  static async start(scope: Scope, env: NodeJS.ProcessEnv, args: string[] = [], program = HOLDFAST_CLOUD): Promise<CloudRig> {
    const cloud = new CloudRig(scope, env, args, await freePort(), await freePort(), program);
    await cloud.start();
    return cloud;
  }

  /** Starts it again on the same ports. */
  async start(): Promise<void> {
    const ports = ['--mqtt-port', String(this.mqttPort), '--http-port', String(this.httpPort)];
    this.process = this.scope.start(this.program, ['serve', ...ports, ...this.args], { env: this.env });
    const { output } = this.process;
    await until('the cloud is serving', () => output.status !== null || output.stderr.includes('Serving'));
    if (output.status !== null) throw new Error(`The cloud did not start:\n${output.stderr}`);
  }

  cli(...args: string[]): Promise<Finished> {
    return run(this.program, args, { env: this.env });
  }

  /** Returns its token. */
  async addGateway(id: string): Promise<string> {
    return JSON.parse(await mustRun(this.program, ['gateway', 'add', id, '--json'], { env: this.env })).token;
  }
}
