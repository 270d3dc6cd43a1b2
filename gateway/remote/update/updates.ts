// The daemon's side of an update: take the offer, download it, hand it to the update unit, and say how it ended.
import { messageOf, UsageError } from '../../../shared/errors.ts';
import { type Offer, offerSchema, type Progress } from '../../../shared/wire/releases.ts';
import { sleep } from '../../clock/timers.ts';
import { type Config, loadConfig } from '../../config/load.ts';
import { type Install, isOnTrial } from '../../platform/install.ts';
import type { RemoteHost } from '../host.ts';
import { startProblem } from '../start-problem.ts';
import { checkFit, verifiedManifest } from './accept.ts';
import { clearDownloads, Download } from './download.ts';
import { asDetail, outcomeOf, readBuild, readNote, writeNote } from './handover.ts';
import { answeringDevices, deliveryProblem, measuringProblem } from './health.ts';

type Ending = Omit<Progress, 'attempt'>;

const LOOK_EVERY_MS = 500;
/** The unit misses a request that is written while it is ending. */
const ASK_AGAIN_MS = 30_000;
/** Until its first poll, it is not known whether a device answers. */
const FIRST_POLLS_WITHIN_MS = 60_000;
/** Long enough to copy Node on a slow card. */
const UNIT_WITHIN_MS = 1_200_000;
/** A version must have run for this share of its trial's time, so that one which soon crashes does not pass. */
const STEADY_SHARE = 0.1;

/** What the cloud knows this gateway by, and where it is found. */
const identityIn = ({ id, dataDir, cloud }: Config): string =>
  JSON.stringify([id, dataDir, cloud?.url, cloud?.tokenFile, cloud?.caFile]);

export class Updates {
  #job: { attempt: string; ending: AbortController; done: Promise<void> } | null = null;
  #isAsking = false;

  constructor(
    private readonly host: RemoteHost,
    /** Null unless this is the .deb under systemd. */
    private readonly install: Install | null,
    private readonly report: (attempt?: string) => void,
  ) {}

  async takeOffer(): Promise<void> {
    if (this.#isAsking) return;
    this.#isAsking = true;
    try {
      const { body } = await this.host.calls.call('release', undefined, { signal: this.host.stopping });
      const offer = offerSchema.optional().parse(body);
      if (!offer || offer.attempt === this.#job?.attempt) return;
      this.#job?.ending.abort();
      await this.#job?.done;
      this.#begin(offer);
    } finally {
      this.#isAsking = false;
    }
  }

  /** Tells the update unit how this version is doing, until the unit has decided. */
  async standTrial(): Promise<void> {
    const { host, install } = this;
    const trial = install && readNote(install, 'trial');
    if (!install || !trial) return;
    const { attempt, version, seconds, answering } = trial;
    const steadyAtMs = host.timers.nowMs() + STEADY_SHARE * seconds * 1000;
    // A version that could not call could never be updated again. A refusal is an answer too.
    let hasCalled = false;
    const noteAnswer = (): void => {
      hasCalled = true;
    };
    this.#tell(attempt, { state: 'trying', detail: 'the new version is on trial' }, host.stopping).then(noteAnswer, noteAnswer);
    let measuredAtMs: number | undefined;
    function lackingNow(): string | null {
      const [status, nowMs] = [host.status(), host.timers.nowMs()];
      // It would run the site's file instead, which may lack all that the cloud has set.
      const problem = host.config().origin.problem ?? measuringProblem(status, answering);
      if (problem) return problem;
      // An event does not wait for `send_every`, and takes the readings with it.
      if (measuredAtMs === undefined) {
        host.journal.record('config', { what: 'release', version });
        host.journal.commit();
        measuredAtMs = nowMs;
      }
      const isSteady = hasCalled && nowMs >= steadyAtMs;
      return (
        deliveryProblem(status, nowMs - measuredAtMs) ?? (isSteady ? null : 'it did not stay up and in touch for long enough')
      );
    }
    for (let said: string | null | undefined; !host.stopping.aborted && readNote(install, 'trial'); ) {
      const lacking = lackingNow();
      if (lacking !== said) writeNote(install, 'health', { attempt, lacking: lacking && asDetail(lacking) });
      said = lacking;
      await sleep(host.timers, LOOK_EVERY_MS, host.stopping);
    }
  }

  #begin(offer: Offer): void {
    const { host } = this;
    const ending = new AbortController();
    const stop = (): void => ending.abort();
    if (host.stopping.aborted) return;
    host.stopping.addEventListener('abort', stop);
    this.report(offer.attempt);
    const done = this.#carryOut(offer, ending.signal)
      .catch((error) => void (ending.signal.aborted || host.log.info(`Stopped an update: ${messageOf(error)}`)))
      .finally(() => {
        host.stopping.removeEventListener('abort', stop);
        this.#job = null;
      });
    this.#job = { attempt: offer.attempt, ending, done };
  }

  /** The cloud refuses to hear the end of an offer that it has withdrawn. What was downloaded then stays for the next. */
  async #carryOut(offer: Offer, signal: AbortSignal): Promise<void> {
    const ending = await this.#attempt(offer, signal).catch((error): Ending => ({ state: 'refused', detail: messageOf(error) }));
    await this.#tell(offer.attempt, ending, signal);
    const { state, detail } = ending;
    this.host.log[state === 'installed' ? 'info' : 'warn'](`Update ${state}${detail ? `: ${detail}` : ''}`);
    this.report();
    if (this.install) clearDownloads(this.install);
  }

