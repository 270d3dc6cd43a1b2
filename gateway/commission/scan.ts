import * as z from 'zod';
import {
  EXCEPTION_FLAG,
  isRead,
  type Reply,
  type Request,
  readRequest,
  TABLES,
  unitAnswered,
} from '../../shared/modbus/request.ts';
import { isAscii, isSerial, type LineSettings, wireTimeMs } from '../../shared/modbus/transport.ts';
import { addressSchema, timeoutSchema, unitSchema } from '../../shared/profiles/points.ts';
import { builtInProfileNames, loadProfile, type Profile } from '../../shared/profiles/profile.ts';
import { Quality } from '../../shared/records/quality.ts';
import { type Bus, lineSettingsSchema } from '../../shared/site/buses.ts';
import { AsciiDecoder } from '../modbus/ascii.ts';
import { QUIET_MS } from '../modbus/framing.ts';
import type { Access, Tracer } from '../modbus/line.ts';
import { type Borrow, borrowerOf, busNamed, type CommissionContext, parseParams } from './bus-access.ts';
import { identifyUnit } from './identify.ts';
import { LONGEST_PAUSE_MS, measurePace } from './pace.ts';
import { type Batch, Estimate, likeliestFirst, planScan, USUAL_TIMEOUT_MS } from './scan-plan.ts';
import { emptyResult, type FoundUnit, type ScanProgress, type ScanResult } from './scan-result.ts';

const MAX_SETTINGS = 64;
/** While the line settings are unknown, the next unit is asked this soon. A reply that comes later is still heard. */
const QUICK_TIMEOUT_MS = 30;
/** Fewer bytes than these are the glitch of a driver that switches direction. */
const MIN_REPLY_BYTES = 3;
/** Some meters ignore a request that follows another frame closely. */
const USUAL_PAUSE_MS = 100;
/** No serial unit has this id, so a TCP device that answers it answers any. */
const RESERVED_UNIT = 251;
/** A unit that missed a request is sent fences, which some ignore, for up to this many tries before the request itself. */
const ASKS_PAST_FENCES = 6;

const paramsSchema = z.object({
  bus: z.string(),
  units: z.array(unitSchema).min(1).max(256),
  /** The bus's own when left out. */
  sweep: z.array(lineSettingsSchema).min(1).max(MAX_SETTINGS).optional(),
  /** Once a unit has answered, how many of the likeliest ids are still tried at the other settings. */
  others: z.int().min(0).default(256),
  table: z.enum(TABLES).default('holding'),
  address: addressSchema.refine((address) => address < 0xffff, 'must be below 65535').default(0),
  timeout: timeoutSchema.default(USUAL_TIMEOUT_MS),
  trace: z.boolean().default(false),
});
type Settings = LineSettings | undefined;

/** A unit that did not answer in time, and still may. */
interface Awaited {
  unit: number;
  askedMs: number;
}

/** Whether the bytes hold the start of this unit's reply to a read. */
function mentions(bytes: Buffer, unit: number): boolean {
  return bytes.some((byte, at) => byte === unit && isRead((bytes[at + 1] ?? 0) & ~EXCEPTION_FLAG));
}

/** Parsing it is slow, and keeping it would cost a daemon memory. */
let parsedCatalogue: WeakRef<Profile[]> | undefined;

async function catalogue({ giveWay }: CommissionContext): Promise<Profile[]> {
  const profiles = parsedCatalogue?.deref() ?? [];
  for (const name of builtInProfileNames().slice(profiles.length)) {
    profiles.push(loadProfile(name));
    // Parsing them all at once would hold up polls and alarms.
    if (giveWay) await giveWay();
  }
  parsedCatalogue = new WeakRef(profiles);
  return profiles;
}

class Scan {
  readonly #result = emptyResult();
  readonly #bus: Bus;
  readonly #borrow: Borrow;
  /** In the order in which they are tried. */
  #profiles: Profile[] | undefined;
  /** The settings at which some unit has answered. */
  readonly #live = new Set<Settings>();
  readonly #askedAt = new Map<number, Settings>();
  readonly #mayHurry: boolean;
  #batches: Batch[];
  #awaited: Awaited[] = [];
  /** What answers at the reserved id: null for nothing, undefined until it has been asked. */
  #anyId: FoundUnit | null | undefined;
  #done = 0;
  readonly #estimate = new Estimate();
  #reported = '';

