import { expect, test } from 'vitest';
import { seededRandom } from '../../../gateway/simulate/random.ts';
import { hashToken } from '../../../shared/secrets.ts';
import { decodeChallenge, encodeChallenge } from '../../../shared/wire/credentials.ts';
import {
  digestOf,
  frameIn,
  isSigned,
  isSignedWith,
  sealHash,
  secondsOf,
  signFrame,
  signingKeyOf,
  unsealHash,
} from '../../../shared/wire/proof.ts';

const [ours, theirs] = ['ours', 'theirs'].map(hashToken);

/** Every copy with one bit flipped, and every one that is cut short. */
function damaged(bytes) {
  const flipped = Array.from({ length: 8 * bytes.length }, (_, bit) =>
    bytes.map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit % 8)) : byte)),
  );
  return [...flipped, ...Array.from(bytes, (_, length) => bytes.subarray(0, length))];
}

test('a signed frame is 13 bytes longer, and holds only whole and under its own token', () => {
  const [random, key] = [seededRandom(1), signingKeyOf(ours)];
  for (let round = 0; round < 10; round++) {
    const frame = Buffer.from(Array.from({ length: 1 + random() * 40 }, () => random() * 256));
    const seconds = Math.floor(random() * 2 ** 32);
    const signed = signFrame(key, seconds, frame);
    expect([signed.length - frame.length, frameIn(signed), secondsOf(signed)]).toEqual([13, frame, seconds]);
    expect([key, signingKeyOf(theirs)].map((one) => isSignedWith(one, signed))).toEqual([true, false]);
    expect(damaged(signed).filter((copy) => isSigned(copy) && isSignedWith(key, copy))).toEqual([]);
  }
});

test('gateways in the field sign like this', () => {
  expect(signFrame(signingKeyOf(ours), 1_800_000_000, Buffer.from('frame')).toString('hex')).toBe(
    'f16b49d200de1fe3696ab003a36672616d65',
  );
});

test('a sealed hash opens only whole, and only with the token that sealed it', () => {
  const sealed = sealHash(ours, theirs);
  expect([sealed.includes(theirs), unsealHash(ours, sealed), unsealHash(theirs, sealed)]).toEqual([false, theirs, null]);
  expect(damaged(sealed).filter((copy) => unsealHash(ours, copy))).toEqual([]);
});

test('a damaged challenge is not taken for one', () => {
  const challenge = { seconds: 1_800_000_000, refused: digestOf(ours) };
  expect(decodeChallenge(encodeChallenge(challenge))).toEqual(challenge);
  expect(damaged(encodeChallenge(challenge)).filter(decodeChallenge)).toEqual([]);
});
