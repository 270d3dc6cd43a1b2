// Ways of bending the protocol, each as real devices have been reported to do it.
import * as z from 'zod';
import { quirkKeys } from '../../shared/modbus/quirks.ts';
import { EXCEPTION_FLAG, isRead } from '../../shared/modbus/request.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { sealFrame } from '../modbus/crc.ts';
import { MBAP_BYTES, REQUEST_LENGTH, toTcpFrame } from '../modbus/mbap.ts';

const flag = z
  .string()
  .max(0, 'takes no value')
  .transform(() => true);
const orElse = (byDefault: string): z.ZodType<string> => z.string().transform((text) => text || byDefault);

/** By name, each with what may follow an equals sign. */
const QUIRKS = z
  .strictObject({
    deaf: orElse('5s').pipe(durationBetween(1, 600_000) as z.ZodType<number, string>),
    'one-connection': flag,
    greeting: orElse('USR-TCP232 9CA525000001\r\n'),
    'keep-alive': flag,
    'id-zero': flag,
    'id-swapped': flag,
    'id-plus-one': flag,
    'reply-unit': orElse('255').transform(Number).pipe(quirkKeys.reply_unit.unwrap()),
    'length-6': flag,
    'exception-length-2': flag,
    padding: orElse('1').transform(Number).pipe(quirkKeys.padding.unwrap()),
    'two-byte-count': flag,
  })
  .partial();

export const QUIRK_NAMES = Object.keys(QUIRKS.shape);
export type SimulatedQuirks = z.output<typeof QUIRKS>;

/** `NAME` or `NAME=VALUE`. */
export const simulatedQuirkSchema = z.string().transform((text, context): SimulatedQuirks => {
  const [name = '', ...value] = text.split('=');
  const { data = {}, error } = QUIRKS.safeParse({ [name]: value.join('=') });
  for (const { path, message } of error?.issues ?? [])
    context.addIssue(path.length > 0 ? `${name} ${message}` : `must be one of ${QUIRK_NAMES.join(', ')}`);
  return data;
});

/** The RTU frame as such a unit would send it. */
export function bentFrame(frame: Buffer, quirks: SimulatedQuirks): Buffer {
  const hasLongCount = quirks['two-byte-count'] && isRead(frame[1] as number);
  if (!hasLongCount && quirks['reply-unit'] === undefined) return frame;
  const bent = Buffer.concat([frame.subarray(0, 2), Buffer.alloc(hasLongCount ? 1 : 0), frame.subarray(2)]);
  bent[0] = quirks['reply-unit'] ?? (frame[0] as number);
  return sealFrame(bent);
}

function returnedId(id: number, quirks: SimulatedQuirks): number {
  if (quirks['id-zero']) return 0;
  if (quirks['id-swapped']) return ((id & 0xff) << 8) | (id >> 8);
  return quirks['id-plus-one'] ? (id + 1) & 0xffff : id;
}

/** With padding between the data and the CRC, which covers it. */
export function paddedRtuFrame(frame: Buffer, { padding }: SimulatedQuirks): Buffer {
  return padding ? sealFrame(Buffer.concat([frame.subarray(0, -2)], frame.length + padding)) : frame;
}

export function bentTcpFrame(transactionId: number, rtuFrame: Buffer, quirks: SimulatedQuirks): Buffer {
  let frame = toTcpFrame(returnedId(transactionId, quirks), rtuFrame);
  if (quirks.padding) frame = Buffer.concat([frame], frame.length + quirks.padding);
  const isShortException = quirks['exception-length-2'] && (rtuFrame[1] as number) >= EXCEPTION_FLAG;
  frame.writeUInt16BE(isShortException ? 2 : quirks['length-6'] ? REQUEST_LENGTH : frame.length - MBAP_BYTES, 4);
  return frame;
}
