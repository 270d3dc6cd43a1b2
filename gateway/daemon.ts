// Wires the gateway together, and owns the order in which its parts start and stop.
import { codeOf, messageOf, UsageError } from '../shared/errors.ts';
import { type Log, silentLog } from '../shared/log.ts';
import type { Ratios } from '../shared/records/values.ts';
import type { CommandBody } from '../shared/rules/events.ts';
import type { Device } from '../shared/site/site.ts';
import { Budget } from './budget/budget.ts';
import type { Clock } from './clock/clock.ts';
import { ntpWatch } from './clock/system.ts';
import type { Timer } from './clock/timers.ts';
import { siteHandlers } from './commission/handlers.ts';
import type { Config } from './config/load.ts';
import { Credentials } from './credentials/credentials.ts';
import { type Machine, thisMachine } from './machine.ts';
import { lockDataDir } from './outbox/lock.ts';
import type { Outbox } from './outbox/outbox.ts';
import { outboxHandlers } from './outbox/reader.ts';
import type { Recorder } from './outbox/recorder.ts';
import { startRecording } from './outbox/recording.ts';
import { Pipeline } from './pipeline/pipeline.ts';
import { type ControlHandlers, serveControl } from './platform/control-socket.ts';
import { startRemote } from './remote/start.ts';
import { Restatement } from './rules/restate.ts';
import { SettingsReceiver } from './settings/receiver.ts';
import { collectStatus, outboxStatus } from './status/collect.ts';
import { healthOf, idleLink, type Status } from './status/status.ts';
import { budgetWarningsOf } from './status/warnings.ts';
import { checkedSunSpecFor, type SunSpec, sunSpecFor } from './sunspec/load.ts';
import { Calls } from './uplink/calls.ts';
import type { UplinkContext } from './uplink/session.ts';
import { Uplink } from './uplink/uplink.ts';

const TICK_MS = 1000;
/** Records that have waited no longer than this for their ack are live, and no backlog. */
const LIVE_WITHIN_MS = 5000;
/** How late a commit may be before the daemon counts as stuck. One that fails is not late. */
const COMMIT_OVERDUE_MS = 30_000;

export class Daemon {
  readonly handlers: ControlHandlers;
  readonly #clock: Clock;
  readonly #recorder: Recorder;
  readonly #settings: SettingsReceiver;
  readonly #pipeline: Pipeline;
  readonly #restatement: Restatement;
  readonly #calls: Calls;
  readonly #credentials: Credentials;
  readonly #budget: Budget;
  readonly #remote: ReturnType<typeof startRemote>;
  readonly #stopping = new AbortController();
  readonly #unlock: () => void;
  readonly #watchNtp: () => void;
  readonly #ticker: Timer;
  readonly #commitTimer: Timer;
  /** As the file has it, and with the points that have been found on SunSpec devices. */
  #declared: Config;
  #config: Config;
  #sunSpecDevices: InstanceType<SunSpec['SunSpecDevices']> | null = null;
  #uplink: Uplink | null = null;
  #configError: string | null = null;
  #closeControl = (): void => {};
  #closeMetrics = (): void => {};

