export type LogLevel = 'info' | 'warn' | 'error';

/** For a line that can come in floods and in many wordings. The cloud limits the lines of each subject apart from all others. */
export interface LogSubject {
  kind: string;
  gateway?: string;
}

export interface Log extends Record<LogLevel, (message: string, subject?: LogSubject) => void> {
  /** The last lines that were written, oldest first. The gateway's sandbox cannot read them back from the journal. */
  recent?: string[];
}

export interface LogOptions {
  write(line: string): void;
  /** journald adds the time itself, and reads the level from a `<N>` prefix. */
  journald?: boolean;
  nowMs?(): number;
}

export const SYSLOG_PRIORITY: Record<LogLevel, number> = { info: 6, warn: 4, error: 3 };
const WINDOW_MS = 600_000;
const ALIKE_PER_WINDOW = 5;
const LINES_PER_WINDOW = 300;
export const RECENT_LINES = 200;
const RECENT_LINE_CHARACTERS = 500;

/** The gateway's log, which cannot wear out a card: lines that differ only in their numbers are limited, and so is the total. */
export function createLog({ write, journald = false, nowMs = (): number => performance.now() }: LogOptions): Log {
  const alike = new Map<string, number>();
  const recent: string[] = [];
  let windowStartMs = nowMs();
  let written = 0;
  let withheld = 0;

  function emit(level: LogLevel, message: string): void {
    const text = message.replace(/\p{Cc}+/gu, ' ');
    const line = `${new Date().toISOString()} ${level.padEnd(5)} ${text}`;
    if (recent.push(line.slice(0, RECENT_LINE_CHARACTERS)) > RECENT_LINES) recent.shift();
    write(journald ? `<${SYSLOG_PRIORITY[level]}>${text}\n` : `${line}\n`);
  }

  function limited(level: LogLevel, message: string): void {
    if (nowMs() - windowStartMs >= WINDOW_MS) {
      if (withheld > 0) emit('warn', `${withheld} repeated log lines were left out`);
      alike.clear();
      windowStartMs = nowMs();
      written = withheld = 0;
    }
    const shape = message.replace(/(?<![\w-])\d[\d.]*/g, '#');
    const seen = alike.get(shape) ?? 0;
    if (seen >= ALIKE_PER_WINDOW || written >= LINES_PER_WINDOW) {
      withheld++;
      return;
    }
    alike.set(shape, seen + 1);
    written++;
    emit(level, message);
  }

  return {
    recent,
    info: (message) => limited('info', message),
    warn: (message) => limited('warn', message),
    error: (message) => limited('error', message),
  };
}

export const silentLog: Log = { info() {}, warn() {}, error() {} };

export function standardErrorLog(): Log {
  // A log reader that has gone away must not take the daemon with it.
  process.stderr.on('error', () => {});
  return createLog({ write: (line) => process.stderr.write(line), journald: Boolean(process.env.JOURNAL_STREAM) });
}
