// Simulates a gateway by handing frames straight to ingest, which lets it say things at times of its choosing.
import { randomBytes } from 'node:crypto';
import { Registry } from 'prom-client';
import { eventHooks } from '../cloud/hooks.ts';
import { answerFrame } from '../cloud/ingest/answer.ts';
import { ingestMetrics } from '../cloud/ingest/metrics.ts';
import { Quota } from '../cloud/ingest/quota.ts';
import type { Database } from '../cloud/platform/db/database.ts';
import { DEFAULT_QUOTA_VALUES_PER_SECOND } from '../cloud/serve.ts';
import { encodeBlock } from '../shared/codec/block.ts';
import { silentLog } from '../shared/log.ts';
import { VERSION } from '../shared/package.ts';
import type { LossReason } from '../shared/records/events.ts';
import type { Layout } from '../shared/records/layout.ts';
import { Quality } from '../shared/records/quality.ts';
import type { Reading, StreamRecord } from '../shared/records/record.ts';
import { encodeFrame } from '../shared/wire/frame.ts';
import type { Health } from '../shared/wire/health.ts';
import { type Message, UNADDRESSED } from '../shared/wire/messages.ts';
import { givenClock } from './given-clock.ts';
import { GOOD_HEALTH } from './good-health.ts';

const RECORDS_PER_BATCH = 2000;
const CONNECTION = 1;
const metrics = ingestMetrics(new Registry());

export type HealthChanges = { [Part in 'link' | 'outbox' | 'clock']?: Partial<Health[Part]> } & Partial<
  Pick<Health, 'troubled_devices'>
>;

export class SimulatedGateway {
  readonly epoch = randomBytes(8).toString('hex');
  /** The last seq that it has used. */
  seq = 0;
  readonly #layouts: Layout[] = [];

  constructor(
    private readonly db: Database,
    readonly id: string,
    private readonly bootMs: number,
  ) {}

  /** A poll that gave these values, by variable and in their units, or that timed out. */
  poll(layout: Layout, atMs: number, values: Record<string, number> | null): Reading {
    if (!this.#layouts.includes(layout)) this.#layouts.push(layout);
    const raw = layout.points.map(({ name, scale, type }) =>
      values ? (type === 'f32' ? Math.fround : Math.round)((values[name] ?? 0) / scale) : Number.NaN,
    );
    const qualities = values ? null : new Uint8Array(raw.length).fill(Quality.timeout);
    const stamp = { monoMs: atMs - this.bootMs, wallMs: atMs, synced: true };
    return { kind: 'reading', ...stamp, layout: this.#layouts.indexOf(layout) + 1, values: raw, qualities };
  }

  hello(atMs: number): Promise<void> {
    return this.#announce(atMs, false);
  }

  /** Tells the cloud that its epoch is over, as the next start of a daemon would. */
  end(atMs: number): Promise<void> {
    return this.#announce(atMs, true);
  }

  async send(records: StreamRecord[], atMs: number): Promise<void> {
    const layouts = this.#layouts.map((layout, index) => [index + 1, JSON.stringify(layout)]);
    for (let start = 0; start < records.length; start += RECORDS_PER_BATCH) {
      const block = { firstSeq: this.seq + 1, records: records.slice(start, start + RECORDS_PER_BATCH) };
      this.seq += block.records.length;
      await this.#say(atMs, { type: 'batch', blocks: [encodeBlock(this.epoch, block)], layouts });
    }
  }

  lose(records: number, reason: LossReason, atMs: number): Promise<void> {
    this.seq += records;
    return this.#say(atMs, { type: 'loss', range: [this.seq - records + 1, this.seq], reason });
  }

  heartbeat(atMs: number, changes: HealthChanges = {}): Promise<void> {
    const health: Health = {
      ...GOOD_HEALTH,
      ...changes,
      version: VERSION,
      link: { ...GOOD_HEALTH.link, ...changes.link },
      clock: { ...GOOD_HEALTH.clock, ...changes.clock },
      outbox: { ...GOOD_HEALTH.outbox, accepted_seq: this.seq, ...changes.outbox },
    };
    return this.#say(atMs, { type: 'heartbeat', ...this.#signOfLife(atMs), health, disowned: [], trueOffsetMs: null });
  }

  bye(atMs: number): Promise<void> {
    return this.#say(atMs, { type: 'bye', connection: CONNECTION });
  }

  #announce(atMs: number, endKnown: boolean): Promise<void> {
    const epochs = [{ id: this.epoch, number: 0, bootId: this.epoch, lastSeq: this.seq, endKnown, trueOffsetMs: null }];
    return this.#say(atMs, { type: 'hello', ...(endKnown && UNADDRESSED), ...this.#signOfLife(atMs), after: null, epochs });
  }

  #signOfLife(atMs: number): object {
    return { connection: CONNECTION, monoMs: atMs - this.bootMs, settingsVersion: 0 };
  }

  async #say(atMs: number, fields: object): Promise<void> {
    const quota = new Quota(DEFAULT_QUOTA_VALUES_PER_SECOND);
    const parts = { db: this.db, log: silentLog, metrics, hooks: eventHooks(), quota, clock: givenClock(() => atMs) };
    const answer = await answerFrame(parts, this.id, encodeFrame({ epoch: this.epoch, id: 1, ...fields } as Message));
    if (answer?.type === 'nack' || answer?.type === 'greet' || (answer?.type === 'ack' && answer.parked))
      throw new Error(`The cloud refused simulated records of ${this.id}: ${JSON.stringify(answer)}`);
  }
}
