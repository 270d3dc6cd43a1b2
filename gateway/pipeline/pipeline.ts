// What happens to a poll, in order: it joins the pending commit, the rules judge it, and what they decide is written.

import type { OpenLink } from '../../shared/modbus/transport.ts';
import { ANSWERS_WITHOUT_VALUE, hasValue, Quality } from '../../shared/records/quality.ts';
import type { Settings } from '../../shared/wire/settings.ts';
import { type Commands, createCommands } from '../commands/commands.ts';
import type { Config } from '../config/load.ts';
import type { Recording } from '../outbox/recording.ts';
import { createSite } from '../poll/create-site.ts';
import type { Poll, Site } from '../poll/site.ts';
import type { SlowReading } from '../poll/slow-points.ts';
import { type Alarms, createAlarms, type RuleContext } from '../rules/alarms.ts';
import { Readings } from './readings.ts';
import { roundedPoll } from './rounding.ts';
import { StateTables } from './state-tables.ts';
import { DeviceTexts } from './texts.ts';

export type PipelineParts = Recording & Pick<RuleContext, 'log' | 'timers' | 'bootId' | 'ratiosOf'> & { openLink: OpenLink };

export class Pipeline {
  readonly site: Site;
  readonly commands: Commands;
  readonly alarms: Alarms;
  readonly texts: DeviceTexts;
  readonly #stateTables: StateTables;
  readonly #readings: Readings;
  /** The ids of the devices that have stopped answering. */
  readonly silentDevices = new Set<string>();

  constructor(private readonly parts: PipelineParts) {
    const { clock, recorder } = parts;
    const context = { ...parts, journal: recorder, now: () => clock.trueNow() };
    this.site = createSite({ ...context, onPoll: (poll) => this.#onPoll(poll) });
    const readings = new Readings((...reading) => recorder.addReading(...reading), this.site.originMs);
    this.#readings = readings;
    const write: Site['write'] = (target, ...rest) => {
      readings.keepAround(target.device.id);
      return this.site.write(target, ...rest);
    };
    this.commands = createCommands({ ...context, site: { write }, latestCloudTimeMs: () => clock.latestCloudTimeMs() });
    this.alarms = createAlarms({
      ...context,
      commands: this.commands,
      onFiring: ({ id }, { repeat }) => (repeat ? readings.keepLatest(id) : readings.keepAround(id)),
    });
    this.texts = new DeviceTexts(recorder, parts.log);
    this.#stateTables = new StateTables(recorder);
  }

  /** At start and on reload. Polling has begun when this returns. */
  apply(config: Config, settings: Settings): void {
    this.#readings.keepOnly(config.devices);
    this.applySettings(config, settings);
    this.texts.keepOnly(config.devices);
    this.#stateTables.apply(config.devices);
    this.site.apply(config);
    this.followClock();
  }

  /** Keeps polls on the boundaries of the time that their records will bear. */
  followClock(): void {
    const { monoMs, wallMs, synced } = this.parts.clock.trueNow();
    if (synced) this.site.alignTo(monoMs - wallMs);
  }

  /** While an operator asks for live data, `record_every` leaves out nothing. */
  recordAllFor(ms: number): void {
    this.#readings.keepAllUntil(this.parts.timers.nowMs() + ms);
  }

  /** For a cloud that may have missed something that is recorded only when it changes. */
  restate(): void {
    this.texts.recordAgain();
    this.#stateTables.recordAgain();
    this.alarms.restate();
  }

  applySettings(config: Config, settings: Settings): void {
    this.commands.apply(config.devices, settings);
    this.alarms.apply(config, settings);
  }

  /** The buses go last, since a write that is under way needs its own. */
  async stop(): Promise<void> {
    this.alarms.stop();
    await this.commands.stop();
    await this.site.stop();
    this.#readings.keepOnly([]);
  }

  #recordSlow({ device, dueMs }: Poll, readings: SlowReading[]): void {
    for (const reading of readings) {
      if (!reading.isNew) continue;
      if (reading.group.layout) this.#readings.add(reading.group.layout, reading, dueMs);
      else this.texts.note(device, reading);
    }
  }

  #onPoll(exact: Poll): void {
    const { recorder, ratiosOf } = this.parts;
    // Rules judge what is recorded, so that an alarm never contradicts its reading.
    const poll = exact.device.resolutions ? roundedPoll(exact, ratiosOf(exact.device)) : exact;
    if (poll.slow) this.#recordSlow(poll, poll.slow);
    this.#readings.add(poll.device.layout, poll, poll.dueMs);
    this.alarms.onPoll(poll);
    if (poll.device.recordEveryMs) this.#readings.settle(poll.device.id);
    const quality = poll.qualities?.[0] ?? Quality.good;
    if (quality === Quality.backed_off) this.silentDevices.add(poll.device.id);
    else if (hasValue(quality) || ANSWERS_WITHOUT_VALUE.includes(quality)) this.silentDevices.delete(poll.device.id);
    if (recorder.isCommitDue) recorder.commitUnlessFailing();
  }
}
