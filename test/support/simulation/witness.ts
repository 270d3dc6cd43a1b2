// The simulation's own list of what was measured and accepted, taken by watching the outbox without changing what it does.
import { vi } from 'vitest';
import { Outbox } from '../../../gateway/outbox/outbox.ts';
import { Recorder } from '../../../gateway/outbox/recorder.ts';
import { digestOf } from '../../../shared/records/digest.ts';

/** One commit interval, and one more in which a failing commit's count is saved. */
const AT_RISK_MS = 2000;

export class Witness {
  /** By `epoch seq`. */
  accepted = new Map();
  /** The true time of every poll. */
  polls = [];
  /** Polls that a crash may have taken before they were committed or counted. */
  pollsAtRisk = 0;
  outbox = null;

  constructor(run) {
    this.run = run;
    const witness = this;
    const { append } = Outbox.prototype;
    const { addReading } = Recorder.prototype;
    const isLive = ({ options }) => options.dataDir === run.gateway.dataDir;
    vi.spyOn(Outbox.prototype, 'append').mockImplementation(function (records, ...rest) {
      const { id, lastSeq } = this.current;
      append.call(this, records, ...rest);
      if (isLive(this)) witness.#noteAccepted(this, id, lastSeq, records);
    });
    vi.spyOn(Recorder.prototype, 'addReading').mockImplementation(function (...given) {
      if (isLive(this)) witness.polls.push(run.trueMs());
      addReading.apply(this, given);
    });
  }

  noteCrash() {
    this.pollsAtRisk += this.polls.filter((atMs) => atMs >= this.run.trueMs() - AT_RISK_MS).length;
  }

  #noteAccepted(outbox, epoch, lastSeq, records) {
    const { boot } = this.run.gateway;
    this.outbox = outbox;
    boot.basis = outbox.catalogue.trueTimes.get(boot.id)?.basis;
    records.forEach((record, index) => {
      const { kind, definition: layout, values } = record;
      // A count of refusals from an earlier boot carries that boot's time.
      const trueMs = kind === 'refused' ? null : this.run.trueMs() - this.run.timers.nowMs() + boot.atMs + record.monoMs;
      const isRestated = kind === 'alarm' && JSON.parse(record.body).restated;
      this.accepted.set(`${epoch} ${lastSeq + 1 + index}`, {
        kind,
        digest: digestOf(record),
        trueMs,
        boot,
        layout,
        values,
        isRestated,
      });
    });
  }
}
