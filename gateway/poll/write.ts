import { messageOf } from '../../shared/errors.ts';
import { Quality } from '../../shared/records/quality.ts';
import { sleep, type Timers } from '../clock/timers.ts';
import type { Device, WriteCommand } from '../config/site.ts';
import type { Line } from '../modbus/line.ts';
import { bitAt, REGISTERS_OF, writeRegisters } from '../modbus/registers.ts';
import { Exception, type Reply, type Request, readRequest } from '../modbus/request.ts';
import type { WritePolicy, WriteResult } from './site.ts';

type Attempt = Omit<WriteResult, 'attempts'> & { worthRepeating: boolean; wasReadBack?: true };
export type TakeTurn = <T>(job: (line: Line) => Promise<T>) => Promise<T>;

const RETRY_WAIT_MS = 250;
/** The exceptions with which a unit says that it did nothing. After any other it may have begun. */
const REFUSALS: number[] = [Exception.illegalFunction, Exception.illegalAddress, Exception.illegalValue];
const BUSY_EXCEPTION = 6;

function writeRequest(
  unit: number,
  { table, address, type, order, value, functionCode }: WriteCommand,
): Request & { payload: Buffer } {
  const count = REGISTERS_OF[type];
  if (table === 'coil') return { unit, functionCode, address, count, payload: Buffer.of(Number(value)) };
  const payload = Buffer.alloc(2 * count);
  writeRegisters(payload, 0, type, order, Number(value));
  return { unit, functionCode, address, count, payload };
}

function judgeReply({ quality, exception, sent, detail }: Reply): Attempt {
  if (quality === Quality.good) return { outcome: 'done', verified: false, detail: 'acknowledged', worthRepeating: false };
  const refused = sent && REFUSALS.includes(exception);
  const didNothing = !sent || refused || exception === BUSY_EXCEPTION || exception === Exception.noGatewayPath;
  return {
    outcome: didNothing ? 'failed' : 'unknown',
    verified: false,
    detail: sent ? detail : `not sent: ${detail}`,
    worthRepeating: !refused,
  };
}

async function attempt(
  line: Line,
  device: Device,
  command: WriteCommand,
  deadlineMs: number,
  superseded?: AbortSignal,
): Promise<Attempt> {
  const { unit, timeoutMs, pauseMs } = device;
  const request = writeRequest(unit, command);
  const judged = judgeReply(await line.ask(request, { timeoutMs, pauseMs, deadlineMs }));
  if (!command.verify || judged.outcome === 'failed') return judged;
  // Reading back from a unit that has just kept silent could cost the later write another timeout.
  if (superseded?.aborted && judged.outcome === 'unknown') return judged;
  const { quality, data } = await line.ask(readRequest(unit, command.table, command.address, request.count), device);
  if (quality !== Quality.good) return judged;
  const holdsValue = command.table === 'coil' ? bitAt(data, 0) === request.payload[0] : data.equals(request.payload);
  if (holdsValue) return { outcome: 'done', verified: true, detail: 'read back', worthRepeating: false };
  const detail = `${judged.detail}, and another value was read back`;
  return { outcome: 'failed', verified: false, detail, worthRepeating: true, wasReadBack: true };
}

/** Polls go on between attempts. Never rejects. */
export async function writeCommand(
  takeTurn: TakeTurn,
  timers: Timers,
  device: Device,
  command: WriteCommand,
  { deadlineMs, maxRetry }: WritePolicy,
  superseded?: AbortSignal,
): Promise<WriteResult> {
  const maxAttempts = command.idempotent ? 1 + maxRetry : 1;
  let mayHaveHappened = false;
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
    // An attempt that was not sent says nothing about an earlier one that got no reply.
    if (result.outcome === 'failed' && mayHaveHappened && !wasReadBack) result.outcome = 'unknown';
    mayHaveHappened = result.outcome === 'unknown';
    if (!worthRepeating || attempts >= maxAttempts || timers.nowMs() + RETRY_WAIT_MS > deadlineMs) return { ...result, attempts };
    await sleep(timers, RETRY_WAIT_MS, superseded);
    if (superseded?.aborted)
      return { ...result, attempts, detail: `${result.detail}; not retried, as a later command replaces it` };
  }
}