  constructor(
    private readonly context: CommissionContext,
    private readonly params: z.infer<typeof paramsSchema>,
  ) {
    this.#bus = busNamed(context.config, params.bus);
    this.#borrow = borrowerOf(context, params.bus, params.trace);
    this.#batches = planScan(params.sweep ?? [undefined], params.units);
    // A late reply must not run into a poll.
    const isPolled = context.site.status().devices.some(({ bus }) => bus === params.bus);
    this.#mayHurry = (params.sweep ?? []).length > 1 && params.timeout <= USUAL_TIMEOUT_MS && !isPolled;
  }

  async run(): Promise<ScanResult> {
    this.#report();
    for (let batch = this.#batches[0]; batch; batch = this.#batches[0]) {
      const unit = batch.units.shift();
      if (unit === undefined) this.#batches.shift();
      else if (!this.#isFound(unit)) await this.#tryUnit(unit, batch.settings, this.#timeoutFor(batch, batch.units.length));
      if (this.#batches[0]?.settings !== batch.settings) this.#awaited = [];
      this.#report();
    }
    return this.#result;
  }

  async #catalogue(): Promise<Profile[]> {
    this.#profiles ??= [...(await catalogue(this.context))];
    return this.#profiles;
  }

  #isFound(unit: number): boolean {
    return this.#result.found.some((found) => found.unit === unit);
  }

