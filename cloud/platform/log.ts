// The cloud's log: JSON lines by pino. Only a line's own repeats can keep it out, never other lines.
import { type DestinationStream, pino, stdTimeFunctions } from 'pino';
import { type Log, type LogLevel, type LogSubject, SYSLOG_PRIORITY } from '../../shared/log.ts';

export const REPEAT_WINDOW_MS = 60_000;
export const REPEATS_PER_WINDOW = 3;
const MAX_MESSAGE_LENGTH = 2000;
/** Held for a reader that has stalled. Beyond that, lines are dropped to bound memory. */
const MAX_UNWRITTEN_BYTES = 16 * 2 ** 20;

/** Passwords and webhook secrets are in a URL's user, path or query, so only its scheme and host stay. */
function withoutSecrets(message: string): string {
  return message
    .replace(/\b([a-z]{2,12}:\/\/)(?:\S*@)?([^\s/?#]*)\S*/gi, '$1$2')
    .replace(/\b(hf[a-z0-9]_)[\w-]{40,}/g, '$1…')
    .replace(/\b(password=|Bearer )\S+/gi, '$1…');
}

interface Repeats {
  level: LogLevel;
  subject?: LogSubject;
  message: string;
  count: number;
}

export interface CloudLog extends Log {
  /** Says what has been left out so far. */
  flush(): void;
}

/** For journald, each line gets the `<N>` prefix from which it reads the level. */
export function createCloudLog(stream: DestinationStream, journald = false): CloudLog {
  const withPriority = (line: string): string => `<${SYSLOG_PRIORITY[JSON.parse(line).level as LogLevel]}>${line}`;
  const logger = pino(
    {
      base: null,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      hooks: journald ? { streamWrite: withPriority } : {},
    },
    stream,
  );
  const seen = new Map<string, Repeats>();
  let timer: NodeJS.Timeout | undefined;

  function write(level: LogLevel, message: string, fields: object = {}): void {
    logger[level](fields, withoutSecrets(message.slice(0, 2 * MAX_MESSAGE_LENGTH)).slice(0, MAX_MESSAGE_LENGTH));
  }

  function flush(): void {
    clearTimeout(timer);
    for (const { level, subject, message, count } of seen.values())
      if (count > REPEATS_PER_WINDOW) write(level, message, { ...subject, repeated: count - REPEATS_PER_WINDOW });
    seen.clear();
  }

  function limited(level: LogLevel, message: string, subject?: LogSubject): void {
    if (seen.size === 0) timer = setTimeout(flush, REPEAT_WINDOW_MS).unref();
    const key = subject ? `${level}\0${subject.kind}\0${subject.gateway}` : `${level} ${message}`;
    const count = (seen.get(key)?.count ?? 0) + 1;
    seen.set(key, { level, subject, message, count });
    if (count <= REPEATS_PER_WINDOW) write(level, message, subject);
  }

  return {
    // What people did is never left out.
    info: (message, subject) => (subject ? limited('info', message, subject) : write('info', message)),
    warn: (message, subject) => limited('warn', message, subject),
    error: (message, subject) => limited('error', message, subject),
    flush,
  };
}

export function standardErrorCloudLog(journald: boolean): CloudLog {
  const { stderr } = process;
  // A log that cannot be written must not take ingest with it.
  stderr.on('error', () => {});
  const write = (line: string): void => void (stderr.writableLength < MAX_UNWRITTEN_BYTES && stderr.write(line));
  return createCloudLog({ write }, journald);
}