  /** Polling has begun when this returns. */
  constructor(
    config: Config,
    private readonly log: Log,
    private readonly machine: Machine = thisMachine(),
    /** From `checkedSunSpecFor`. */
    private sunspec: SunSpec | null = null,
  ) {
    const { timers, openLink } = machine;
    this.#declared = this.#config = config;
    this.#unlock = lockDataDir(config.dataDir);
    this.#commitTimer = timers.create(() => this.#recorder.commitUnlessFailing());
    const epochId = machine.newEpochId();
    // Where the kernel names no boot, each run counts as one, which only forgoes corrections across restarts.
    const bootId = machine.bootId ?? epochId;
    const { clock, recorder } = startRecording({
      dataDir: config.dataDir,
      config: config.outbox,
      gateway: config.id,
      epochId,
      bootId,
      log,
      monoMs: timers.nowMs,
      wallMs: machine.wallMs,
      catchUp: machine.catchUpWithSleep,
      diskSpace: () => machine.diskSpace(config.dataDir),
      onWaiting: () => this.#commitTimer.set(timers.nowMs() + this.#config.outbox.commitEveryMs),
      onAccepted: () => this.#uplink?.pump(),
      onEventRefused: () => this.#restatement.noteGap(),
      isLinkUp: () => this.#uplink?.isAcknowledged ?? false,
    });
    this.#clock = clock;
    this.#recorder = recorder;
    this.#restatement = new Restatement(recorder, () => this.#pipeline.restate(), recorder.outbox?.previousGateway ?? null);
    this.#settings = new SettingsReceiver({
      log,
      journal: recorder,
      gateway: config.id,
      previousGateway: recorder.outbox?.previousGateway ?? null,
      onChange: (settings) => this.#pipeline.applySettings(this.#config, settings),
    });
    // The epoch is on disk before anyone hears of it.
    this.#recorder.commit();
    const ratiosOf = (device: Device): Ratios => this.#settings.current.ratiosOf(device, clock.trueNowMs());
    const pipeline = new Pipeline({ clock, recorder, log, timers, openLink, bootId, ratiosOf });
    this.#pipeline = pipeline;
    this.handlers = {
      ...siteHandlers(pipeline.site, () => this.#config, ratiosOf),
      ...outboxHandlers(() => recorder.outbox),
      alarms: pipeline.alarms.view,
      command: pipeline.commands.runByHand,
      status: () => this.status(),
    };
    this.#apply();
    this.#budget = new Budget({ journal: recorder, clock, log, monoMs: timers.nowMs, config: () => this.#config });
    this.#calls = new Calls(timers.nowMs);
    this.#credentials = new Credentials(config.dataDir, log, { ...machine, openUplink: this.#budget.meter(machine.openUplink) });
    this.#remote = startRemote({
      calls: this.#calls,
      credentials: this.#credentials,
      allowance: this.#budget,
      log,
      timers,
      journal: recorder,
      handlers: this.handlers,
      stopping: this.#stopping.signal,
      config: () => this.#config,
      reload: (load) => this.reload(load),
      status: () => this.status(),
    });
    this.#watchNtp = ntpWatch(clock, machine.isNtpSynchronized);
    this.#ticker = timers.create(() => this.#tick());
    this.#tick();
  }

  /** For a command that must be recorded while no daemon runs: a short epoch of its own, with no uplink. */
  static async runOneCommand(config: Config, params: unknown): Promise<CommandBody> {
    const daemon = new Daemon({ ...config, cloud: null }, silentLog, thisMachine(), await sunSpecFor(config));
    try {
      // Whoever stopped the daemon may be working on the pump, and expects this one write and no rule's.
      daemon.#pipeline.alarms.stop();
      return await daemon.#pipeline.commands.runByHand(params);
    } finally {
      await daemon.stop();
    }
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
      this.sunspec = (await checkedSunSpecFor(config)) ?? this.sunspec;
      if (this.#stopping.signal.aborted) return;
      this.#declared = this.#config = config;
    } catch (error) {
      this.#configError = messageOf(error);
      this.log.error(`Not reloading; the running configuration stays in force. ${this.#configError}`);
      return;
    }
    const hasChanged = (key: 'cloud' | 'metrics'): boolean => JSON.stringify(before[key]) !== JSON.stringify(this.#config[key]);
    this.#configError = null;
    this.#recorder.configure(this.#config.outbox);
    this.#recorder.record('config', { what: 'reloaded', devices: this.#config.devices.length });
    this.#sunSpecDevices?.doubtAll();
    this.#apply();
    this.#recorder.commit();
    this.#remote.onReload();
    if (hasChanged('metrics')) await this.#serveMetrics();
    if (hasChanged('cloud')) {
      await this.#uplink?.stop();
      this.#uplink = null;
    }
    this.log.info('Reloaded the configuration');
  }

  status(): Status {
    const status = collectStatus({
      config: this.#config,
      recorder: this.#recorder,
      clock: this.#clock,
      pipeline: this.#pipeline,
      settings: this.#settings.current,
      link: this.#uplink?.status() ?? idleLink(this.#config.cloud ? 'disconnected' : 'not_configured'),
      configError: this.#configError,
    });
    if (this.#config.cloud) status.data = this.#budget.status();
    if (status.data) status.warnings.push(...budgetWarningsOf(status.data));
    if (this.sunspec) status.warnings.push(...this.sunspec.warningsOf(this.#config));
    return status;
  }

  /** True while polls and commits are being attempted, whether or not meters, link or disk let them succeed. */
  isProgressing(): boolean {
    const waitedMs = this.machine.timers.nowMs() - (this.#recorder.waitingSinceMs ?? Number.POSITIVE_INFINITY);
    return this.#pipeline.site.isProgressing() && waitedMs < this.#config.outbox.commitEveryMs + COMMIT_OVERDUE_MS;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#ticker.dispose();
    this.#sunSpecDevices?.stop();
    this.#closeMetrics();
    this.#recorder.commit();
    await this.#pipeline.stop();
    this.#recorder.commit();
    await this.#uplink?.stop();
    this.#uplink = null;
    this.#budget.save();
    this.#closeControl();
    this.#recorder.close();
    this.#commitTimer.dispose();
    this.#unlock();
  }

  #apply(): void {
    const { sunspec, log } = this;
    if (sunspec) {
      this.#sunSpecDevices ??= new sunspec.SunSpecDevices({ journal: this.#recorder, log, onChange: () => this.#apply() });
      this.#config = this.#sunSpecDevices.expand(this.#declared);
    }
    this.#pipeline.apply(this.#config, this.#settings.current.value);
  }

  #tick(): void {
    const { id, cloud } = this.#config;
    const { outbox } = this.#recorder;
    this.#ticker.set(this.machine.timers.nowMs() + TICK_MS);
    this.#watchNtp();
    this.#pipeline.followClock();
    this.#recorder.tick();
    this.#budget.tick();
    if (cloud && outbox) this.#uplink ??= new Uplink(id, cloud, this.#uplinkContext(outbox), this.#credentials);
    this.#uplink?.tick();
    this.#restatement.tick(() => this.#isCaughtUp());
  }

  #isCaughtUp(): boolean {
    if (!this.#uplink?.isAcknowledged) return false;
    const outbox = outboxStatus(this.#recorder, this.#clock);
    const waitedMs = (outbox.oldest_pending_age_ms ?? 0) - this.#config.outbox.commitEveryMs;
    return !outbox.problem && (waitedMs < LIVE_WITHIN_MS || this.#uplink.isCaughtUp);
  }

  #uplinkContext(outbox: Outbox): UplinkContext {
    const recorder = this.#recorder;
    return {
      outbox,
      log: this.log,
      clock: this.#clock,
      calls: this.#calls,
      allowance: this.#budget,
      monoMs: this.machine.timers.nowMs,
      backlogBytesPerSecond: () => this.#config.cloud?.backlogBytesPerSecond ?? null,
      settings: this.#settings,
      health: () => healthOf(this.status()),
      stateKey: () =>
        [
          recorder.noRoom !== null,
          this.#pipeline.alarms.activeCount(),
          this.#clock.steps,
          this.#clock.trueTime?.revision,
          this.#settings.current.version,
          this.#pipeline.silentDevices.size,
          this.#config.devices.length,
        ].join(),
      ruleReport: (full) => this.#pipeline.alarms.report(full, this.#clock.status().error_ms ?? 0),
      onWelcome: ({ installation = null, hasSettings = false }) => {
        if (installation) this.#restatement.welcomed(this.#config.id, installation);
        this.#settings.welcomed(installation, hasSettings);
      },
      // On disk first, as the loss is not told twice.
      onLoss: () => this.#restatement.noteGap() && recorder.commit(),
      onCommand: (request) => this.#pipeline.commands.onCloudRequest(request),
      onLive: (forMs) => this.#pipeline.recordAllFor(forMs),
    };
  }

  async #serveMetrics(): Promise<void> {
    this.#closeMetrics();
    const { metrics } = this.#config;
    if (metrics)
      this.#closeMetrics = (await import('./status/prometheus.ts')).serveMetrics(metrics, () => this.status(), this.log);
  }
}
