// Wires the gateway together, and owns the order in which its parts start and stop.
import { codeOf, messageOf, UsageError } from '../shared/errors.ts';
import { type Log, silentLog } from '../shared/log.ts';
import { hasValue, Quality } from '../shared/records/quality.ts';
import type { Ratios } from '../shared/records/values.ts';
import { Clock } from './clock/clock.ts';
import { ntpWatch } from './clock/system.ts';
import type { Timer } from './clock/timers.ts';
import { siteHandlers } from './commission/handlers.ts';
import type { Config } from './config/load.ts';
import type { Device } from './config/site.ts';
import { type Machine, thisMachine } from './machine.ts';
import { lockDataDir } from './outbox/lock.ts';
import type { Outbox } from './outbox/outbox.ts';
import { outboxHandlers } from './outbox/reader.ts';
import { Recorder } from './outbox/recorder.ts';
import { type ControlHandlers, serveControl } from './platform/control-socket.ts';
import { createSite } from './poll/create-site.ts';
import type { Poll, Site } from './poll/site.ts';
import { type Alarms, createAlarms } from './rules/alarms.ts';
import { CloudSettings, type Identity, type SavedSettings, SETTINGS_KEY, settingsFor } from './settings/settings.ts';
import { collectStatus } from './status/collect.ts';
import { healthOf, idleLink, type Status } from './status/status.ts';
import type { UplinkHost } from './uplink/session.ts';
import { Uplink } from './uplink/uplink.ts';

const TICK_MS = 1000;
/** How late a commit may be before the daemon counts as stuck. One that fails is not late. */
const COMMIT_OVERDUE_MS = 30_000;

export class Daemon {
  readonly handlers: ControlHandlers;
  readonly #clock: Clock;
  readonly #recorder: Recorder;
  readonly #site: Site;
  readonly #alarms: Alarms;
  readonly #unlock: () => void;
  readonly #watchNtp: () => void;
  readonly #ticker: Timer;
  readonly #commitTimer: Timer;
  readonly #silentDevices = new Set<string>();
  #config: Config;
  #settings: CloudSettings;
  #installation: string | null = null;
  #uplink: Uplink | null = null;
  #configError: string | null = null;
  #closeControl = (): void => {};
  #closeMetrics = (): void => {};

