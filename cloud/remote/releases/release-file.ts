// Reads a release file as it arrives, a piece at a time, and checks all of it against its signed manifest.
import { createHash } from 'node:crypto';
import { Unzip } from 'fflate';
import { UsageError } from '../../../shared/errors.ts';
import {
  MAX_MANIFEST_BYTES,
  MAX_RELEASE_BYTES,
  type Manifest,
  type Part,
  parseManifest,
  partsOf,
} from '../../../shared/release/manifest.ts';
import { isSignedBy, publicKeyIn, type SignedManifest, unpackList } from '../../../shared/release/signature.ts';

export const MANIFEST_ENTRY = 'manifest.json';
export const SIGNATURE_ENTRY = 'manifest.sig';

const STORED_PIECE_BYTES = 256 * 1024;
const SIGNATURE_BYTES = 64;
const FIRST_ENTRY_WITHIN_BYTES = 1024;
const NOT_A_RELEASE = 'it is not what `holdfast-cloud release sign` writes';

export interface Piece {
  part: string;
  start: number;
  data: Buffer;
}

interface Chunk {
  name: string;
  data: Uint8Array;
  isLast: boolean;
}

async function* chunksOf(source: AsyncIterable<Uint8Array>): AsyncGenerator<Chunk> {
  const ready: Chunk[] = [];
  let [bytes, hasEntry] = [0, false];
  const unzip = new Unzip((entry) => {
    hasEntry = true;
    entry.ondata = (error, data, isLast): void => {
      if (error) throw error;
      ready.push({ name: entry.name, data, isLast });
    };
    entry.start();
  });
  for await (const data of source) {
    bytes += data.length;
    if (bytes > MAX_RELEASE_BYTES) throw new UsageError('it is larger than 512MiB');
    try {
      unzip.push(data);
    } catch {
      throw new UsageError(NOT_A_RELEASE);
    }
    if (!hasEntry && bytes > FIRST_ENTRY_WITHIN_BYTES) throw new UsageError(NOT_A_RELEASE);
    yield* ready.splice(0);
  }
  if (!hasEntry) throw new UsageError(NOT_A_RELEASE);
}

export class ReleaseFile {
  readonly #chunks: AsyncGenerator<Chunk>;

  constructor(source: AsyncIterable<Uint8Array>) {
    this.#chunks = chunksOf(source);
  }

  /** The signature shows here only that the file is whole. Whose key counts is for each gateway to say. */
  async head(): Promise<{ signed: SignedManifest; manifest: Manifest }> {
    const text = (await this.#whole(MANIFEST_ENTRY, MAX_MANIFEST_BYTES)).toString();
    const signed = { manifest: text, signature: (await this.#whole(SIGNATURE_ENTRY, SIGNATURE_BYTES)).toString('base64') };
    const manifest = parseManifest(text);
    const key = publicKeyIn(manifest.key);
    if (!key || !isSignedBy(key, signed)) throw new UsageError('its signature does not match its manifest');
    return { signed, manifest };
  }

  /** After `head`. A part is known to be good only when this has ended without an error. */
  async *pieces(manifest: Manifest): AsyncGenerator<Piece> {
    const list = await this.#whole(manifest.list.sha256, manifest.list.bytes);
    const left = new Map(partsOf(unpackList(manifest, list)).map((part) => [part.sha256, part]));
    yield { part: manifest.list.sha256, start: 0, data: list };
    while (left.size > 0) {
      const first = await this.#next();
      const part = left.get(first.name);
      if (!part) throw new UsageError('it holds a file that was not signed');
      left.delete(part.sha256);
      yield* this.#piecesOf(part, first);
    }
    if (!(await this.#chunks.next()).done) throw new UsageError('it holds a file that was not signed');
  }

  async *#piecesOf(part: Part, first: Chunk): AsyncGenerator<Piece> {
    const hash = createHash('sha256');
    const held: Uint8Array[] = [];
    for (let chunk = first, start = 0, end = 0; end <= part.bytes; chunk = await this.#next()) {
      hash.update(chunk.data);
      held.push(chunk.data);
      end += chunk.data.length;
      if (end - start >= STORED_PIECE_BYTES || (chunk.isLast && end > start)) {
        yield { part: part.sha256, start, data: Buffer.concat(held.splice(0)) };
        start = end;
      }
      if (!chunk.isLast) continue;
      if (hash.digest('hex') === part.sha256) return;
      break;
    }
    throw new UsageError('a part of it is not what was signed');
  }

  async #whole(name: string, maxBytes: number): Promise<Buffer> {
    for (let bytes = Buffer.alloc(0); ; ) {
      const chunk = await this.#next();
      bytes = Buffer.concat([bytes, chunk.data]);
      if (chunk.name !== name || bytes.length > maxBytes) throw new UsageError(NOT_A_RELEASE);
      if (chunk.isLast) return bytes;
    }
  }

  async #next(): Promise<Chunk> {
    const { done, value } = await this.#chunks.next();
    if (done) throw new UsageError('it is cut short');
    return value;
  }
}
