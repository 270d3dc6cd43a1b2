// Behind an existing broker the cloud sees no password. So a gateway signs each frame with its token, and any replica checks it.
import { messageOf } from '../../shared/errors.ts';
import { encodeChallenge } from '../../shared/wire/credentials.ts';
import { encodeFrame } from '../../shared/wire/frame.ts';
import { peekFrame } from '../../shared/wire/peek.ts';
import { digestOf, frameIn, isSigned, isSignedWith, secondsOf, signingKeyOf } from '../../shared/wire/proof.ts';
import type { Clock } from '../platform/clock/clock.ts';
import type { Database } from '../platform/db/database.ts';
import type { Transport } from '../platform/mqtt/transport.ts';
import { onNotice } from '../platform/notices.ts';
import type { Workers } from '../platform/workers/workers.ts';
import { noteFirstUse, noteRefusal } from './token-use.ts';

type OnFrame = (gateway: string, payload: Buffer) => void;

export interface ProofParts {
  db: Database;
  clock: Clock;
  workers: Workers;
  onFrame: OnFrame;
  onRefused(reason: string): void;
}

interface Token {
  hash: Buffer;
  /** Made from `hash`. */
  key: Buffer;
  nextHash: Buffer | null;
  isUsed: boolean;
  provesToken: boolean;
  /** 0.1.0 let the broker's password differ from the token, and an upgrade must not lock such a gateway out. */
  isFromBeforeUpgrade: boolean;
}

/** A recorded frame is of no use after this long. Until then it is one more duplicate, which does no harm. */
const MAX_AGE_SECONDS = 300;
const MAX_WAITING_BYTES = 64 * 2 ** 20;
/** The site pays for these answers, whoever causes them. */
const MAX_ANSWERS = 12;
const ANSWERS_PER_MS = 1 / 30_000;
const UNPROVED =
  'this version cannot prove its token, and this gateway has done so before. Upgrade, or run `holdfast-cloud gateway readmit`';

