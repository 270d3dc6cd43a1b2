import { createHash, randomBytes } from 'node:crypto';

export function newToken(prefix: string): string {
  return `${prefix}_${randomBytes(32).toString('base64url')}`;
}

/** A token has 256 random bits, so a fast hash protects it as well as a slow one would. */
export function hashToken(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
