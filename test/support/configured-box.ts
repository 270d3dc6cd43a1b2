// A daemon of the virtual fleet that loads a real file, with a data directory beside it, as `holdfast run` does.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadConfig } from '../../gateway/config/load.ts';
import { Daemon } from '../../gateway/daemon.ts';
import { silentLog } from '../../shared/log.ts';
import { Plant } from './simulation/plant.ts';

let boots = 0;

/** Units 2 and 3 answer, and no other does. */
export const meter = (name, unit, more = '') =>
  `  - { name: ${name}, bus: lan, unit: ${unit}, every: 2s, points: [{ name: v, table: holding, address: 0, type: u16 }]${more} }\n`;
export const siteOf = (...devices) => `buses:\n  lan: { tcp: "127.0.0.1:502" }\ndevices:\n${devices.join('')}`;

export class ConfiguredBox {
  daemon = null;
  remote = '{ configure: true }';
  /** The cloud cannot be reached while this is true of the configuration in force. */
  isCutOff = () => false;
  #process = null;

  constructor(fleet, scope, { id, token }) {
    Object.assign(this, { fleet, scope, id, folder: scope.folder(), plant: new Plant(fleet.link.run) });
    this.put('token', token);
  }

  get path() {
    return join(this.folder, 'gateway.yaml');
  }

  get text() {
    return readFileSync(this.path, 'utf8');
  }

  get devices() {
    return this.daemon.status().devices.map(({ name }) => name);
  }

  get warnings() {
    return this.daemon.status().warnings.flatMap(({ code }) => (code.startsWith('CONFIG') ? code : []));
  }

  put(name, text) {
    mkdirSync(dirname(join(this.folder, name)), { recursive: true });
    writeFileSync(join(this.folder, name), text);
  }

  write(site = '') {
    const cloud = 'cloud:\n  url: mqtt://127.0.0.1:1883\n  token_file: token\n';
    this.put('gateway.yaml', `id: ${this.id}\ndata_dir: data\nremote: ${this.remote}\n${cloud}${site}`);
    return this;
  }

  start() {
    const { link } = this.fleet;
    const { timers, trueMs, random } = link.run;
    const process = { isAlive: true };
    const isAlive = () => process.isAlive;
    const boot = String(++boots).padStart(16, 'b');
    this.#process = process;
    this.daemon = new Daemon(loadConfig(this.path), silentLog, {
      ...{ timers, random, wallMs: trueMs, bootId: boot, newEpochId: () => boot },
      catchUpWithSleep() {},
      isNtpSynchronized: async () => true,
      diskSpace: () => ({ freeBytes: 2 ** 30, totalBytes: 2 ** 30 }),
      openLink: (transport, events) => this.plant.openLink(transport, events, isAlive),
      openUplink: (options) => link.open(options, () => isAlive() && !this.isCutOff(options)),
    });
    return this;
  }

  reload() {
    return this.daemon.reload(() => loadConfig(this.path));
  }

  /** The next start gets the files as they are at this instant. */
  crash() {
    const former = this.folder;
    this.folder = this.scope.folder();
    cpSync(former, this.folder, { recursive: true, filter: (path) => !path.endsWith('-shm') });
    this.#process.isAlive = false;
    this.fleet.link.dropConnections(({ isAlive }) => !isAlive());
    return this.stop();
  }

  async stop() {
    let isStopped = !this.daemon;
    void this.daemon?.stop().then(() => {
      isStopped = true;
    });
    this.daemon = null;
    while (!isStopped) await this.fleet.pass(1);
    return this;
  }
}
