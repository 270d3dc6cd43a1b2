import type { EventKind } from '../../shared/records/record.ts';

/** What the rest of the gateway may put in the outbox beside readings. No method throws, whatever the disk does. */
export interface Journal {
  /** Adds an event to the stream. It is held in memory until a commit succeeds. */
  record(kind: EventKind, body: object): void;
  /** Saves a value with the next commit, as the JSON it has at that moment. Undefined removes the key. */
  saveState(key: string, value: unknown): void;
  /** The saved values whose keys start with `prefix`. */
  loadState(prefix: string): Map<string, unknown>;
  /** Commits now. False means that the disk refused: events and state stay in memory for a later commit. */
  commit(): boolean;
}
