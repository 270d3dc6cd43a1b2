import { type ScanOptions, SERIAL_UNITS } from '../../shared/diagnosis/options.ts';
import { quirksOf } from '../../shared/diagnosis/quirk-options.ts';
import { resultText, type Terminal, timeLeft } from '../../shared/diagnosis/terminal.ts';
import { messageOf } from '../../shared/errors.ts';
import { isSerial } from '../../shared/modbus/transport.ts';
import { unitListSchema } from '../../shared/profiles/points.ts';
import type { SiteUpdate } from './ask-site.ts';
import type { ChosenBus } from './choose-bus.ts';
import type { ScanOutcome } from './scan-outcome.ts';
import { COMMON_ASCII_SETTINGS, COMMON_SETTINGS, FACTORY_IDS } from './scan-plan.ts';
import { describeUnit } from './scan-report.ts';
import { emptyResult, type ScanProgress, type ScanResult } from './scan-result.ts';
import { noteFrames, type Session } from './session.ts';

/** A TCP device may answer only as 255 or 0. */
const TCP_UNITS = '1-247,255,0';

/** Shows findings as they come, and keeps them for a scan that is cut short. */
class Findings {
  result = emptyResult();
  #hasBegun = false;

  constructor(
    private readonly terminal: Terminal,
    private readonly stopsWith: string,
  ) {}

  readonly onUpdate = (update: SiteUpdate): void => {
    noteFrames(this.terminal)(update);
    if (!update.scan) return;
    this.#announce(update.scan);
    const { done, total, found, left_ms } = update.scan;
    this.terminal.progress({ done, total, found: found.length, left_ms });
  };

  #announce(progress: ScanProgress): void {
    const { result = this.result } = progress;
    if (!this.#hasBegun)
      this.terminal.note(
        `Scanning, the likeliest first: about ${timeLeft(progress)} if nothing answers. ${this.stopsWith} keeps what was found.`,
      );
    this.#hasBegun = true;
    for (const unit of result.unidentified)
      if (!this.result.unidentified.includes(unit)) this.terminal.note(`Unit ${unit} answers.`);
    for (const found of result.found.slice(this.result.found.length))
      this.terminal.note(describeUnit(found) + (progress.left_ms > 0 ? ` About ${timeLeft(progress)} left.` : ''));
    this.result = result;
  }
}

function paramsOf(options: ScanOptions, { bus, configured, sweep }: ChosenBus): object {
  const { table, address, timeout, trace, thorough } = options;
  const { kind } = bus.transport;
  const units = options.units ?? unitListSchema.parse(kind === 'tcp' ? TCP_UNITS : SERIAL_UNITS);
  const isUnknownLine = isSerial(bus.transport) && !configured?.buses.includes(bus);
  const common = kind === 'ascii' ? COMMON_ASCII_SETTINGS : COMMON_SETTINGS;
  const others = thorough ? units.length : sweep ? FACTORY_IDS.length : 0;
  return {
    bus: bus.name,
    units,
    sweep: sweep ?? (isUnknownLine ? common : undefined),
    others,
    table,
    address,
    timeout: `${timeout}ms`,
    trace,
    quirks: quirksOf(options),
  };
}

export interface ScanEnding {
  /** What the user does to stop the scan. */
  stopsWith: string;
  conclude(result: ScanResult): ScanOutcome;
}

/** Returns the exit status. */
export async function runScan(session: Session, chosen: ChosenBus, options: ScanOptions, ending: ScanEnding): Promise<number> {
  const { signal } = session;
  const findings = new Findings(session, ending.stopsWith);
  let complete = true;
  try {
    const result = await session.ask<ScanResult>(chosen.site, 'scan', paramsOf(options, chosen), findings.onUpdate);
    if (!('unidentified' in result)) throw new Error('The running daemon is older than this command. Restart it.');
    findings.result = result;
  } catch (error) {
    if (!signal.aborted && findings.result.found.length === 0) throw error;
    complete = false;
    session.note(`The scan is incomplete: ${signal.aborted ? 'it was interrupted' : messageOf(error)}.`);
  }
  const { result } = findings;
  const outcome = ending.conclude(result);
  session.print(resultText(options, { ...result, complete, ...outcome }, () => outcome.configuration));
  return result.found.length === 0 || (!complete && !signal.aborted) ? 1 : 0;
}
