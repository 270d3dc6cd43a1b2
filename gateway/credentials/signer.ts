// Signs the frames of one connection. Loaded only behind an existing broker, since it needs node:crypto.
import { hashToken } from '../../shared/secrets.ts';
import { digestOf, signFrame, signingKeyOf } from '../../shared/wire/proof.ts';
import { doneWithBuffer } from '../platform/memory.ts';

const FRAMES_KEPT = 8;
/** The refusal of a larger frame goes unnoticed. That of the next heartbeat or hello does not. */
const MAX_KEPT_BYTES = 8192;

export class Signer {
  readonly #key: Buffer;
  readonly #recent: Buffer[] = [];

  constructor(
    token: string,
    private readonly cloudSeconds: () => number,
  ) {
    this.#key = signingKeyOf(hashToken(token));
  }

  sign(frame: Buffer): Buffer {
    const signed = signFrame(this.#key, this.cloudSeconds(), frame);
    doneWithBuffer(frame);
    if (signed.length <= MAX_KEPT_BYTES && this.#recent.push(signed) > FRAMES_KEPT) this.#recent.shift();
    return signed;
  }

  /** Others who hold the broker's password are answered on the same topic. */
  hasSent(digest: Buffer): boolean {
    return digest.length > 0 && this.#recent.some((signed) => digestOf(signed).equals(digest));
  }
}
