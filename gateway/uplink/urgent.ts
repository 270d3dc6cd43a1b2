// Finds the blocks of the backlog that hold events, which go before its readings.
import type { Range } from '../../shared/ranges.ts';
import type { Epoch } from '../outbox/catalogue.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Position } from '../outbox/position.ts';
import type { Greeting } from './greeting.ts';

export interface Choice {
  epoch: Epoch;
  range: Range;
}

/** Every start leaves events, so after many the few that someone waits for have to be picked out. */
const PASSES = ['running epoch', 'alarms and commands', 'the rest'] as const;
type Pass = (typeof PASSES)[number];

const BLOCKS_PER_LOOK = 32;
/** Picking out means decoding, and the buses wait meanwhile. */
const MAX_ALARM_LOOKS = 8;

export class UrgentBlocks {
  /** How far each pass has sent everything. A pass that has none left before the live records has no entry. */
  readonly #sentThrough = new Map<Pass, Position>();

  constructor(
    private readonly outbox: Outbox,
    private readonly greeting: Greeting,
    private readonly firstUnsent: (epoch: Epoch, range: Range) => Choice | null,
  ) {
    this.rewind(PASSES);
  }

  /** For when something that was sent, or left to go as live, has to be looked at again. */
  rewind(passes: readonly Pass[] = PASSES): void {
    const { current, catalogue } = this.outbox;
    for (const pass of passes)
      this.#sentThrough.set(pass, pass === 'running epoch' ? [current.number, current.acked] : catalogue.acknowledgedThrough());
  }

  /** Events that nobody waits for go only while the link `hasRoom` for backlog. */
  next(hasRoom: boolean): Choice | null {
    for (const pass of PASSES) {
      if (pass === 'the rest' && !hasRoom) break;
      const choice = this.#nextIn(pass);
      if (choice) return choice;
    }
    return null;
  }

  #nextIn(pass: Pass): Choice | null {
    const { outbox, greeting } = this;
    const isPicking = pass === 'alarms and commands';
    for (let looks = 0; !isPicking || looks < MAX_ALARM_LOOKS; looks++) {
      const after = this.#sentThrough.get(pass);
      if (!after) break;
      const blocks = outbox.use((store) => store.urgentBlocksAfter(after, BLOCKS_PER_LOOK));
      for (const [index, { epoch: number, lastSeq, count }] of blocks.entries()) {
        const epoch = outbox.catalogue.epochNumbered(number);
        if (epoch === outbox.current && pass !== 'running epoch') {
          this.#sentThrough.delete(pass);
          return null;
        }
        let last = lastSeq;
        for (const next of blocks.slice(index + 1))
          if (next.epoch === number && next.lastSeq - next.count === last) last = next.lastSeq;
        const choice = epoch && this.firstUnsent(epoch, [lastSeq - count + 1, Math.min(last, epoch.lastSeq)]);
        if (choice && (!isPicking || this.#holdsAlarm(choice.epoch, [choice.range[0], lastSeq]))) {
          if (greeting.isListed(choice.epoch)) return choice;
          if (isPicking) greeting.listNext(choice.epoch);
          return null;
        }
        this.#sentThrough.set(pass, [number, lastSeq]);
      }
      if (blocks.length < BLOCKS_PER_LOOK) this.#sentThrough.delete(pass);
    }
    return null;
  }

  #holdsAlarm(epoch: Epoch, range: Range): boolean {
    if (range[0] > range[1]) return false;
    const fetched = this.outbox.use(() => this.outbox.history.fetch(epoch, range, Number.POSITIVE_INFINITY));
    return 'records' in fetched && fetched.records.some(({ kind }) => kind === 'alarm' || kind === 'command');
  }
}
