// Renewing a token and replacing the CA over the link, and the part of proving a token that needs no cryptography.
import { crc32 } from 'node:zlib';
import * as z from 'zod';
import { Malformed } from '../codec/bits.ts';
import { verifyChecksum, withChecksum } from '../codec/envelope.ts';
import { plainText } from '../records/layout.ts';

/** The call's data is the sealed hash of the token that the gateway has made, unless it says why it makes none. */
export const TOKEN_TOPIC = 'token';
export const tokenOfferSchema = z.object({ failure: plainText(300).optional() });
/** `taken`: it will be accepted. `spent`: it has been used before. `unwanted`: no renewal is asked for. */
export const tokenAnswerSchema = z.enum(['taken', 'spent', 'unwanted']);

export const CA_TOPIC = 'ca';
/** So that a gateway's state stays small though its `ca_file` is a whole system's bundle. */
export const MAX_TRUSTED_CERTIFICATES = 16;
export const MAX_CA_CHARACTERS = 60_000;
/** The certificates that the gateway should trust, in PEM. Null when the cloud has no wish. */
export const caAnswerSchema = z.string().max(MAX_CA_CHARACTERS).nullable();

/** The part of its state that a gateway with TLS reports under CA_TOPIC. Both lists are `certificateIds`. */
export interface CaState {
  trusts: number[];
  /** What it was last asked to trust, while it has not got there. */
  heard?: number[];
  /** Why it has not. */
  failure?: string;
}

/** Each in one form, whatever its line ends were. */
export function certificatesIn(pem: string): string[] {
  const bodies = [...pem.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/g)].map(([, body = '']) =>
    body.replace(/\s/g, '').replace(/.{1,64}/g, '$&\n'),
  );
  return [...new Set(bodies)].map((body) => `-----BEGIN CERTIFICATE-----\n${body}-----END CERTIFICATE-----\n`);
}

export function joinCertificates(...pems: string[]): string {
  return certificatesIn(pems.join('')).join('');
}

/** Checksums that only tell a few certificates apart. Nothing is trusted because of one. A list past the limit is cut short. */
export function certificateIds(pem: string): number[] {
  return certificatesIn(pem)
    .map((certificate) => crc32(certificate))
    .sort((a, b) => a - b)
    .slice(0, MAX_TRUSTED_CERTIFICATES + 1);
}

/** First bytes that no ordinary frame has. */
export const SIGNED_FRAME = 0xf1;
const CHALLENGE = 0xf2;

/** From a cloud behind an existing broker: frames must be signed, and dated by this time. */
export interface Challenge {
  seconds: number;
  /** The `digestOf` a frame whose token was refused, or empty. */
  refused: Buffer;
}

export function encodeChallenge({ seconds, refused }: Challenge): Buffer {
  const head = Buffer.alloc(5, CHALLENGE);
  head.writeUInt32BE(seconds >>> 0, 1);
  return withChecksum([head, refused]);
}

/** Null for anything else. */
export function decodeChallenge(bytes: Buffer): Challenge | null {
  if (bytes[0] !== CHALLENGE || bytes.length < 9) return null;
  try {
    verifyChecksum(bytes);
  } catch (error) {
    if (error instanceof Malformed) return null;
    throw error;
  }
  return { seconds: bytes.readUInt32BE(1), refused: bytes.subarray(5, -4) };
}
