// Prints a remote request's output as it comes, and acts on its end.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleName, describeBundle } from '../../shared/diagnosis/bundle.ts';
import { isOpen } from '../../shared/diagnosis/states.ts';
import { type Terminal, thisTerminal } from '../../shared/diagnosis/terminal.ts';
import { messageOf } from '../../shared/errors.ts';
import { stopRequested } from '../../shared/process/signals.ts';
import type { Database } from '../platform/db/database.ts';
import { Conflict } from '../platform/errors.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { findVersion, isPending, versionSchema } from '../remote/config/versions.ts';
import { type Added, addFound } from '../remote/diagnosis/add-found.ts';
import { cancelDiagnosis, type DiagnosisWithOutput, readBundle, readDiagnosis } from '../remote/diagnosis/requests.ts';
import { whilePending } from './database.ts';
import { actor, type DatabaseOptions } from './options.ts';

export interface RemoteOptions extends DatabaseOptions {
  expiresIn: number;
  add?: boolean;
  bundle?: string | true;
  wait: boolean;
}

const LOOK_EVERY_MS = 200;
/** A gateway that is connected has taken a request by then. */
const TAKEN_WITHIN_MS = 3000;

/** Parts end anywhere, and a terminal takes whole lines. */
function linePrinter(terminal: Terminal): (seen: DiagnosisWithOutput) => void {
  const unfinished = { stdout: '', stderr: '' };
  const show = { stdout: terminal.print, stderr: terminal.note };
  return (seen) => {
    for (const { stream, text } of seen.output) {
      const lines = (unfinished[stream] + text).split('\n');
      unfinished[stream] = lines.pop() as string;
      if (lines.length > 0) show[stream](lines.join('\n'));
    }
    if (isOpen(seen)) return;
    for (const stream of ['stdout', 'stderr'] as const) if (unfinished[stream]) show[stream](unfinished[stream]);
  };
}

/** Waits for the gateway to run the new version, unless told not to. */
export async function addFindings(
  db: Database,
  gateway: string,
  id: number,
  options: RemoteOptions,
  names?: string[],
): Promise<Omit<Added, 'changed'>> {
  const { added, notes, diff, version: set } = await db.transaction((tx) => addFound(tx, gateway, id, actor(), names));
  console.error(`Version ${set.version} of the configuration adds ${added.join(', ') || 'the bus'}.`);
  for (const note of notes) console.error(note);
  if (!options.wait) return { added, notes, diff, version: set };
  console.error('Waiting for the gateway to try it. Interrupting this does not take it back.');
  const key = await gatewayKeyOf(db, gateway);
  const version = versionSchema.parse(await whilePending(() => findVersion(db, key, set.version), isPending, options.expiresIn));
  const outcome = `${version.state.replace('_', ' ')}${version.reason ? `: ${version.reason}` : ''}`;
  console.error(version.ran_at ? `${gateway} runs it.` : `${gateway} does not run it (${outcome}).`);
  if (!version.ran_at) process.exitCode = 1;
  return { added, notes, diff, version };
}

async function saveBundle(db: Database, gateway: string, id: number, { bundle }: RemoteOptions): Promise<void> {
  const { archive, time } = await readBundle(db, gateway, id);
  const path = typeof bundle === 'string' ? bundle : bundleName(gateway, time);
  try {
    writeFileSync(path, archive, { flag: 'wx' });
  } catch (error) {
    throw new Error(`${messageOf(error)}. To save it elsewhere: holdfast-cloud remote ${gateway} show ${id} --bundle FILE`);
  }
  console.error(describeBundle(path));
}

async function untilEnded(
  db: Database,
  gateway: string,
  id: number,
  stop: AbortSignal,
  terminal: Terminal,
): Promise<DiagnosisWithOutput> {
  const print = linePrinter(terminal);
  const startMs = performance.now();
  let [parts, said, hasCancelled] = [0, '', false];
  for (;;) {
    if (stop.aborted && !hasCancelled) {
      hasCancelled = true;
      await db.transaction((tx) => cancelDiagnosis(tx, gateway, id, actor())).catch(ignoreConflict);
    }
    const seen = await readDiagnosis(db, gateway, id, parts);
    parts = seen.parts;
    print(seen);
    const remark = remarkOn(seen, performance.now() - startMs);
    if (remark && remark !== said) terminal.note(remark);
    said = remark ?? said;
    terminal.progress(seen.progress ?? { done: 0, total: 0, found: 0, left_ms: 0 });
    if (!isOpen(seen)) return seen;
    await sleep(LOOK_EVERY_MS);
  }
}

/** It ended just before it could be cancelled. */
function ignoreConflict(error: unknown): void {
  if (!(error instanceof Conflict)) throw error;
}

/** Nothing is said of a request that simply runs, so that it reads as it does at the gateway. */
function remarkOn(
  { id, operation, state, detail, expires_at, cancelled_by }: DiagnosisWithOutput,
  afterMs: number,
): string | null {
  const why = detail ? ` ${detail}` : '';
  if (state === 'waiting' && (detail || afterMs > TAKEN_WITHIN_MS))
    return `Request ${id} waits for the gateway until ${expires_at.toISOString()}.${why}`;
  if (state === 'cancelled') return `Request ${id} was cancelled by ${cancelled_by}.${why}`;
  if (state === 'restarting') return 'Waiting for it to come back.';
  if (state === 'done' && operation === 'restart') return 'It is back.';
  return state === 'waiting' ? null : detail;
}

/** Ctrl-C cancels a request that `isOwn`. A second one, or the first for another's, only stops the waiting. */
export async function follow(db: Database, gateway: string, id: number, options: RemoteOptions, isOwn: boolean): Promise<void> {
  const [stop, ended] = [new AbortController(), new AbortController()];
  if (isOwn) void stopRequested(ended.signal).then(() => stop.abort());
  // A scan's JSON names what was added, so it is held until that is known.
  const held: string[] = [];
  const terminal = thisTerminal();
  if (isOwn && options.add && options.json) terminal.print = (text) => held.push(text);
  const seen = await untilEnded(db, gateway, id, stop.signal, terminal).finally(() => ended.abort());
  // As at the gateway, a scan or a trace that is stopped has still done its job.
  const isStoppable = seen.operation === 'scan' || seen.operation === 'trace';
  const hasRun = seen.state === 'done' || seen.state === 'failed' || (seen.state === 'cancelled' && isStoppable);
  process.exitCode = hasRun ? (seen.exit_status ?? 1) : 1;
  if (seen.has_bundle) await saveBundle(db, gateway, id, options);
  let added: string[] | null = null;
  try {
    const outcome = seen.additions && options.add && seen.state === 'done' ? await addFindings(db, gateway, id, options) : null;
    if (outcome?.version.ran_at) added = outcome.added;
  } finally {
    const json = held.join('\n');
    if (json) console.log(added ? JSON.stringify({ ...JSON.parse(json), added }, null, 2) : json);
    // After a failure too, so that a scan of minutes need not be repeated.
    if (seen.additions && !added) console.error(`To add them: holdfast-cloud remote ${gateway} add ${id}`);
  }
}
