// When a heartbeat is due on one connection and what it says, and whether a sign of life can stand in for it.
import { isHeldBack } from '../../shared/budget/warning.ts';
import type { Timeline } from '../../shared/clock/timeline.ts';
import type { RuleReport } from '../../shared/rules/report.ts';
import { type Cadence, HEALTH_REFRESH_MS, SIGN_OF_LIFE_AFTER_MS, type SignOfLife, tagOf } from '../../shared/wire/cadence.ts';
import { HEARTBEAT_EVERY_MS, type Health } from '../../shared/wire/health.ts';
import { MAX_EPOCHS_PER_MESSAGE, type MessageOf } from '../../shared/wire/messages.ts';
import type { SectionAnswers } from '../../shared/wire/settings.ts';
import type { Clock } from '../clock/clock.ts';
import { timelineOf } from '../clock/true-time.ts';
import type { SettingsReceiver } from '../settings/receiver.ts';
import { hasHealthChanged } from './health-change.ts';
import { cadenceOf, type Pace, type PaceParts } from './pace.ts';

/** What heartbeats tell of the rest of the gateway. */
export interface Reported {
  clock: Clock;
  settings: Pick<SettingsReceiver, 'current' | 'receive'>;
  health(): Health;
  /** Changes whenever the cloud should hear from us before the next heartbeat is due. */
  stateKey(): string;
  ruleReport(full: boolean): RuleReport | undefined;
}

/** What they need to know of their connection. */
export interface LinkFacts {
  pace: Pace;
  isAcknowledged(): boolean;
  isBehind(): boolean;
  isDraining(): boolean;
  /** Epochs that the cloud waits for and this gateway never had. */
  disowned(): ReadonlySet<string>;
}

type Contents = Pick<
  MessageOf<'heartbeat'>,
  'health' | 'cadence' | 'disowned' | 'trueOffsetMs' | 'timeline' | 'rules' | 'sections'
>;

/** While a heartbeat is unanswered or a backlog drains. */
const BUSY_HEARTBEAT_EVERY_MS = 5000;
const MIN_HEARTBEAT_GAP_MS = 2000;
/** While readings are held, so many changes of state in a row go at once. A meter that keeps flapping then waits for the keep-alive. */
const FREE_CHANGES = 6;

export class Heartbeats {
  /** Whether the cloud has the capability `quiet`. */
  isQuiet = false;
  /** The heartbeat that has yet to be answered, or 0. */
  openId = 0;
  /** What the last heartbeat promised, if the cloud takes promises. */
  cadence: Cadence | undefined;
  sentAtMs = 0;
  /** The last heartbeat or sign of life. */
  #signedAtMs = 0;
  #tag = 0;
  #isWanted = false;
  #stateKey = '';
  #changesPaidAtMs = Number.NEGATIVE_INFINITY;
  /** The newest event at the last heartbeat. */
  #pressingSeq = 0;
  #health: Health | null = null;
  #hasReportedBacklog = false;
  #hasReportedNoRoom = false;
  #isFirst = true;
  /** Taken from the rules for the heartbeat that is about to go. */
  #changedRules: RuleReport | undefined;
  /** How many of the disowned epochs the last heartbeat named, and the last answered one. */
  #disownedSent = 0;
  #disownedAnswered = 0;
  #timelineSent: Timeline | undefined;
  #answeredRevision: number | undefined;
  /** The answers about settings that the last heartbeat carried, and those that the cloud is known to have. */
  #sectionsSent: SectionAnswers | undefined;
  #sectionsHeard: SectionAnswers | undefined;

  constructor(
    private readonly parts: Reported & PaceParts,
    private readonly link: LinkFacts,
  ) {
    this.#sectionsHeard = parts.settings.current.answers;
  }

  get hasStateChanged(): boolean {
    return this.parts.stateKey() !== this.#stateKey;
  }

  get isSignOfLifeDue(): boolean {
    return this.parts.monoMs() - this.#signedAtMs >= SIGN_OF_LIFE_AFTER_MS;
  }

  /** With each new greeting, after which the cloud is told everything again. */
  startOver(): void {
    this.openId = this.#disownedSent = this.#disownedAnswered = 0;
    this.#isFirst = true;
  }

  /** The cloud has asked for one. */
  want(): void {
    this.#isWanted = true;
  }

  /** What the cloud believes of our answers about settings may be out of date. */
  doubtSections(): void {
    this.#sectionsHeard = this.#sectionsSent = undefined;
  }