  #request(unit: number): Request {
    return readRequest(unit, this.params.table, this.params.address, 2);
  }

  #lineAt(settings: Settings): LineSettings | null {
    const own = this.#bus.transport.settings;
    return own && { ...own, ...settings };
  }

  #access(settings: Settings, timeoutMs: number, pauseMs = 0): Access {
    return { timeoutMs, pauseMs: Math.max(pauseMs, this.#bus.pauseMs), settings, uncounted: true };
  }

  get #longTimeoutMs(): number {
    return Math.max(this.params.timeout, this.#bus.timeoutMs);
  }

  /** The last unit of a batch gets the whole timeout, as a reply that came after a change of settings would be lost. */
  #timeoutFor({ settings }: Batch, unitsAfter: number): number {
    const { timeout } = this.params;
    return this.#mayHurry && unitsAfter > 0 && !this.#live.has(settings) ? Math.min(timeout, QUICK_TIMEOUT_MS) : timeout;
  }

  /** How long a unit that is not there takes. */
  #silenceMs(settings: Settings, timeoutMs: number): number {
    const { transport, pauseMs } = this.#bus;
    const quietMs = Math.max(pauseMs, transport.kind === 'tcp' ? 0 : QUIET_MS);
    return wireTimeMs(this.#request(1), this.#lineAt(settings)) + timeoutMs + quietMs;
  }

  #report(): void {
    const foundIds = new Set([...this.#result.found.map(({ unit }) => unit), ...this.#result.unidentified]);
    let leftMs = 0;
    let total = this.#done;
    for (const batch of this.#batches) {
      const { settings } = batch;
      const units = batch.units.filter((unit) => !foundIds.has(unit));
      if (units.length === 0) continue;
      total += units.length;
      leftMs += (units.length - 1) * this.#silenceMs(settings, this.#timeoutFor(batch, 1));
      leftMs += this.#silenceMs(settings, this.params.timeout);
    }
    const progress: ScanProgress = {
      done: this.#done,
      total,
      found: [...foundIds],
      left_ms: this.#estimate.corrected(leftMs),
    };
    const text = JSON.stringify(this.#result);
    if (text !== this.#reported) progress.result = JSON.parse(text);
    this.#reported = text;
    this.context.call.progress({ scan: progress });
  }

  /** Asks whether a unit is there. `heard` is all that came meanwhile, but for an adapter's echo. */
  #ask(unit: number, access: Access, wasHeard = false): Promise<{ reply: Reply; heard: Buffer }> {
    return this.#borrow(async (line) => {
      const frames: Record<Parameters<Tracer>[0], string[]> = { sent: [], received: [] };
      const listen: Tracer = (direction, bytes) => void frames[direction].push(bytes.toString('latin1'));
      const noiseBefore = line.noiseBytes;
      // Or it would be sent a fence for each request that it missed at other settings, and some units ignore those.
      if (this.#askedAt.has(unit) && this.#askedAt.get(unit) !== access.settings) line.forget(unit, true);
      this.#askedAt.set(unit, access.settings);
      line.tracers.add(listen);
      let reply = await line.ask(this.#request(unit), access);
      for (let asks = 1; wasHeard && asks < ASKS_PAST_FENCES && !reply.sent && !reply.diagnosis?.setting; asks++) {
        reply = await line.ask(this.#request(unit), access);
      }
      line.tracers.delete(listen);
      this.#result.stray_bytes += line.noiseBytes - noiseBefore;
      this.#result.tolerated = [...line.tolerated.values()];
      if (reply.quality === Quality.disconnected && line.openError) throw new Error(line.openError);
      const heard = frames.sent.reduce((text, sent) => text.replace(sent, ''), frames.received.join(''));
      const bytes = Buffer.from(heard, 'latin1');
      // Text that makes no whole frame still shows that something is there.
      return { reply, heard: isAscii(line.transport.kind) ? Buffer.concat([new AsciiDecoder().decode(bytes), bytes]) : bytes };
    });
  }

  async #tryUnit(unit: number, settings: Settings, timeoutMs: number): Promise<void> {
    const { nowMs } = this.context;
    const askedMs = nowMs();
    this.#done++;
    const { reply, heard } = await this.#ask(unit, this.#access(settings, timeoutMs));
    this.#awaited = this.#awaited.filter((other) => askedMs - other.askedMs < this.#longTimeoutMs);
    if (unitAnswered(reply)) await this.#examine(unit, settings);
    else {
      this.#awaited.push({ unit, askedMs });
      // The first also waited for the link to open, and for a device that may be deaf after connecting.
      if (this.#done > 1) this.#estimate.note(this.#silenceMs(settings, timeoutMs), nowMs() - askedMs);
    }
    // A fault that has been confirmed on one unit is not worth asking twice about on each of the others.
    const { diagnosis } = reply;
    if (diagnosis?.field === 'connection' || this.#result.diagnoses.some(({ field }) => field === diagnosis?.field)) {
      this.#noteFault(unit, reply);
      if (reply.quality === Quality.bad_reply) return;
    }
    // A gateway's own exception is a whole answer.
    if (heard.length < MIN_REPLY_BYTES || reply.quality === Quality.exception) return;
    const named = this.#awaited.filter((other) => mentions(heard, other.unit));
    // A late reply may have collided with a request, and spoilt both.
    const hurried =
      timeoutMs < this.params.timeout ? this.#awaited.filter((other) => askedMs - other.askedMs < this.params.timeout) : [];
    const suspects = new Set([
      ...named,
      ...hurried,
      ...this.#awaited.slice(reply.quality === Quality.bad_reply ? -1 : this.#awaited.length),
    ]);
    this.#awaited = this.#awaited.filter((other) => !suspects.has(other));
    for (const suspect of suspects) await this.#askAgain(suspect.unit, settings, named.includes(suspect));
  }

  /** Something came that may have been this unit's reply: it gets more time, and a pause. */
  async #askAgain(unit: number, settings: Settings, wasNamed: boolean): Promise<void> {
    const timeoutMs = wasNamed ? this.#longTimeoutMs : this.params.timeout;
    let reply: Reply | undefined;
    for (const pauseMs of wasNamed ? [USUAL_PAUSE_MS, LONGEST_PAUSE_MS] : [USUAL_PAUSE_MS]) {
      ({ reply } = await this.#ask(unit, this.#access(settings, timeoutMs, pauseMs), wasNamed));
      if (unitAnswered(reply)) return this.#examine(unit, settings);
    }
    if (reply) this.#noteFault(unit, reply);
  }

  #noteFault(unit: number, { quality, diagnosis }: Reply): void {
    const { garbled, diagnoses } = this.#result;
    const isKnown = diagnoses.some(
      ({ field, unit: other }) => field === diagnosis?.field && (other === unit || field === 'connection'),
    );
    if (diagnosis && !isKnown) diagnoses.push({ unit, ...diagnosis });
    if (quality === Quality.bad_reply && !garbled.includes(unit)) garbled.push(unit);
  }

  async #identify(unit: number, settings: Settings): Promise<FoundUnit> {
    const { transport } = this.#bus;
    const request = this.#request(unit);
    const slowly = this.#access(settings, this.#longTimeoutMs);
    const pace = await measurePace(this.#borrow, request, slowly, this.context.nowMs);
    const { pauseMs = 0, delayMs = 0 } = pace ?? {};
    // A unit that ignores addresses it does not have costs a timeout for each.
    const timeoutMs = pace ? Math.min(this.#longTimeoutMs, Math.max(this.params.timeout, 3 * delayMs)) : this.#longTimeoutMs;
    const access = this.#access(settings, timeoutMs, pace ? pauseMs : USUAL_PAUSE_MS);
    const identity = await identifyUnit(this.#borrow, request, access, await this.#catalogue());
    const line = isSerial(transport) ? this.#lineAt(settings) : null;
    return { unit, settings: line, ...identity, pause_ms: pauseMs, delay_ms: delayMs };
  }

  /** Many TCP devices ignore the unit id, and would be listed under each. It is checked when a second id answers. */
  async #answersAnyId(): Promise<boolean> {
    if (this.#bus.transport.kind !== 'tcp' || this.#result.found.length === 0) return false;
    if (this.#anyId === undefined) {
      const { reply } = await this.#ask(RESERVED_UNIT, this.#access(undefined, this.params.timeout));
      this.#anyId = unitAnswered(reply) ? await this.#identify(RESERVED_UNIT, undefined) : null;
      this.#result.answers_any_id = this.#anyId !== null;
      // An id that only gets refusals says nothing about the others.
      if (this.#anyId?.has_registers && this.#result.found.some((found) => this.#isSameAsAnyId(found))) this.#batches = [];
    }
    return this.#anyId !== null;
  }

  #isSameAsAnyId({ profiles, model, has_registers }: FoundUnit): boolean {
    const other = this.#anyId;
    return other?.has_registers === has_registers && other.model === model && other.profiles.join() === profiles.join();
  }

  async #examine(unit: number, settings: Settings): Promise<void> {
    const result = this.#result;
    const mayBeDouble = await this.#answersAnyId();
    if (this.#batches.length === 0) return;
    result.garbled = result.garbled.filter((other) => other !== unit);
    result.diagnoses = result.diagnoses.filter((other) => other.unit !== unit && other.field !== 'connection');
    if (!this.#live.has(settings)) this.#concentrateOn(settings);
    if (!mayBeDouble) result.unidentified = [unit];
    this.#report();
    const found = await this.#identify(unit, settings);
    result.unidentified = [];
    if (mayBeDouble && this.#isSameAsAnyId(found)) return;
    result.found.push(found);
    // Sites tend to have several devices of one model, so the next unit is asked about that one first.
    const isSame = (name: string): number => Number(found.basis === 'model register' && name === found.profiles[0]);
    this.#profiles?.sort((a, b) => isSame(b.name) - isSame(a.name));
    this.#report();
  }

  /** A bus has one setting, so all ids are tried at this one first, with the whole timeout. */
  #concentrateOn(settings: Settings): void {
    const { units, others, sweep = [] } = this.params;
    this.#live.add(settings);
    if (sweep.length <= 1) return;
    const likely = new Set(likeliestFirst(units).slice(0, others));
    const elsewhere = this.#batches
      .filter((batch) => batch.settings !== settings)
      .map((batch) =>
        this.#live.has(batch.settings) ? batch : { ...batch, units: batch.units.filter((unit) => likely.has(unit)) },
      );
    this.#batches = [{ settings, units: likeliestFirst(units) }, ...elsewhere];
  }
}

/** Sends nothing but reads. An exception shows that a unit is there just as well as a value does. */
export async function scanBus(context: CommissionContext, params: unknown): Promise<ScanResult> {
  return new Scan(context, parseParams(paramsSchema, params)).run();
}