  async #attempt(offer: Offer, signal: AbortSignal): Promise<Ending> {
    const { host, install } = this;
    if (!install) throw new UsageError('it is not the .deb running under systemd');
    await this.#untilNoTrial(install, signal);
    const known = outcomeOf(install, offer.attempt);
    if (known) return known;
    const tell = async (state: Progress['state'], detail: string): Promise<void> => {
      this.#checkPermission();
      await this.#tell(offer.attempt, { state, detail }, signal);
    };
    this.#checkPermission();
    const manifest = verifiedManifest(install, offer);
    const running = readBuild(install.program);
    if (manifest.version === running.version && manifest.architecture === running.architecture)
      return { state: 'installed', detail: null };
    checkFit(install, manifest, install.program);
    await this.#checkFile();
    await new Download(host, install, signal, (detail) => tell('downloading', detail)).run(manifest);
    await tell('trying', 'handed to the update unit');
    host.log.info(`Handing release ${manifest.version} to the update unit`);
    return this.#handOver(install, offer, signal);
  }

  /** If the unit switches, this run ends here, and a later one is offered the same attempt. */
  async #handOver(install: Install, offer: Offer, signal: AbortSignal): Promise<Ending> {
    const { timers } = this.host;
    const sinceMs = timers.nowMs();
    for (let askAtMs = sinceMs; ; await sleep(timers, LOOK_EVERY_MS, signal)) {
      await this.#untilNoTrial(install, signal);
      const outcome = outcomeOf(install, offer.attempt);
      if (outcome) return outcome;
      if (timers.nowMs() - sinceMs > UNIT_WITHIN_MS)
        throw new UsageError('the update unit did not take it. On the gateway: systemctl status holdfast-update.path');
      const status = this.host.status();
      const isStarting = status.devices.some(({ state }) => state === 'starting');
      if (timers.nowMs() < askAtMs || (isStarting && timers.nowMs() - sinceMs < FIRST_POLLS_WITHIN_MS)) continue;
      // A configuration on trial does not outlast a restart, and neither do its devices.
      if (this.host.config().origin.isTrial) continue;
      await this.#checkFile();
      askAtMs = timers.nowMs() + ASK_AGAIN_MS;
      writeNote(install, 'request', { ...offer, answering: answeringDevices(status) });
    }
  }

  async #untilNoTrial(install: Install, signal: AbortSignal): Promise<void> {
    const isTrying = (): boolean => isOnTrial(install) || readNote(install, 'trial') !== null;
    while (!signal.aborted && isTrying()) await sleep(this.host.timers, LOOK_EVERY_MS, signal);
    signal.throwIfAborted();
  }

  #checkPermission(): void {
    if (!this.host.config().remote.update) throw new UsageError('its file does not have remote.update: true');
  }

  /** The restart puts the file in force as it is now, and going back would not undo that. */
  async #checkFile(): Promise<void> {
    const running = this.host.config();
    // Not the problem itself, which may quote the file's local part.
    if (await startProblem(running))
      throw new UsageError('its file is not valid, so no version could start. `holdfast check` says why');
    if (identityIn(loadConfig(running.path)) !== identityIn(running))
      throw new UsageError('its file has a new id, data_dir or cloud, which is not in force yet. Restart it first');
  }

  async #tell(attempt: string, { state, detail }: Ending, signal: AbortSignal): Promise<void> {
    await this.host.calls.call('release.progress', { attempt, state, detail: detail && asDetail(detail) }, { signal });
  }
}
