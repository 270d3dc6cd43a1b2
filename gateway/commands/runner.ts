// The life of a command: its intent is committed, then it is written, then its result is recorded.

import type { Log } from '../../shared/log.ts';
import type { Stamp } from '../../shared/records/record.ts';
import { commandText } from '../../shared/rules/command-value.ts';
import { type CommandBody, fitText, outcomeOf } from '../../shared/rules/events.ts';
import type { Target } from '../../shared/site/lookup.ts';
import type { Journal } from '../outbox/journal.ts';
import type { Site, WritePolicy } from '../poll/site.ts';
import { type AlarmResults, createAlarmResults } from './alarm-results.ts';
import { sameWrite, shareRegister } from './overlap.ts';

export interface CommandContext {
  log: Log;
  journal: Journal;
  site: Pick<Site, 'write'>;
  /** True time where it is known, and else the system clock's. */
  now(): Stamp;
  /** The latest that the cloud's clock can be showing now, or null before the cloud has been heard in this run. */
  latestCloudTimeMs(): number | null;
}

export type Intent = Pick<CommandBody, 'id' | 'source' | 'device' | 'name' | 'value' | 'unit' | 'alarm'>;
type Outcome = Pick<CommandBody, 'outcome' | 'detail'> &
  Partial<Pick<CommandBody, 'accepted' | 'alreadyWritten' | 'verified' | 'attempts'>>;

export interface Runner {
  /** Notes the intent for the next commit. From then on, a crash leaves it for the next run to settle. */
  intend(intent: Intent, target: Target): void;
  write(intent: Intent, target: Target, policy: WritePolicy): Promise<CommandBody>;
  /** Refuses a write of the value that `holder` holds. That is no failure if the register's latest write, which it waits for, set that value. */
  refuseSameValue(intent: Intent, target: Target, holder: string): void;
  /** Records the result for the next commit, and forgets the intent. */
  finish(intent: Intent, outcome: Outcome): CommandBody;
  /** Alarms' idempotent writes that an earlier run left without a result. Each may or may not have been made. */
  interrupted: Intent[];
  alarmResults: AlarmResults;
  /** Resolves when the writes begun so far have their results. */
  settled(): Promise<unknown>;
}

export const INTERRUPTED = 'the gateway stopped before it had the result';

const OPEN_PREFIX = 'command/open/';
// By device, so that writes waiting for a dead one never crowd out another's.
const MAX_WRITES_WAITING = 32;

export function newIntent(source: 'rule' | 'cli', { device, name, given }: Target, alarm: Intent['alarm'] = null): Intent {
  const id = `${Date.now().toString(36)}-${Math.random().toString(36).slice(2)}`;
  return { id, source, device: device.id, name, ...given, alarm };
}

export function createRunner({ journal, site, log }: CommandContext): Runner {
  const writing = new Map<Promise<CommandBody>, Target & { retries: AbortController }>();
  /** For each register, its latest write in this run. */
  let latest: { target: Target; result: Promise<CommandBody> }[] = [];
  const alarmResults = createAlarmResults(journal);
  const keyOf = ({ source, id }: Intent): string => `${OPEN_PREFIX}${source}/${id}`;

  function finish(intent: Intent, { detail, ...outcome }: Outcome): CommandBody {
    const body: CommandBody = { ...intent, verified: false, attempts: 0, ...outcome, detail: fitText(detail) };
    journal.record('command', body);
    journal.saveState(keyOf(intent), undefined);
    alarmResults.ended(body);
    log[body.outcome === 'done' || body.alreadyWritten ? 'info' : 'warn'](
      `Command ${commandText(intent)} on ${intent.device} (${intent.source}): ${outcomeOf(body)}. ${detail}`,
    );
    return body;
  }

  async function send(target: Target, policy: WritePolicy, superseded: AbortSignal): Promise<Outcome> {
    const { device } = target;
    if ([...writing.values()].filter((other) => other.device.id === device.id).length >= MAX_WRITES_WAITING) {
      return { outcome: 'refused', detail: `${MAX_WRITES_WAITING} writes to ${device.name} are already waiting` };
    }
    // The retries of an earlier "start" must neither land after this "stop" nor keep it waiting.
    const contrary = [...writing].filter(([, other]) => shareRegister(other, target) && !sameWrite(other, target));
    for (const [, { retries }] of contrary) retries.abort();
    if (contrary.length > 0) await Promise.all(contrary.map(([result]) => result));
    return site.write(target, policy, superseded);
  }

  const interrupted: Intent[] = [];
  for (const { intent, idempotent, refusal } of journal.loadState(OPEN_PREFIX).values() as Iterable<{
    intent: Intent;
    idempotent: boolean;
    refusal?: string;
  }>) {
    if (refusal) finish(intent, { outcome: 'refused', detail: refusal });
    else if (intent.alarm && idempotent) interrupted.push(intent);
    else finish(intent, { outcome: 'unknown', detail: `${INTERRUPTED}, and it is not run again` });
  }

  return {
    intend(intent, target): void {
      journal.saveState(keyOf(intent), { intent, idempotent: target.write.idempotent });
      alarmResults.began(intent);
    },
    write(intent, target, policy): Promise<CommandBody> {
      const retries = new AbortController();
      const result: Promise<CommandBody> = send(target, policy, retries.signal).then((outcome) => {
        writing.delete(result);
        const body = finish(intent, outcome);
        journal.commit();
        return body;
      });
      writing.set(result, { ...target, retries });
      latest = [...latest.filter((other) => !shareRegister(other.target, target)), { target, result }];
      return result;
    },
    refuseSameValue(intent, target, holder): void {
      const refusal = `the register is held by ${holder}, which wants the same value, but the gateway cannot confirm that it is set`;
      journal.saveState(keyOf(intent), { intent, idempotent: false, refusal });
      alarmResults.began(intent);
      const settle = (written?: CommandBody): void => {
        const alreadyWritten = { alreadyWritten: true, detail: `the same value is already written, and held by ${holder}` };
        finish(intent, { outcome: 'refused', ...(written?.outcome === 'done' ? alreadyWritten : { detail: refusal }) });
        journal.commit();
      };
      // A holder that fired in the same window begins its write only after this call.
      queueMicrotask(() => {
        const write = latest.find((other) => shareRegister(other.target, target) && sameWrite(other.target, target));
        if (write) void write.result.then(settle);
        else settle();
      });
    },
    finish,
    interrupted,
    alarmResults,
    settled: () => Promise.all(writing.keys()),
  };
}
