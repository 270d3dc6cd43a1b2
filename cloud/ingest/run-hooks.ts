// Runs the modules' `storeEvent` hooks so that a bug in one costs no more than its event.
import { codeOf, messageOf } from '../../shared/errors.ts';
import type { Transaction } from '../platform/db/database.ts';
import { UnencodableText } from '../platform/db/remedies.ts';
import { type IngestHooks, type StoredEvent, Unstorable } from '../platform/hooks.ts';
import { isDatabaseFailure } from './faults.ts';

export class HookFailed extends Error {}

const UNDEFINED_TABLE = '42P01';
const STATEMENT_TIMED_OUT = '57014';
/** A hook waits for nothing but its statements. */
const MAX_STALL_MS = 1000;
/** Once may be the database's load. As often as this, for one event, is the hook's own doing. */
const MAX_TIMEOUTS = 3;
const MAX_EVENTS_REMEMBERED = 1000;

const timeoutsOfEvent = new Map<string, number>();
const stallsOfTransaction = new WeakMap<Transaction, number>();

function keepsTimingOut({ epoch, seq }: StoredEvent): boolean {
  const key = `${epoch.gateway} ${epoch.id} ${seq}`;
  const timeouts = (timeoutsOfEvent.get(key) ?? 0) + 1;
  if (timeoutsOfEvent.size >= MAX_EVENTS_REMEMBERED) timeoutsOfEvent.clear();
  timeoutsOfEvent.set(key, timeouts);
  return timeouts >= MAX_TIMEOUTS;
}

function isToBlame(error: unknown, event: StoredEvent): boolean {
  if (error instanceof Unstorable || error instanceof UnencodableText) return false;
  if (!isDatabaseFailure(error)) return true;
  return codeOf(error) === UNDEFINED_TABLE || (codeOf(error) === STATEMENT_TIMED_OUT && keepsTimingOut(event));
}

/** Lends the transaction until `work` ends or stalls. After that, a late statement could land in someone else's. */
async function lend(tx: Transaction, work: (lent: Transaction) => Promise<void>, onStall: () => Error): Promise<void> {
  let running = 0;
  let isOver = false;
  let timer: NodeJS.Timeout | undefined;
  function counted<T>(statement: () => Promise<T>): Promise<T> {
    if (isOver) return new Promise(() => {});
    running++;
    return statement().finally(() => running--);
  }
  const lent: Transaction = {
    query: (text, values) => counted(() => tx.query(text, values)),
    script: (text) => counted(() => tx.script(text)),
    copy: (target, chunks) => counted(() => tx.copy(target, chunks)),
  };
  try {
    await new Promise((resolve, reject) => {
      timer = setInterval(() => running === 0 && reject(onStall()), MAX_STALL_MS);
      work(lent).then(resolve, reject);
    });
  } finally {
    isOver = true;
    clearInterval(timer);
  }
}

/** `attempt` is `tx` inside a savepoint. */
export async function runStoreHooks(
  tx: Transaction,
  attempt: Transaction,
  hooks: IngestHooks[],
  event: StoredEvent,
): Promise<void> {
  const stalls = stallsOfTransaction.get(tx) ?? 0;
  function onStall(): Error {
    stallsOfTransaction.set(tx, stalls + 1);
    return new Error('it did not return');
  }
  try {
    // A second for each event of a backlog would add up to hours.
    if (stalls >= MAX_TIMEOUTS) throw onStall();
    const inTurn = async (lent: Transaction): Promise<void> => {
      for (const hook of hooks) await hook.storeEvent?.(lent, event);
    };
    await lend(attempt, inTurn, onStall);
  } catch (error) {
    throw isToBlame(error, event) ? new HookFailed(messageOf(error), { cause: error }) : error;
  }
}
