// What this gateway runs and what became of the last offer, as the cloud is told it.
import { messageOf } from '../../../shared/errors.ts';
import { shortHash } from '../../../shared/rules/hash.ts';
import { CONFIG_TOPIC, MAX_REASON_CHARACTERS, type Offer, type Outcome, type Report } from '../../../shared/wire/config.ts';
import { isEdited, originWarnings, type Source } from '../../config/origin.ts';
import { type Attempt, attemptPath, forgetCloudVersion, readAttempt, readSavedVersion } from '../../config/saved.ts';
import { replaceFile } from '../../outbox/files.ts';
import type { RemoteHost } from '../host.ts';

/** Tells a new box from one whose devices were taken out on purpose. */
const HAD_DEVICES_KEY = 'config/had-devices';

export const digestOf = (report: Report): string => shortHash(JSON.stringify(report));

export class Standing {
  attempt: Attempt | null;
  /** The file as it was last read, which may be later than the last reload. */
  file: Source;
  seq = 0;
  #hadDevices: boolean;

  constructor(private readonly host: RemoteHost) {
    const { dataDir, id, origin } = host.config();
    this.attempt = readAttempt(dataDir, id);
    this.file = origin.file;
    this.#hadDevices = host.journal.loadState(HAD_DEVICES_KEY).size > 0;
    this.noteLoad();
  }

  /** At the start, and after each reload. */
  noteLoad(): void {
    const { origin } = this.host.config();
    if (origin.isTrial) return;
    this.file = origin.file;
    if (!origin.cloud && !origin.problem) this.#dropRedundantVersion();
    for (const { code, message, remedy } of originWarnings(origin)) this.host.log.warn(`${code}: ${message}. ${remedy}`);
    this.announce();
  }

  report(): Report {
    const { origin, devices } = this.host.config();
    const isNew = !this.#hadDevices && !origin.cloud && devices.length === 0;
    const { uid, state, reason } = this.#standingAttempt() ?? {};
    return {
      hash: (origin.cloud ?? origin.file).hash,
      uid: origin.cloud?.uid ?? null,
      edit: isEdited(origin, this.file) ? this.file.hash : null,
      lacks: origin.problem?.slice(0, MAX_REASON_CHARACTERS) ?? (isNew ? 'the gateway is new, and has no devices' : null),
      outcome: uid && state ? { uid, state, reason: reason ?? null } : null,
    };
  }

  /** A cloud that has not heard this report then asks for it. */
  announce(): void {
    const { origin, devices } = this.host.config();
    if (origin.isTrial) return;
    if (!this.#hadDevices && devices.length > 0) this.host.journal.saveState(HAD_DEVICES_KEY, true);
    this.#hadDevices ||= devices.length > 0;
    const { state, version, reason } = this.#standingAttempt() ?? {};
    const verb = state === 'refused' ? 'refused' : state === 'went_back' && 'tried and undone';
    origin.setback = verb ? `Version ${version} from the cloud was ${verb}: ${reason}` : null;
    this.host.calls.report(CONFIG_TOPIC, digestOf(this.report()));
  }

  /** False when the disk refused it. It is reported all the same. */
  note({ uid, version }: Offer, state: Outcome['state'], reason: string | null, trials = 0): boolean {
    const { id, dataDir, remote } = this.host.config();
    const shortened = reason?.slice(0, MAX_REASON_CHARACTERS) ?? null;
    this.attempt = { gateway: id, uid, version, state, reason: shortened, trials, allowed: JSON.stringify(remote) };
    try {
      replaceFile(attemptPath(dataDir), JSON.stringify(this.attempt));
      return true;
    } catch (error) {
      this.host.log.error(`Cannot save the outcome of version ${version}: ${messageOf(error)}`);
      return false;
    }
  }

  /** A refusal does not outlast the permissions that caused it. */
  #standingAttempt(): Attempt | null {
    const isOutdated = this.attempt?.state === 'refused' && this.attempt.allowed !== JSON.stringify(this.host.config().remote);
    return isOutdated ? null : this.attempt;
  }

  /** Once the file says the same as the cloud's version, its next edit is no conflict. */
  #dropRedundantVersion(): void {
    const { dataDir, id, origin } = this.host.config();
    try {
      if (readSavedVersion(dataDir, id)?.hash === origin.file.hash) forgetCloudVersion(dataDir);
    } catch (error) {
      this.host.log.warn(`Cannot tidy the cloud's version away: ${messageOf(error)}`);
    }
  }
}
