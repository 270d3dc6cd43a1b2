// Real gateway and cloud processes, for tests, the fault campaign and the benchmark.
import { GatewayProcess } from '../../demo/gateway-process.ts';
import type { Finished, Running } from '../../demo/resources.ts';
import type { Status } from '../../gateway/status/status.ts';
import { freePort, HOLDFAST_CLOUD, mustRun, run, type Scope, untilPrinted } from './processes.ts';

export class GatewayRig extends GatewayProcess {
  /** Waits until this many more records have been accepted. */
  async accepts(records: number): Promise<Status> {
    const { accepted_seq } = (await this.status()).outbox;
    return this.until(`${records} more records are accepted`, ({ outbox }) => outbox.accepted_seq >= accepted_seq + records);
  }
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
    await untilPrinted(this.process, 'Serving');
  }

  cli(...args: string[]): Promise<Finished> {
    return run(this.program, args, { env: this.env });
  }

  /** Returns its token. */
  async addGateway(id: string): Promise<string> {
    return JSON.parse(await mustRun(this.program, ['gateway', 'add', id, '--json'], { env: this.env })).token;
  }
}
