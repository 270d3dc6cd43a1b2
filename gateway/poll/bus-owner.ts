import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { Quality } from '../../shared/records/quality.ts';
import { everyPollPoints } from '../../shared/site/layouts.ts';
import type { Device } from '../../shared/site/site.ts';
import { NEVER, type Timer, type Timers } from '../clock/timers.ts';
import type { Line } from '../modbus/line.ts';
import type { CounterMemory } from './counter-memory.ts';
import type { DeviceReading } from './device-reader.ts';
import { LoadMeter } from './load.ts';
import { type Grid, PolledDevice } from './polled-device.ts';
import { createReader, type Reader } from './reader.ts';
import type { BusStatus, Poll } from './site.ts';
import { SlowPoints } from './slow-points.ts';

export interface BusContext extends Grid {
  log: Log;
  timers: Timers;
  counters: CounterMemory;
  onPoll(poll: Poll): void;
}

interface Turn {
  /** Competes with the due times of polls. */
  rankMs: number;
  run(): Promise<void>;
}

const URGENT = -NEVER;
const MAX_WAITING_TURNS = 256;
const STUCK_AFTER_MS = 30_000;
/** After asking a silent unit in vain, the other units have the bus to themselves for this many times as long. */
const RETRY_SPACING = 4;
/** However many units are silent, each is asked this often. */
const MAX_UNASKED_MS = 60_000;

/** The one user of a line: it decides whether a write, a technician's request or which poll goes next. */
export class BusOwner {
  readonly #timer: Timer;
  readonly #load: LoadMeter;
  readonly #turns: Turn[] = [];
  #polled: PolledDevice[] = [];
  #busy = false;
  #dispatching = false;
  #stopped = false;
  #startedMs = 0;
  #wakeAtMs = NEVER;
  #nextRetryMs = 0;
  #current!: PolledDevice;
  #currentDueMs = 0;
  #lastError: string | null = null;
  #reportedOpenError: string | null = null;
  #reportedOverload = false;

  constructor(
    readonly name: string,
    readonly line: Line,
    private readonly context: BusContext,
    /** An earlier owner of the same port has let go of it. */
    released: Promise<unknown> | null,
  ) {
    this.#timer = context.timers.create(() => this.#dispatch());
    this.#load = new LoadMeter(context.timers.nowMs());
    if (released) void this.takeTurn(true, () => released);
  }

  get polled(): readonly PolledDevice[] {
    return this.#polled;
  }

