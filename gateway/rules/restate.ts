// The cloud follows rules, commands and alarms by their changes. When it may have missed one, all of them are stated again.
import type { Journal } from '../outbox/journal.ts';
import type { Recorder } from '../outbox/recorder.ts';

const KEY = 'rules/stated';

interface Stated {
  /** The gateway id and the installation that have been told. */
  to: string | null;
  hasGap: boolean;
}

export class Restatement {
  #stated: Stated;
  /** Null until a cloud that knows a restated alarm from a new one has welcomed this run. */
  #listener: string | null = null;

  /** `previousGateway` is the id that the outbox had before this one. */
  constructor(
    private readonly journal: Journal & Pick<Recorder, 'damage'>,
    private readonly restate: () => void,
    previousGateway: string | null,
  ) {
    this.#stated = (journal.loadState(KEY).get(KEY) as Stated | undefined) ?? { to: previousGateway, hasGap: false };
    // What was saved from a damaged store may be older than what the cloud has been told, though no record is lost.
    if (journal.damage) this.noteGap();
  }

  welcomed(gateway: string, installation: string): void {
    this.#listener = `${gateway} ${installation}`;
    // The first to listen gets the stream from its start.
    if (this.#stated.to === null) this.#save({ ...this.#stated, to: this.#listener });
  }

  /** Some events will never reach the cloud. Returns whether that was not yet known. */
  noteGap(): boolean {
    if (this.#stated.hasGap) return false;
    this.#save({ ...this.#stated, hasGap: true });
    return true;
  }

  /** A gap waits for the end of the backlog, which may hold many more. */
  tick(isCaughtUp: () => boolean): void {
    const { to, hasGap } = this.#stated;
    if (this.#listener === null || (to === this.#listener && !(hasGap && isCaughtUp()))) return;
    this.#save({ to: this.#listener, hasGap: false });
    this.restate();
  }

  #save(stated: Stated): void {
    this.#stated = stated;
    this.journal.saveState(KEY, stated);
  }
}
