import { Malformed } from '../codec/bits.ts';
import { decodeFrame } from './frame.ts';
import { BODY_SCHEMAS, type MessageOf, type MessageType } from './messages.ts';

const TYPES = Object.keys(BODY_SCHEMAS);

/** The message, if the frame is a whole one of this type. Any other costs no decoding. */
export function peekFrame<Type extends Exclude<MessageType, 'batch' | 'alive'>>(
  frame: Buffer,
  type: Type,
): MessageOf<Type> | null {
  if (TYPES[frame[1] ?? -1] !== type) return null;
  try {
    const message = decodeFrame(frame);
    return message.type === type ? (message as MessageOf<Type>) : null;
  } catch (error) {
    if (error instanceof Malformed) return null;
    throw error;
  }
}