/** `join` connects to the broker. Nothing passes in either direction for a gateway that has to prove its token and has not. */
export function requireProofs<T extends Transport>(parts: ProofParts, join: (onFrame: OnFrame) => T): T {
  const { db, clock, workers, onFrame, onRefused } = parts;
  /** Null for a gateway that is unknown or revoked. Whatever waits for one promise runs in the order in which it came. */
  const tokens = new Map<string, Promise<Token | null>>();
  const allowances = new Map<string, { left: number; atMs: number }>();
  let waitingBytes = 0;
  const nowSeconds = (): number => Math.floor(clock.nowMs() / 1000) >>> 0;

  async function readToken(gateway: string): Promise<Token | null> {
    const [row] = await db.query<Omit<Token, 'key'>>(
      `select token_hash as hash, next_token_hash as "nextHash", token_used_at is not null as "isUsed",
         proves_token as "provesToken", token_issued_at is null and not proves_token as "isFromBeforeUpgrade"
       from holdfast.gateways where id = $1 and revoked_at is null`,
      [gateway],
    );
    return row ? { ...row, key: signingKeyOf(row.hash) } : null;
  }

  function remember(gateway: string, reading: Promise<Token | null>): Promise<Token | null> {
    const forget = (): unknown => tokens.get(gateway) === reading && tokens.delete(gateway);
    tokens.set(gateway, reading);
    // No notice tells of a gateway that is added.
    reading.then((token) => token ?? forget(), forget);
    return reading;
  }

  /** What is dropped comes again. */
  function withToken(gateway: string, { length }: Buffer, work: (token: Token | null) => unknown): void {
    if (waitingBytes + length > MAX_WAITING_BYTES) return void onRefused('queue_full');
    waitingBytes += length;
    (tokens.get(gateway) ?? remember(gateway, readToken(gateway)))
      .then(work)
      .catch((error: unknown) => workers.log.error(`Cannot check tokens: ${messageOf(error)}`, { kind: 'check tokens' }))
      .finally(() => {
        waitingBytes -= length;
      });
  }

  function mayAnswer(gateway: string, kind: 'challenge' | 'nack'): boolean {
    const [name, atMs] = [`${kind} ${gateway}`, performance.now()];
    const last = allowances.get(name) ?? { left: MAX_ANSWERS, atMs };
    const left = Math.min(MAX_ANSWERS, last.left + (atMs - last.atMs) * ANSWERS_PER_MS);
    allowances.set(name, { left: left >= 1 ? left - 1 : left, atMs });
    return left >= 1;
  }

  /** Whoever listens learns the time from it, so a stranger who uses up the allowance keeps it from nobody. */
  function challenge(gateway: string, refused: Buffer = Buffer.alloc(0)): void {
    broker.send(gateway, encodeChallenge({ seconds: nowSeconds(), refused }));
  }

  async function receiveUnsigned(gateway: string, frame: Buffer, token: Token | null): Promise<void> {
    const hello = peekFrame(frame, 'hello');
    if (hello?.capabilities?.includes('proof')) return void (mayAnswer(gateway, 'challenge') && challenge(gateway));
    // Ingest refuses an unknown or revoked gateway by itself.
    if (!token?.provesToken) return onFrame(gateway, frame);
    if (peekFrame(frame, 'bye')) return;
    onRefused('not_authorised');
    if (!hello || !mayAnswer(gateway, 'nack')) return;
    broker.send(gateway, encodeFrame({ type: 'nack', epoch: hello.epoch, id: hello.id, reason: UNPROVED }));
    await noteRefusal(db, gateway, null);
  }

  /** The hash of the token that signed it, of those that hold. */
  function signerOf(signed: Buffer, token: Token | null): Buffer | null {
    if (token && isSignedWith(token.key, signed)) return token.hash;
    return token?.nextHash && isSignedWith(signingKeyOf(token.nextHash), signed) ? token.nextHash : null;
  }

  async function refuse(gateway: string, signed: Buffer): Promise<void> {
    // The notice of a new token may still be on its way.
    const token = await remember(gateway, readToken(gateway));
    if (signerOf(signed, token)) return receiveSigned(gateway, signed, token);
    const retired = await db.query<{ hash: Buffer; reason: string }>(
      'select hash, reason from holdfast.retired_tokens where gateway_key = (select key from holdfast.gateways where id = $1)',
      [gateway],
    );
    const signer = retired.find(({ hash }) => isSignedWith(signingKeyOf(hash), signed));
    challenge(gateway, digestOf(signed));
    // The last frames before a renewal may come after it.
    if (signer?.reason === 'renewed' && !peekFrame(frameIn(signed), 'hello')) return;
    await noteRefusal(db, gateway, signer?.hash ?? digestOf(signed));
  }

  async function receiveSigned(gateway: string, signed: Buffer, token: Token | null): Promise<void> {
    const [signer, frame] = [signerOf(signed, token), frameIn(signed)];
    // A will is signed long before it is sent, and ends only its own connection.
    const isWill = peekFrame(frame, 'bye') !== null;
    if (!token || (!signer && !token.isFromBeforeUpgrade)) {
      if (isWill) return;
      onRefused('not_authorised');
      if (mayAnswer(gateway, 'challenge')) await refuse(gateway, signed);
    } else if (!isWill && Math.abs(secondsOf(signed) - nowSeconds()) > MAX_AGE_SECONDS) {
      if (mayAnswer(gateway, 'challenge')) challenge(gateway);
    } else if (!signer || (signer === token.hash && token.isUsed && token.provesToken)) {
      onFrame(gateway, frame);
    } else if (!isWill) {
      const noted = noteFirstUse(db, gateway, signer, true).then(() => readToken(gateway));
      if (signerOf(signed, await remember(gateway, noted))) onFrame(gateway, frame);
    }
  }

  onNotice(db, 'tokenChanged', (gateway) => (gateway === null ? tokens.clear() : tokens.delete(gateway)));
  const broker = join((gateway, payload) =>
    withToken(gateway, payload, (token) => (isSigned(payload) ? receiveSigned : receiveUnsigned)(gateway, payload, token)),
  );

  async function sendIfProved(gateway: string, payload: Buffer, token: Token | null): Promise<void> {
    // Ingest's answers tell an unknown or revoked gateway why it is refused.
    const maySend = (known: Token | null): boolean => !known?.provesToken || known.isUsed;
    if (maySend(token) || maySend(await remember(gateway, readToken(gateway)))) broker.send(gateway, payload);
  }

  return { ...broker, send: (gateway, payload) => withToken(gateway, payload, (token) => sendIfProved(gateway, payload, token)) };
}
