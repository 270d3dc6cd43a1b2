// The real daemon, on a machine whose clocks, disk, buses and link are the simulation's.
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../../../gateway/config/load.ts';
import { readHeld, tokensOf } from '../../../gateway/credentials/held.ts';
import { Daemon } from '../../../gateway/daemon.ts';

export class SimulatedGateway {
  id = 'site-1';
  /** Null while it is stopped or stopping. */
  daemon = null;
  diskIsFull = false;
  /** Parts of its file. */
  sending = {};
  remote = { configure: true };
  /** From some moment on, every look at the disk fails, until the crash that this stands for. */
  isDying = false;
  /** Daemons that are on their way out. A crashed one only closes its files. */
  stopping = new Set();
  #process = null;
  #folders = 0;
  #boots = 0;
  #path;

  constructor(run, folder) {
    Object.assign(this, { run, folder });
    this.#path = join(folder, 'gateway.yaml');
    writeFileSync(join(folder, 'token'), 'unenrolled');
    this.dataDir = this.#newFolder();
    this.outbox = { max_size: '1MiB', when_full: run.pick('stop', 'thin', 'drop_oldest'), keep_acked: run.pick('0s', '1h') };
    this.reboot(run.pick(0, -86_400_000));
  }

  get mayStart() {
    return !this.daemon && ![...this.stopping].some(({ isAlive }) => isAlive);
  }

  reboot(errorMs) {
    this.boot = { id: `boot-${++this.#boots}`, atMs: this.run.timers.nowMs() - 5000, ntpHasLied: false };
    this.setClock(errorMs, errorMs === 0 && this.run.chance(0.5));
  }

  setClock(errorMs, byNtp) {
    Object.assign(this.boot, { errorMs, byNtp });
    this.boot.ntpHasLied ||= byNtp && errorMs !== 0;
  }

  start() {
    const { run, boot } = this;
    const process = { isAlive: true };
    const isAlive = () => process.isAlive;
    this.#process = process;
    this.daemon = new Daemon(this.#config(), run.logOf('gateway', isAlive), {
      timers: {
        nowMs: () => run.timers.nowMs() - boot.atMs,
        create(onDue) {
          const timer = run.timers.create(onDue);
          return { set: (atMs) => timer.set(atMs + boot.atMs + 1e-6), dispose: timer.dispose };
        },
      },
      wallMs: () => run.trueMs() + boot.errorMs,
      catchUpWithSleep() {},
      isNtpSynchronized: async () => boot.byNtp,
      bootId: boot.id,
      newEpochId: () =>
        Math.floor(run.random() * 2 ** 32)
          .toString(16)
          .padStart(16, '0'),
      random: run.random,
      diskSpace: () => {
        if (this.isDying && isAlive() && run.chance(0.5)) throw new Error('crash between two transactions');
        return { freeBytes: this.diskIsFull ? 0 : 2 ** 26, totalBytes: 2 ** 26 };
      },
      openLink: (transport, events) => run.plant.openLink(transport, events, isAlive),
      openUplink: (options) => run.link.open(options, isAlive),
    });
  }

  reload() {
    return this.daemon.reload(() => this.#config());
  }

  /** After a crash the next start gets the files as they were at that instant, WAL and all. */
  stop(how) {
    const [daemon, process, { run }] = [this.daemon, this.#process, this];
    run.logOf('fault').info(`${how} stop`);
    if (how === 'crash') {
      run.witness.noteCrash();
      const earlier = this.dataDir;
      this.dataDir = this.#newFolder();
      for (const entry of readdirSync(earlier, { withFileTypes: true }))
        if (entry.isFile() && !entry.name.endsWith('-shm'))
          copyFileSync(join(earlier, entry.name), join(this.dataDir, entry.name));
      process.isAlive = false;
      run.link.dropConnections(({ isAlive }) => !isAlive());
    }
    Object.assign(this, { daemon: null, isDying: false });
    this.stopping.add(process);
    void daemon.stop().then(() => this.stopping.delete(process));
  }

  savedConfig() {
    return loadConfig(this.#path);
  }

  savedToken() {
    return tokensOf(readHeld(this.savedConfig().cloud, this.dataDir))[0];
  }

  #newFolder() {
    const path = join(this.folder, `data-${++this.#folders}`);
    mkdirSync(path);
    return path;
  }

  /** The daemon reads the file again before it tries a version, so the file names the data directory. */
  #config() {
    const { id, remote, outbox, dataDir } = this;
    const cloud = { url: 'mqtt://127.0.0.1:1883', token_file: 'token', ...this.sending };
    writeFileSync(this.#path, JSON.stringify({ id, data_dir: dataDir, cloud, remote, outbox, ...this.run.plant.config() }));
    return this.savedConfig();
  }
}