  /** Polling has begun when this returns. */
  constructor(
    config: Config,
    private readonly log: Log,
    private readonly machine: Machine = thisMachine(),
  ) {
    const { timers, openLink } = machine;
    this.#config = config;
    this.#unlock = lockDataDir(config.dataDir);
    this.#commitTimer = timers.create(() => this.#recorder.commitUnlessFailing());
    const epochId = machine.newEpochId();
    // Where the kernel names no boot, each run counts as one, which only forgoes corrections across restarts.
    const bootId = machine.bootId ?? epochId;
    const clock = new Clock({
      monoMs: timers.nowMs,
      wallMs: machine.wallMs,
      catchUp: machine.catchUpWithSleep,
      onTrueTime: (time) => this.#recorder.outbox?.catalogue.setTrueTime(bootId, time),
      onEvent: (event) => {
        if (event.what === 'step') log.warn(`The system clock stepped by ${event.byMs} ms`);
        if (event.what === 'disputed')
          log.warn('Two sources disagree about the time, so readings are unsynced until a third decides');
        this.#recorder.record('clock', event);
      },
    });
    this.#clock = clock;
    this.#recorder = new Recorder({
      dataDir: config.dataDir,
      config: config.outbox,
      gateway: config.id,
      epochId,
      bootId,
      log,
      monoMs: timers.nowMs,
      stamp: (monoMs) => clock.stamp(monoMs),
      diskSpace: () => machine.diskSpace(config.dataDir),
      onWaiting: () => this.#commitTimer.set(timers.nowMs() + this.#config.outbox.commitEveryMs),
      onAccepted: () => this.#uplink?.pump(),
      isLinkUp: () => this.#uplink?.isAcknowledged ?? false,
    });
    clock.trueTime = this.#recorder.outbox?.catalogue.trueTimeOf(bootId, clock.stamp().monoMs) ?? null;
    this.#settings = new CloudSettings(this.#recorder.loadState(SETTINGS_KEY).get(SETTINGS_KEY));
    this.#saveSettings(this.#boundSettings());
    // The epoch is on disk before anyone hears of it.
    this.#recorder.commit();
    this.#site = createSite({ log, timers, openLink, journal: this.#recorder, onPoll: (poll) => this.#onPoll(poll) });
    const ratiosOf = (device: Device): Ratios => this.#settings.ratiosOf(device, clock.trueNowMs());
    this.#alarms = createAlarms({
      log,
      journal: this.#recorder,
      site: this.#site,
      bootId,
      timers,
      now: () => clock.trueNow(),
      latestCloudTimeMs: () => clock.latestCloudTimeMs(),
      ratiosOf,
    });
    this.handlers = {
      ...siteHandlers(this.#site, () => this.#config, ratiosOf),
      ...this.#alarms.handlers,
      ...outboxHandlers(() => this.#recorder.outbox),
      status: () => this.status(),
    };
    this.#alarms.apply(config, this.#settings.value);
    this.#site.apply(config);
    this.#watchNtp = ntpWatch(clock, machine.isNtpSynchronized);
    this.#ticker = timers.create(() => this.#tick());
    this.#tick();
  }

  /** Opens the control socket and the metrics port. Measuring goes on without them. */
  async listen(): Promise<void> {
    try {
      this.#closeControl = await serveControl(this.#config.dataDir, this.handlers);
    } catch (error) {
      const advice = codeOf(error) === 'EROFS' ? '. Check the card; under systemd, name data_dir in ReadWritePaths' : '';
      this.log.error(`The CLI will not be able to reach this daemon: ${messageOf(error)}${advice}`);
    }
    await this.#serveMetrics();
  }

  /** Takes over the configuration that `load` gives. If that throws, the running one stays in force. */
  async reload(load: () => Config): Promise<void> {
    const before = this.#config;
    try {
      const config = load();
      if (config.id !== before.id || config.dataDir !== before.dataDir)
        throw new UsageError('id and data_dir change only with a restart');
      this.#config = config;
    } catch (error) {
      this.#configError = messageOf(error);
      this.log.error(`Not reloading; the running configuration stays in force. ${this.#configError}`);
      return;
    }
    const hasChanged = (key: 'cloud' | 'metrics'): boolean => JSON.stringify(before[key]) !== JSON.stringify(this.#config[key]);
    this.#configError = null;
    this.#recorder.configure(this.#config.outbox);
    this.#recorder.record('config', { what: 'reloaded', devices: this.#config.devices.length });
    this.#alarms.apply(this.#config, this.#settings.value);
    this.#site.apply(this.#config);
    this.#recorder.commit();
    if (hasChanged('metrics')) await this.#serveMetrics();
    if (hasChanged('cloud')) {
      await this.#uplink?.stop();
      this.#uplink = null;
    }
    this.log.info('Reloaded the configuration');
  }

  status(): Status {
    return collectStatus({
      id: this.#config.id,
      devices: this.#config.devices,
      recorder: this.#recorder,
      clock: this.#clock,
      site: this.#site,
      settings: this.#settings,
      link: this.#uplink?.status() ?? idleLink(this.#config.cloud ? 'disconnected' : 'not_configured'),
      activeAlarms: this.#alarms.activeCount(),
      configError: this.#configError,
    });
  }

  /** True while polls and commits are being attempted, whether or not meters, link or disk let them succeed. */
  isProgressing(): boolean {
    const waitedMs = this.machine.timers.nowMs() - (this.#recorder.waitingSinceMs ?? Number.POSITIVE_INFINITY);
    return this.#site.isProgressing() && waitedMs < this.#config.outbox.commitEveryMs + COMMIT_OVERDUE_MS;
  }

  async stop(): Promise<void> {
    this.#ticker.dispose();
    this.#closeMetrics();
    this.#recorder.commit();
    await this.#alarms.stop();
    await this.#site.stop();
    this.#recorder.commit();
    await this.#uplink?.stop();
    this.#uplink = null;
    this.#closeControl();
    this.#recorder.close();
    this.#commitTimer.dispose();
    this.#unlock();
  }

  #onPoll(poll: Poll): void {
    this.#recorder.addReading(poll.device.layout, poll.monoMs, poll);
    this.#alarms.onPoll(poll);
    const quality = poll.qualities?.[0] ?? Quality.good;
    if (quality === Quality.backed_off) this.#silentDevices.add(poll.device.id);
    else if (hasValue(quality)) this.#silentDevices.delete(poll.device.id);
    if (this.#recorder.isBrimming) this.#recorder.commitUnlessFailing();
  }

  #tick(): void {
    const { id, cloud } = this.#config;
    const { outbox } = this.#recorder;
    this.#ticker.set(this.machine.timers.nowMs() + TICK_MS);
    this.#watchNtp();
    this.#recorder.tick();
    if (cloud && outbox) this.#uplink ??= new Uplink(id, cloud, this.#uplinkHost(outbox), this.machine);
    this.#uplink?.tick();
  }

  #uplinkHost(outbox: Outbox): UplinkHost {
    const recorder = this.#recorder;
    return {
      outbox,
      log: this.log,
      clock: this.#clock,
      monoMs: this.machine.timers.nowMs,
      backlogBytesPerSecond: () => this.#config.cloud?.backlogBytesPerSecond ?? null,
      settings: () => this.#settings.value,
      health: () => healthOf(this.status()),
      news: () =>
        [
          recorder.noRoom !== null,
          this.#alarms.activeCount(),
          this.#clock.steps,
          this.#clock.trueTime?.revision,
          this.#settings.value.version,
          this.#silentDevices.size,
        ].join(),
      ruleReport: (full) => this.#alarms.report(full, this.#clock.status().error_ms ?? 0),
      onInstallation: (installation) => {
        this.#installation = installation;
        this.#applySettings(this.#boundSettings());
      },
      onSettings: (settings) => this.#applySettings({ ...settings, cameFor: this.#identity() }),
      onCommand: (request) => this.#alarms.onCloudCommand(request),
    };
  }

  #identity(): Identity {
    return { gateway: this.#config.id, installation: this.#installation };
  }

  #boundSettings(): SavedSettings | undefined {
    return settingsFor(this.#settings.saved, this.#identity(), this.#recorder.outbox?.previousGateway ?? null);
  }

  #saveSettings(saved: SavedSettings | undefined): void {
    const before = this.#settings;
    if (saved === before.saved) return;
    this.#settings = new CloudSettings(saved);
    this.#recorder.saveState(SETTINGS_KEY, saved);
    const { version } = this.#settings.value;
    if (version !== before.value.version) this.#recorder.record('config', { what: 'settings', version });
    if (!saved) this.log.warn('Dropped the rules, ratios and policies that came for another gateway id or from another cloud');
  }

  #applySettings(saved: SavedSettings | undefined): void {
    if (saved === this.#settings.saved) return;
    this.#saveSettings(saved);
    this.#alarms.apply(this.#config, this.#settings.value);
    this.#recorder.commit();
  }

  async #serveMetrics(): Promise<void> {
    this.#closeMetrics();
    const { metrics } = this.#config;
    if (metrics)
      this.#closeMetrics = (await import('./status/prometheus.ts')).serveMetrics(metrics, () => this.status(), this.log);
  }
}

/** For a command that must be recorded while no daemon runs: a short epoch of its own, with no uplink. */
export async function withBriefDaemon<T>(config: Config, work: (handlers: ControlHandlers) => Promise<T>): Promise<T> {
  const daemon = new Daemon({ ...config, cloud: null }, silentLog);
  try {
    return await work(daemon.handlers);
  } finally {
    await daemon.stop();
  }
}