  /** Devices whose polling did not change keep their schedule and all that was learned about them. */
  setDevices(devices: Device[], nowMs: number): void {
    const before = new Map(this.#polled.map((polled) => [polled.device.id, polled]));
    const howRead = ({ unit, points, limits, timeoutMs, pauseMs, everyMs }: Device): unknown => [
      unit,
      points,
      limits,
      timeoutMs,
      pauseMs,
      everyMs,
    ];
    this.#polled = devices.map((device) => {
      const kept = before.get(device.id);
      if (kept && isDeepStrictEqual(howRead(kept.device), howRead(device))) return Object.assign(kept, { device });
      if (kept?.device.unit !== device.unit) this.line.forget(device.unit);
      const { timers, counters } = this.context;
      const readerOf = (points: Point[]): Reader =>
        createReader({ ...device, points }, this.line.transport, timers, counters.watchesOf(device, points));
      const slow = device.slow.length > 0 ? new SlowPoints(device.slow.map(({ points }) => readerOf(points))) : null;
      return new PolledDevice(device, readerOf(everyPollPoints(device)), slow, nowMs);
    });
    this.#wakeAt(nowMs);
  }

  /** The origin has moved. */
  reschedule(): void {
    const nowMs = this.context.timers.nowMs();
    for (const polled of this.#polled) polled.reschedule(nowMs, this.context);
    this.#wakeAt(nowMs);
  }

  /** Lends the line to `job`, between two polls. An urgent turn goes ahead of all that wait; another waits like a poll. */
  takeTurn<T>(urgent: boolean, job: (line: Line) => Promise<T>): Promise<T> {
    if (this.#turns.length >= MAX_WAITING_TURNS)
      return Promise.reject(new Error(`too many requests are waiting for bus ${this.name}`));
    return new Promise((resolve, reject) => {
      const turn = { rankMs: urgent ? URGENT : this.context.timers.nowMs(), run: () => job(this.line).then(resolve, reject) };
      this.#turns.splice(this.#turns.findLastIndex(({ rankMs }) => rankMs <= turn.rankMs) + 1, 0, turn);
      this.#dispatch();
    });
  }

  status(): BusStatus {
    const { requests, timeouts, deafTimeouts, badReplies } = this.line.counts;
    return {
      name: this.name,
      open: this.line.isOpen,
      ...this.#load.read(this.context.timers.nowMs()),
      requests,
      timeouts,
      deaf_timeouts: deafTimeouts,
      bad_replies: badReplies,
      noise_bytes: this.line.noiseBytes,
      last_error: this.line.openError ?? this.#lastError,
    };
  }

  isProgressing(): boolean {
    const expectedMs = !this.#busy ? this.#wakeAtMs : this.line.busyUntilMs === NEVER ? this.#startedMs : this.line.busyUntilMs;
    return this.context.timers.nowMs() < expectedMs + STUCK_AFTER_MS;
  }

  /** Turns that still wait are run, and find the line closed. A poll that is cut short is not reported. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#polled = [];
    this.#timer.dispose();
    await this.line.close();
  }

  #wakeAt(atMs: number): void {
    this.#wakeAtMs = atMs;
    if (!this.#stopped) this.#timer.set(atMs);
  }

  /** A loop rather than recursion, since a poll on a closed port ends at once. */
  #dispatch(): void {
    if (this.#dispatching) return;
    this.#dispatching = true;
    // Polls that cost no bus time must not keep the event loop from everything else.
    let budget = this.#polled.length + 1;
    while (!this.#busy) {
      const nowMs = this.context.timers.nowMs();
      const next = this.#nextDevice(nowMs);
      const turn = this.#turns[0];
      if (turn && (!next || turn.rankMs < next.dueMs)) this.#startTurn(nowMs);
      else if (next && next.dueMs <= nowMs && budget-- > 0) this.#startPoll(next, nowMs);
      else {
        this.#wakeAt(next?.dueMs ?? NEVER);
        break;
      }
    }
    this.#dispatching = false;
  }

  /** The earliest due. A unit that may cost a timeout lets the others due with it go first. */
  #nextDevice(nowMs: number): PolledDevice | undefined {
    let best: PolledDevice | undefined;
    let bestRankMs = NEVER;
    for (const polled of this.#polled) {
      const rankMs = polled.suspect && polled.dueMs <= nowMs ? Math.min(nowMs, polled.dueMs + 0.5) : polled.dueMs;
      if (rankMs < bestRankMs || (rankMs === bestRankMs && this.#goesBefore(polled, best as PolledDevice))) {
        best = polled;
        bestRankMs = rankMs;
      }
    }
    return best;
  }

  #goesBefore(a: PolledDevice, b: PolledDevice): boolean {
    return a.suspect === b.suspect ? a.askedMs < b.askedMs : b.suspect;
  }

  #startTurn(nowMs: number): void {
    this.#busy = true;
    this.#startedMs = nowMs;
    const { rankMs, run } = this.#turns.shift() as Turn;
    void run().then(() => {
      const endMs = this.context.timers.nowMs();
      // A scan fills whatever time the polls leave, which does not make them too many for the bus.
      this.#release(endMs, rankMs === URGENT ? nowMs : endMs);
    });
  }

  #startPoll(polled: PolledDevice, nowMs: number): void {
    const skippedBefore = polled.skipped;
    const dueMs = polled.takeSlot(nowMs, this.context);
    if (polled.skipped > skippedBefore && polled.state !== 'starting' && !polled.suspect) this.#load.noteSkip();
    const yieldsToOthers = nowMs < this.#nextRetryMs && nowMs - polled.askedMs < MAX_UNASKED_MS;
    if (polled.state === 'silent' && (nowMs < polled.retryAtMs || yieldsToOthers)) {
      polled.noteBackedOff();
      this.#emit({ device: polled.device, monoMs: nowMs, dueMs, ...polled.reader.blank(Quality.backed_off) });
      return;
    }
    this.#busy = true;
    this.#startedMs = polled.askedMs = nowMs;
    this.#current = polled;
    this.#currentDueMs = dueMs;
    // Slow points come first, so that rules judge them in this poll and the device's last record is the usual one.
    if (!polled.slow) polled.reader.read(this.line, this.#onReading);
    else
      polled.slow.read(this.line, polled.device, dueMs, this.context.originMs, () =>
        polled.reader.read(this.line, this.#onReading),
      );
  }

  readonly #onReading = (reading: DeviceReading): void => {
    const nowMs = this.context.timers.nowMs();
    const polled = this.#current;
    // A reload may have replaced the device while it was being read. Its successor is polled at once.
    if (this.#polled.includes(polled)) {
      const slow = polled.slow?.finish(polled.device, reading);
      if (slow) reading.error ??= slow.find(({ error }) => error !== null)?.error ?? null;
      polled.noteReading(reading, slow, this.line.openError !== null, this.context.log);
      if (polled.state === 'silent') this.#backOff(polled, nowMs);
      if (reading.error !== null) this.#lastError = `${polled.device.name}: ${reading.error}`;
      this.#reportChanges();
      const { values, qualities, monoMs } = reading;
      this.#emit({ device: polled.device, monoMs, dueMs: this.#currentDueMs, values, qualities, slow });
    }
    this.#release(nowMs);
  };

  #backOff(polled: PolledDevice, nowMs: number): void {
    const hasNeighbours = this.#polled.some((other) => !other.suspect);
    polled.backOff(nowMs, hasNeighbours);
    if (hasNeighbours) this.#nextRetryMs = nowMs + RETRY_SPACING * (nowMs - this.#startedMs);
  }

  #release(nowMs: number, loadedFromMs = this.#startedMs): void {
    this.#load.noteBusy(loadedFromMs, nowMs);
    this.#busy = false;
    this.#dispatch();
  }

  #emit(poll: Poll): void {
    try {
      this.context.onPoll(poll);
    } catch (error) {
      this.context.log.error(`A poll of ${poll.device.name} could not be handled: ${messageOf(error)}`);
    }
  }

  #reportChanges(): void {
    const { log } = this.context;
    const { openError } = this.line;
    if (openError !== this.#reportedOpenError) {
      if (openError) log.warn(`Bus ${this.name}: ${openError}`);
      else log.info(`Bus ${this.name} is open again`);
      this.#reportedOpenError = openError;
    }
    if (this.#load.wasOverloaded && !this.#reportedOverload) {
      log.warn(`Bus ${this.name} cannot keep up and skips polls evenly. Poll less often, raise the baud rate or split the bus.`);
    }
    this.#reportedOverload = this.#load.wasOverloaded;
  }
}
