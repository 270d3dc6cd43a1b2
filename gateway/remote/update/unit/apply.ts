// The update unit: checks a release again, switches to it, and then confirms it or goes back.
// It may be killed anywhere. Each step is on the card before the next begins, and a new run goes on from there.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../../shared/errors.ts';
import { formatDuration } from '../../../../shared/text/units.ts';
import { sleep, type Timers } from '../../../clock/timers.ts';
import { changeKeys } from '../../../credentials/release-keys.ts';
import { syncFolder } from '../../../outbox/files.ts';
import { type Install, linkedProgram } from '../../../platform/install.ts';
import { checkFit, verifiedManifest } from '../accept.ts';
import { asDetail, notePath, type Outcome, outcomeOf, readNote, type Trial, writeNote } from '../handover.ts';
import type { Service } from './service.ts';
import { stage } from './stage.ts';

export interface Unit {
  install: Install;
  service: Service;
  timers: Timers;
}

/** Each step says what it has done, for the journal. */
type Steps<Result = void> = AsyncGenerator<string, Result>;
type Verdict = NonNullable<Trial['verdict']>;

const LOOK_EVERY_MS = 1000;
const MAX_CRASHES = 3;
/** A version that takes the whole board down is seen only as a trial that keeps beginning. */
const MAX_STARTS = 3;
const KEPT_OUTCOMES = 20;

const folderOf = (version: string): string => join('releases', version);
const failure = (reason: string): Verdict => ({ state: 'failed', detail: asDetail(`it went back, since ${reason}`) });

/** Refusals cannot push out failures, which are counted. */
function recordOutcome(install: Install, outcome: Outcome): void {
  const all = [outcome, ...(readNote(install, 'outcomes') ?? []).filter(({ attempt }) => attempt !== outcome.attempt)];
  const kept = all.filter(({ state }, index) => index === 0 || state !== 'refused');
  writeNote(install, 'outcomes', kept.slice(0, KEPT_OUTCOMES));
}

function removeLink(install: Install, link: 'current' | 'trial'): void {
  if (linkedProgram(install, link)) unlinkSync(join(install.updates, link));
}

function removeUnused(install: Install): void {
  // Someone has deleted the release, so the launcher runs the package's program.
  if (!existsSync(join(install.updates, 'current'))) removeLink(install, 'current');
  const releases = join(install.updates, 'releases');
  mkdirSync(releases, { recursive: true });
  for (const path of readdirSync(releases).map((name) => join(releases, name)))
    if (path !== linkedProgram(install, 'current')) rmSync(path, { recursive: true, force: true });
}

/** Null when there is nothing to try. Until the trial's note is written, nothing that runs has changed. */
async function* prepare({ install }: Unit): Steps<Trial | null> {
  removeUnused(install);
  const request = readNote(install, 'request');
  if (!request || outcomeOf(install, request.attempt)) return null;
  const { attempt, answering } = request;
  const program = linkedProgram(install, 'current') ?? install.packaged;
  let version: string | null = null;
  try {
    const manifest = verifiedManifest(install, request);
    version = manifest.version;
    checkFit(install, manifest, program);
    yield `Verified release ${version}`;
    await stage(install, manifest, program, join(install.updates, folderOf(version)));
    yield 'Unpacked it';
    const { trial_seconds: seconds, trust, distrust } = manifest;
    return { attempt, version, seconds, starts: 0, answering, trust, distrust };
  } catch (error) {
    const detail = asDetail(messageOf(error));
    removeUnused(install);
    recordOutcome(install, { attempt, version, state: 'refused', detail });
    yield `Refused the release: ${detail}`;
    return null;
  }
}

async function watch({ install, service, timers }: Unit, { attempt, seconds }: Trial): Promise<Verdict> {
  const deadlineMs = timers.nowMs() + seconds * 1000;
  let lacking = 'it did not start';
  for (let crashes = 0, before = service.state().restarts; timers.nowMs() < deadlineMs; ) {
    await sleep(timers, LOOK_EVERY_MS);
    const { hasFailed, restarts } = service.state();
    crashes += Math.max(0, restarts - before);
    before = restarts;
    if (hasFailed) return failure('the new version would not start, as when it cannot read the configuration');
    if (crashes >= MAX_CRASHES) return failure(`the new version crashed ${crashes} times`);
    const health = readNote(install, 'health');
    if (health?.attempt !== attempt) continue;
    if (health.lacking === null) return { state: 'installed', detail: null };
    lacking = health.lacking;
  }
  return failure(`the new version did not pass its trial in ${formatDuration(seconds * 1000)}: ${lacking}`);
}

async function* tryOut(unit: Unit, trial: Trial): Steps<Verdict> {
  const { install, service } = unit;
  if (trial.starts >= MAX_STARTS) return failure(`its trial was interrupted ${trial.starts} times`);
  writeNote(install, 'trial', { ...trial, starts: trial.starts + 1 });
  yield `Began the trial of ${trial.version}`;
  // The launcher prefers this link, so making it is the switch.
  if (!linkedProgram(install, 'trial')) symlinkSync(folderOf(trial.version), join(install.updates, 'trial'));
  syncFolder(install.updates);
  yield 'Switched to it';
  service.restart();
  yield 'Restarted the service';
  return watch(unit, trial);
}

/** The release stays in any case, so a failure is only reported. */
function problemChangingKeys(install: Install, trial: Trial): string | null {
  try {
    changeKeys(install, trial);
    return null;
  } catch (error) {
    return asDetail(`its trusted keys could not be changed: ${messageOf(error)}`);
  }
}

async function* settle({ install, service }: Unit, trial: Trial, verdict: Verdict): Steps {
  const hasPassed = verdict.state === 'installed';
  if (!hasPassed) removeLink(install, 'trial');
  else if (linkedProgram(install, 'trial')) renameSync(join(install.updates, 'trial'), join(install.updates, 'current'));
  syncFolder(install.updates);
  yield hasPassed ? 'Confirmed it' : 'Switched back';
  if (!hasPassed) {
    service.restart();
    yield 'Restarted the version before';
  }
  // First, since a failing version may have filled the disk.
  removeUnused(install);
  const detail = hasPassed ? problemChangingKeys(install, trial) : verdict.detail;
  recordOutcome(install, { attempt: trial.attempt, version: trial.version, state: verdict.state, detail });
  yield 'Recorded the outcome';
}

function endTrial(install: Install): void {
  rmSync(notePath(install, 'trial'), { force: true });
  syncFolder(install.updates);
}

export async function* applyUpdate(unit: Unit): Steps {
  const { install, service } = unit;
  const interrupted = readNote(install, 'trial');
  if (!interrupted && (existsSync(notePath(install, 'trial')) || linkedProgram(install, 'trial'))) {
    removeLink(install, 'trial');
    service.restart();
    endTrial(install);
    yield 'Switched back, since the note of the trial is damaged';
  }
  const trial = interrupted ?? (yield* prepare(unit));
  if (!trial) return;
  const verdict = trial.verdict ?? (yield* tryOut(unit, trial));
  try {
    writeNote(install, 'trial', { ...trial, verdict });
  } catch (error) {
    // A full disk must not keep a gateway from going back.
    if (verdict.state === 'installed') throw error;
  }
  yield verdict.detail ? `Release ${trial.version} failed: ${verdict.detail}` : `Release ${trial.version} passed its trial`;
  yield* settle(unit, trial, verdict);
  endTrial(install);
  yield 'Done';
}
