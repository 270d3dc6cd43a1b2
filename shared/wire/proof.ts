// How a gateway proves its token where the cloud does not see its password. A gateway loads this only when it needs it.
//   signed frame: 0xF1 | the cloud's time in seconds (4) | HMAC-SHA-256 of the time and the frame, cut to 8 bytes | frame
import { createCipheriv, createDecipheriv, createHash, createHmac, hkdfSync, randomBytes, timingSafeEqual } from 'node:crypto';
import { SIGNED_FRAME } from './credentials.ts';

const DATED_BYTES = 5;
const TAG_BYTES = 8;
const HEAD_BYTES = DATED_BYTES + TAG_BYTES;
const IV_BYTES = 12;
const GCM_TAG_BYTES = 16;
const HASH_BYTES = 32;

/** Both ends start from the token's hash, which is all that the cloud has. */
function keyFor(purpose: string, tokenHash: Uint8Array): Buffer {
  return Buffer.from(hkdfSync('sha256', tokenHash, '', `holdfast ${purpose}`, 32));
}

export function signingKeyOf(tokenHash: Uint8Array): Buffer {
  return keyFor('frames', tokenHash);
}

function tagOf(key: Buffer, signed: Buffer): Buffer {
  return createHmac('sha256', key)
    .update(signed.subarray(0, DATED_BYTES))
    .update(frameIn(signed))
    .digest()
    .subarray(0, TAG_BYTES);
}

export function signFrame(key: Buffer, seconds: number, frame: Buffer): Buffer {
  const signed = Buffer.concat([Buffer.alloc(HEAD_BYTES, SIGNED_FRAME), frame]);
  signed.writeUInt32BE(seconds >>> 0, 1);
  tagOf(key, signed).copy(signed, DATED_BYTES);
  return signed;
}

export function isSigned(bytes: Buffer): boolean {
  return bytes[0] === SIGNED_FRAME && bytes.length > HEAD_BYTES;
}

export function isSignedWith(key: Buffer, signed: Buffer): boolean {
  return timingSafeEqual(tagOf(key, signed), signed.subarray(DATED_BYTES, HEAD_BYTES));
}

export function frameIn(signed: Buffer): Buffer {
  return signed.subarray(HEAD_BYTES);
}

export function secondsOf(signed: Buffer): number {
  return signed.readUInt32BE(1);
}

/** Names a refused frame, so that only its sender takes the refusal for its own. */
export function digestOf(signed: Buffer): Buffer {
  return createHash('sha256').update(signed).digest().subarray(0, 16);
}

/** The next token's hash is a signing key, so the broker's other users must not see it. */
export function sealHash(tokenHash: Uint8Array, nextHash: Buffer): Buffer {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv('aes-256-gcm', keyFor('renewal', tokenHash), iv);
  return Buffer.concat([iv, cipher.update(nextHash), cipher.final(), cipher.getAuthTag()]);
}

/** Null unless it was sealed by the holder of that token. */
export function unsealHash(tokenHash: Uint8Array, sealed: Buffer): Buffer | null {
  if (sealed.length !== IV_BYTES + HASH_BYTES + GCM_TAG_BYTES) return null;
  const cipher = createDecipheriv('aes-256-gcm', keyFor('renewal', tokenHash), sealed.subarray(0, IV_BYTES));
  cipher.setAuthTag(sealed.subarray(-GCM_TAG_BYTES));
  try {
    return Buffer.concat([cipher.update(sealed.subarray(IV_BYTES, -GCM_TAG_BYTES)), cipher.final()]);
  } catch {
    return null;
  }
}
