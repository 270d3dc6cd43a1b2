// version(1) type(1) epoch(8) | id, through, sign of life, lengths (bit-packed) | body (deflated JSON) | blocks | CRC-32
import { BitReader, BitWriter, Malformed } from '../codec/bits.ts';
import { packJson, unpackJson, verifyChecksum, withChecksum } from '../codec/envelope.ts';
import type { SignOfLife } from './cadence.ts';
import { milliseconds } from './clocks.ts';
import { BODY_SCHEMAS, type Message, type MessageType, type QuietFields } from './messages.ts';

export const WIRE_VERSION = 1;
/** No MQTT payload in either direction is larger. */
export const MAX_FRAME_BYTES = 2 ** 20;

export const MAX_FRAME_BLOCKS = 64;

const TYPES = Object.keys(BODY_SCHEMAS) as MessageType[];
const PREFIX_BYTES = 10;
/** Flags in the type's byte. */
const ONE_WAY = 0x80;
const HAS_LIFE = 0x40;
const NOTHING = Buffer.alloc(0);
const writer = new BitWriter();

/** The frame arrived whole, but its body cannot be read. Unlike other damage, this can be answered. */
export class UnreadableBody extends Malformed {
  constructor(
    readonly frame: { type: MessageType; epoch: string; id: number },
    problem: string,
  ) {
    super(`unreadable ${frame.type}: ${problem}`);
  }
}

type AnyBinaryFields = { through?: number; blocks?: Buffer[] } & QuietFields;

export function encodeFrame(message: Message): Buffer {
  const { type, epoch, id, through = 0, blocks = [], isOneWay, life, ...fields } = message as Message & AnyBinaryFields;
  const prefix = Buffer.allocUnsafe(PREFIX_BYTES).fill(0);
  prefix[0] = WIRE_VERSION;
  prefix[1] = TYPES.indexOf(type) | (isOneWay ? ONE_WAY : 0) | (life ? HAS_LIFE : 0);
  prefix.write(epoch, 2, 'hex');
  // The usual batch and ack have no body at all, which spares both bytes and the deflater.
  const body = Object.values(fields).some((field) => field !== undefined) ? packJson(fields) : NOTHING;
  writer.sized(id);
  writer.sized(through);
  if (life) {
    writer.sized(life.monoMs);
    writer.bits(life.heartbeatTag, 8);
  }
  writer.sized(body.length);
  writer.golomb(blocks.length, 0);
  for (const block of blocks) writer.sized(block.length);
  return withChecksum([prefix, writer.finish(), body, ...blocks]);
}

/** Without reading or checking the rest. */
export function frameTypeOf(frame: Buffer): MessageType | undefined {
  return TYPES[(frame[1] ?? 0) & ~(ONE_WAY | HAS_LIFE)];
}

function readSignOfLife(reader: BitReader): SignOfLife {
  const monoMs = reader.sized();
  if (!milliseconds.safeParse(monoMs).success) throw new Malformed('a time is out of range');
  return { monoMs, heartbeatTag: reader.bits(8) };
}

/** Throws Malformed for anything but a whole, valid message. A batch's blocks are left for `decodeBlocks`. */
export function decodeFrame(bytes: Buffer): Message {
  if (bytes.length > MAX_FRAME_BYTES) throw new Malformed(`larger than ${MAX_FRAME_BYTES} bytes`);
  if (bytes.length < PREFIX_BYTES + 5) throw new Malformed('too short');
  verifyChecksum(bytes);
  if (bytes[0] !== WIRE_VERSION)
    throw new Malformed(`wire format ${bytes[0]} is not known; upgrade the cloud before its gateways`);
  const flags = (bytes[1] as number) & (ONE_WAY | HAS_LIFE);
  const type = TYPES[(bytes[1] as number) - flags];
  if (type === undefined || (flags !== 0 && type !== 'batch' && type !== 'alive'))
    throw new Malformed(`message type ${bytes[1]} is not known`);
  const reader = new BitReader(bytes.subarray(PREFIX_BYTES));
  const frame = { type, epoch: bytes.toString('hex', 2, PREFIX_BYTES), id: reader.sized() };
  const through = reader.sized();
  if (flags & ONE_WAY) Object.assign(frame, { isOneWay: true });
  if (flags & HAS_LIFE) Object.assign(frame, { life: readSignOfLife(reader) });
  const bodyBytes = reader.sized();
  const blockCount = reader.golomb(0);
  if (blockCount > MAX_FRAME_BLOCKS) throw new Malformed(`more than ${MAX_FRAME_BLOCKS} blocks`);
  const lengths = [bodyBytes];
  while (lengths.length <= blockCount) lengths.push(reader.sized());
  let end = PREFIX_BYTES + reader.bytesRead;
  const [packed = NOTHING, ...blocks] = lengths.map((length) => {
    end += length;
    return bytes.subarray(end - length, end);
  });
  if (end !== bytes.length - 4) throw new Malformed('the frame has the wrong length');
  const binary = type === 'batch' || type === 'call' || type === 'reply' ? { blocks } : type === 'ack' ? { through } : null;
  if (bodyBytes === 0 && binary && type !== 'call') return Object.assign(frame, binary) as Message;
  try {
    const body = BODY_SCHEMAS[type].safeParse(bodyBytes > 0 ? unpackJson(packed) : {});
    if (body.success) return Object.assign(frame, body.data, binary) as Message;
    throw new Malformed(`${body.error.issues[0]?.path.join('.')}: ${body.error.issues[0]?.message}`);
  } catch (error) {
    throw error instanceof Malformed ? new UnreadableBody(frame, error.message) : error;
  }
}
