// Opens each connection with the right token and CA, and keeps a new one once it has worked.
import { codeOf, messageOf } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { type Challenge, decodeChallenge } from '../../shared/wire/credentials.ts';
import { peekFrame } from '../../shared/wire/peek.ts';
import type { Timers } from '../clock/timers.ts';
import { type CloudConnection, diagnoseFailure, isTokenRefused, type OpenUplink, Reconnect } from '../uplink/connect.ts';
import { Candidates } from './candidates.ts';
import { type Held, readHeld, saveHeld, tokensOf } from './held.ts';
import type { Signer } from './signer.ts';

type OpenOptions = Parameters<OpenUplink>[0];

/** What the next connection tries in place of what has worked. */
interface Trial {
  token?: string;
  ca?: string;
}

/** Well within what the cloud allows. */
const MAX_DRIFT_SECONDS = 60;

/** It stands in for the machine that the uplink is given. */
export class Credentials {
  readonly timers: Timers;
  readonly random: () => number;
  /** That of the last connection which the cloud welcomed. */
  token = '';
  /** Why the last CA that was tried did not work. */
  caFailure: string | null = null;
  /** Called after each connection is made, with the CA that is now trusted. */
  onTrust: (ca: string | null) => void = () => {};
  readonly #passwords = new Candidates();
  readonly #signingTokens = new Candidates();
  readonly #awaitingWelcome: (() => void)[] = [];
  #trial: Trial = {};
  /** The cloud's time less ours, once it has asked for signed frames. */
  #offsetSeconds: number | null = null;
  #isCloudSilent = false;
  #cloud: OpenOptions['cloud'] | null = null;
  #end: (reason: Error) => void = () => {};

  constructor(
    private readonly dataDir: string,
    private readonly log: Log,
    private readonly machine: Pick<Credentials, 'timers' | 'random' | 'openUplink'>,
  ) {
    this.timers = machine.timers;
    this.random = () => machine.random();
  }

  /** Read each time, so that a new enrolment needs no restart. */
  held(): Held {
    return readHeld(this.#config(), this.dataDir);
  }

  save(change: Partial<Held>): void {
    saveHeld(this.#config(), this.dataDir, { ...this.held(), ...change });
  }

  /** Connects again, and resolves when the cloud has welcomed it, with what was to be tried or with what it had. */
  attempt(trial: Trial): Promise<void> {
    Object.assign(this.#trial, trial);
    this.#end(new Reconnect());
    return new Promise((resolve) => this.#awaitingWelcome.push(resolve));
  }

  readonly openUplink: OpenUplink = async (options) => {
    this.#cloud = options.cloud;
    // A cloud that is no longer behind a broker cannot read a signed frame. One that still is asks again.
    if (this.#isCloudSilent) this.#offsetSeconds = null;
    const held = this.held();
    const tokens = tokensOf(held, this.#trial.token === held.next ? held.next : null);
    const mustSign = this.#offsetSeconds !== null;
    const passwords = mustSign || tokens[0] !== held.next ? tokensOf(held, held.password) : tokens;
    const password = this.#passwords.pick(passwords);
    const token = mustSign ? this.#signingTokens.pick(tokens) : password;
    const signer = mustSign ? new (await import('./signer.ts')).Signer(token, () => this.#cloudSeconds()) : null;
    const [trialCa, ca] = [this.#trial.ca, this.#trial.ca ?? held.ca];
    const will = signer?.sign(options.will) ?? options.will;
    const connection = await this.machine
      .openUplink({ ...options, will, credentials: { token: password, ca } })
      .catch((error) => {
        if (isTokenRefused(error)) throw this.#passwords.refused(password, passwords) ? new Reconnect() : error;
        if (!trialCa) throw error;
        this.#trial.ca = undefined;
        this.caFailure = `${diagnoseFailure(codeOf(error)).cause} (${messageOf(error)})`;
        throw new Reconnect();
      });
    if (this.#trial.ca === trialCa) this.#trial.ca = undefined;
    this.#passwords.accepted();
    this.onTrust((this.#keep(held, { password, ca }) ? { ca } : held).ca);
    return this.#watch(connection, options.epoch, { held, token, tokens, signer });
  };

  #config(): OpenOptions['cloud'] {
    if (!this.#cloud) throw new Error('it has no cloud');
    return this.#cloud;
  }

  #cloudSeconds(): number {
    return Math.round(this.machine.timers.nowMs() / 1000 + (this.#offsetSeconds ?? 0));
  }

  /** Saves what has worked, unless the gateway has been enrolled again since `before`. Without it, more is tried next time. */
  #keep(before: Held, change: Partial<Held>): boolean {
    if (JSON.stringify({ ...before, ...change }) === JSON.stringify(before)) return true;
    try {
      const { enrolledToken, enrolledCa } = this.held();
      if (enrolledToken !== before.enrolledToken || enrolledCa !== before.enrolledCa) return false;
      this.save(change);
      return true;
    } catch (error) {
      this.caFailure = `it cannot be saved (${messageOf(error)})`;
      this.log.warn(`Cannot save the credentials: ${messageOf(error)}`);
      return false;
    }
  }

  #welcomed(held: Held, token: string): void {
    const isNew = token === held.next;
    if (token !== (held.tokens[0] ?? held.enrolledToken)) {
      this.log.info(isNew ? 'The token has been renewed' : 'Using another of its tokens. Was the cloud restored from a backup?');
      this.#keep(held, { tokens: [...new Set([token, ...held.tokens])], ...(isNew && { next: null }) });
    }
    this.token = token;
    this.#trial.token = undefined;
    this.#signingTokens.accepted();
    for (const resolve of this.#awaitingWelcome.splice(0)) resolve();
  }

  #watch(
    connection: CloudConnection,
    epoch: string,
    { held, token, tokens, signer }: { held: Held; token: string; tokens: string[]; signer: Signer | null },
  ): CloudConnection {
    let [isWelcomed, isEnding] = [false, false];
    let end = this.#end;
    const ended = new Promise((_, reject) => {
      this.#end = end = (reason) => {
        isEnding = true;
        reject(reason);
      };
    });
    const challenged = ({ seconds, refused }: Challenge): void => {
      const wasDatedWrongly = Math.abs(seconds - this.#cloudSeconds()) > MAX_DRIFT_SECONDS;
      this.#offsetSeconds = seconds - this.machine.timers.nowMs() / 1000;
      if (signer?.hasSent(refused)) {
        const error = Object.assign(new Error('the broker took the password, and the cloud did not'), { code: 5 });
        end(this.#signingTokens.refused(token, tokens) ? new Reconnect() : error);
        // The will has to be signed too, and the broker already holds it.
      } else if (!signer || (wasDatedWrongly && !isWelcomed)) end(new Reconnect());
    };
    this.#isCloudSilent = true;
    return {
      ...connection,
      publish: signer ? (frame) => connection.publish(signer.sign(frame)) : connection.publish,
      onFrame: (listener) =>
        connection.onFrame((frame) => {
          if (isEnding) return;
          this.#isCloudSilent = false;
          const challenge = decodeChallenge(frame);
          if (challenge) return challenged(challenge);
          if (!isWelcomed && peekFrame(frame, 'welcome')?.epoch === epoch) {
            isWelcomed = true;
            this.#welcomed(held, token);
          }
          listener(frame);
        }),
      closed: Promise.race([connection.closed, ended]),
    };
  }
}
