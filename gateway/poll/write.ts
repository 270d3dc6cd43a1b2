import { messageOf } from '../../shared/errors.ts';
import { bitAt, REGISTERS_OF, writeRegisters } from '../../shared/modbus/registers.ts';
import { Exception, type Reply, type Request, readRequest } from '../../shared/modbus/request.ts';
import { Quality } from '../../shared/records/quality.ts';
import type { Write } from '../../shared/site/commands.ts';
import type { Device } from '../../shared/site/site.ts';
import { sleep, type Timers } from '../clock/timers.ts';
import type { Line } from '../modbus/line.ts';
import type { WritePolicy, WriteResult } from './site.ts';

type Attempt = Omit<WriteResult, 'attempts'> & { worthRepeating: boolean; wasReadBack?: true };
export type TakeTurn = <T>(job: (line: Line) => Promise<T>) => Promise<T>;

const RETRY_WAIT_MS = 250;
/** The exceptions with which a unit says that it did nothing. After any other it may have begun. */
const REFUSALS: number[] = [Exception.illegalFunction, Exception.illegalAddress, Exception.illegalValue];
/** "Acknowledge": the unit has taken the request, and needs time for it. */
const ACCEPTED_EXCEPTION = 5;
const BUSY_EXCEPTION = 6;
const ACCEPTED: Attempt = {
  outcome: 'unknown',
  accepted: true,
  verified: false,
  detail: 'the device accepted it and was still working on it (exception 5)',
  worthRepeating: false,
};
const CONFIRMED = { outcome: 'done', verified: true, detail: 'read back' } as const;
/** An accepted write is read back this often, and this many times, while its deadline lasts. */
const WATCH_EVERY_MS = 1000;
const MAX_WATCHES = 10;

function writeRequest(unit: number, { table, address, type, order, value, functionCode }: Write): Request & { payload: Buffer } {
  const count = REGISTERS_OF[type];
  if (table === 'coil') return { unit, functionCode, address, count, payload: Buffer.of(Number(value)) };
  const payload = Buffer.alloc(2 * count);
  writeRegisters(payload, 0, type, order, Number(value));
  return { unit, functionCode, address, count, payload };
}

function judgeReply({ quality, exception, sent, detail }: Reply): Attempt {
  if (quality === Quality.good) return { outcome: 'done', verified: false, detail: 'acknowledged', worthRepeating: false };
  if (exception === ACCEPTED_EXCEPTION) return ACCEPTED;
  const refused = sent && REFUSALS.includes(exception);
  const didNothing = !sent || refused || exception === BUSY_EXCEPTION || exception === Exception.noGatewayPath;
  return {
    outcome: didNothing ? 'failed' : 'unknown',
    verified: false,
    detail: sent ? detail : `not sent: ${detail}`,
    worthRepeating: !refused,
  };
}

/** Null when the register could not be read. */
async function holdsValue(line: Line, device: Device, command: Write): Promise<boolean | null> {
  const { count, payload } = writeRequest(device.unit, command);
  const { quality, data } = await line.ask(readRequest(device.unit, command.table, command.address, count), device);
  if (quality !== Quality.good) return null;
  return command.table === 'coil' ? bitAt(data, 0) === payload[0] : data.equals(payload);
}

async function attempt(
  line: Line,
  device: Device,
  command: Write,
  deadlineMs: number,
  superseded?: AbortSignal,
): Promise<Attempt> {
  const { unit, timeoutMs, pauseMs } = device;
  const judged = judgeReply(await line.ask(writeRequest(unit, command), { timeoutMs, pauseMs, deadlineMs }));
  if (!command.verify || judged.outcome === 'failed') return judged;
  // Reading back from a unit that has just kept silent could cost the later write another timeout.
  if (superseded?.aborted && judged.outcome === 'unknown') return judged;
  const holds = await holdsValue(line, device, command);
  if (holds) return { ...CONFIRMED, worthRepeating: false };
  if (holds === null || judged.accepted) return judged;
  const detail = `${judged.detail}, and another value was read back`;
  return { outcome: 'failed', verified: false, detail, worthRepeating: true, wasReadBack: true };
}

/** Polls go on between attempts. Never rejects. */
export async function writeCommand(
  takeTurn: TakeTurn,
  timers: Timers,
  device: Device,
  command: Write,
  { deadlineMs, maxRetry }: WritePolicy,
  superseded?: AbortSignal,
): Promise<WriteResult> {
  const maxAttempts = command.idempotent ? 1 + maxRetry : 1;
  let mayHaveHappened = false;

  async function takesEffect(): Promise<boolean> {
    for (let watches = 0; watches < MAX_WATCHES && timers.nowMs() + WATCH_EVERY_MS <= deadlineMs; watches++) {
      await sleep(timers, WATCH_EVERY_MS, superseded);
      if (superseded?.aborted) break;
      if (await takeTurn((line) => holdsValue(line, device, command)).catch(() => null)) return true;
    }
    return false;
  }

  for (let attempts = 1; ; attempts++) {
    const { worthRepeating, wasReadBack, ...result } = await takeTurn((line) =>
      attempt(line, device, command, deadlineMs, superseded),
    ).catch(
      (error): Attempt => ({
        outcome: 'failed',
        verified: false,
        detail: `not sent: ${messageOf(error)}`,
        worthRepeating: false,
      }),
    );
    if (result.accepted && command.verify && (await takesEffect())) return { ...CONFIRMED, attempts };
    // An attempt that was not sent says nothing about an earlier one that got no reply.
    if (result.outcome === 'failed' && mayHaveHappened && !wasReadBack) result.outcome = 'unknown';
    mayHaveHappened = result.outcome === 'unknown';
    if (!worthRepeating || attempts >= maxAttempts || timers.nowMs() + RETRY_WAIT_MS > deadlineMs) return { ...result, attempts };
    await sleep(timers, RETRY_WAIT_MS, superseded);
    if (superseded?.aborted)
      return { ...result, attempts, detail: `${result.detail}; not retried, as a later command replaces it` };
  }
}