  isDue(nowMs: number): boolean {
    const { link, cadence } = this;
    const sinceMs = nowMs - this.sentAtMs;
    if (sinceMs < MIN_HEARTBEAT_GAP_MS) return false;
    const isUnanswered = this.openId !== 0 && link.isAcknowledged();
    if (sinceMs >= BUSY_HEARTBEAT_EVERY_MS && (isUnanswered || link.isDraining())) return true;
    // The cloud must know of a longer wait before it is kept.
    const { sendEveryMs, aliveEveryMs } = cadenceOf(this.parts);
    if (this.isQuiet && (sendEveryMs !== cadence?.sendEveryMs || aliveEveryMs !== cadence.aliveEveryMs)) return true;
    // Or that the promised readings will not come.
    if (link.pace.isOutOfRoom && !this.#hasReportedNoRoom) return true;
    if (sinceMs < this.parts.allowance.keepAliveMs()) return false;
    const isBusy = this.openId !== 0 || (!link.pace.isRationed && link.isBehind());
    if (sinceMs >= HEARTBEAT_EVERY_MS && (!this.isQuiet || isBusy)) return true;
    const hasCaughtUp = this.#hasReportedBacklog && !link.isBehind();
    const hasDisowned = link.disowned().size > this.#disownedSent;
    const mayChange = !this.#isChangeRationed || this.#changesPaidAtMs - nowMs < FREE_CHANGES * aliveEveryMs;
    return hasCaughtUp || hasDisowned || this.#isWanted || (mayChange && this.hasStateChanged);
  }

  /** Null when the last heartbeat no longer holds, and a new one has to go instead. */
  signOfLife(): SignOfLife | null {
    const { settings, monoMs, ruleReport } = this.parts;
    const health = this.#currentHealth();
    const isOld = monoMs() - this.sentAtMs >= HEALTH_REFRESH_MS;
    // Only a pong tells the time.
    const needsTime = health.clock.state === 'unsynced' || health.clock.doubt !== undefined;
    const isUnheard = this.openId !== 0 || this.#isWanted || settings.current.answers !== this.#sectionsHeard;
    const hasChanged = this.hasStateChanged || !this.#health || hasHealthChanged(this.#health, health);
    if (!this.isQuiet || isOld || needsTime || isUnheard || hasChanged || this.#changedRules) return null;
    const rules = ruleReport(false);
    if (rules?.length) {
      this.#changedRules = rules;
      return null;
    }
    this.#signedAtMs = monoMs();
    return { monoMs: Math.floor(this.#signedAtMs), heartbeatTag: this.#tag };
  }

  /** For the heartbeat that is about to go under this id. */
  next(id: number): Contents {
    const { monoMs, stateKey, ruleReport, clock, settings } = this.parts;
    // Changes are reported once, so after a heartbeat that went unanswered the cloud needs everything again.
    const needsAll = this.#isFirst || this.openId !== 0 || this.#isWanted;
    const rules = (!needsAll && this.#changedRules) || ruleReport(needsAll);
    const cadence = cadenceOf(this.parts);
    if (this.#isChangeRationed && this.hasStateChanged)
      this.#changesPaidAtMs = Math.max(this.#changesPaidAtMs, monoMs()) + 2 * cadence.aliveEveryMs;
    this.#pressingSeq = this.parts.outbox.newestPressingSeq;
    this.#hasReportedBacklog = this.link.isBehind() && (this.#hasReportedBacklog || this.#isFirst);
    this.#changedRules = undefined;
    this.#isWanted = this.#isFirst = false;
    this.openId = id;
    this.#tag = tagOf(id);
    this.sentAtMs = this.#signedAtMs = monoMs();
    this.#health = this.#currentHealth();
    this.#hasReportedNoRoom = this.link.pace.isOutOfRoom || (!!this.#health.data && isHeldBack(this.#health.data));
    this.cadence = this.isQuiet ? cadence : undefined;
    this.#stateKey = stateKey();
    this.#timelineSent = clock.trueTime?.revision === this.#answeredRevision ? undefined : timelineOf(clock.trueTime);
    this.#sectionsSent = settings.current.answers === this.#sectionsHeard ? undefined : settings.current.answers;
    const disowned = [...this.link.disowned()].slice(this.#disownedAnswered, this.#disownedAnswered + MAX_EPOCHS_PER_MESSAGE);
    this.#disownedSent = this.#disownedAnswered + disowned.length;
    return {
      health: this.#health,
      cadence: this.cadence,
      disowned,
      trueOffsetMs: null,
      timeline: this.#timelineSent,
      rules,
      sections: this.#sectionsSent,
    };
  }

  answered(id: number): void {
    if (id !== this.openId) return;
    this.openId = 0;
    this.#answeredRevision = this.#timelineSent?.revision ?? this.#answeredRevision;
    this.#disownedAnswered = this.#disownedSent;
    if (this.#sectionsSent !== undefined) this.#sectionsHeard = this.#sectionsSent;
  }

  /** An alarm is sent at once anyway, and the cloud would go on counting it as active by the last heartbeat. */
  get #isChangeRationed(): boolean {
    return this.link.pace.isHolding && this.parts.outbox.newestPressingSeq === this.#pressingSeq;
  }

  /** The cloud knows the cadence, so readings that keep to it are not reported as a queue. */
  #currentHealth(): Health {
    const { current, newestPressingSeq } = this.parts.outbox;
    const { pace, isBehind } = this.link;
    const health = this.parts.health();
    const isUsual = (this.isQuiet || pace.isHolding) && !isBehind() && newestPressingSeq <= current.acked;
    const accepted_seq = Math.min(health.outbox.accepted_seq, pace.releasedSeq);
    return { ...health, outbox: { ...health.outbox, accepted_seq, ...(isUsual && { pending: 0, oldest_pending_age_ms: null }) } };
  }
}
