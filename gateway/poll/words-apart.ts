// Reads a value whose words cannot come in one reply. A counter may carry between two requests, so the words are read from the most
// significant down and then up again, and count only if no higher word has changed meanwhile.
import { swapsWords } from '../../shared/modbus/registers.ts';
import { type Request, readRequest } from '../../shared/modbus/request.ts';
import { type Point, type ReadLimits, spanOf } from '../../shared/profiles/points.ts';

const MAX_ATTEMPTS = 3;

/** Whether the device's limits keep a point's words out of one request. */
export function needsSeveralRequests(point: Point, { maxRegisters, maxGap, evenOnly }: ReadLimits): boolean {
  if (!point.addresses) return false;
  const { start, end } = spanOf(point);
  const sorted = point.addresses.toSorted((a, b) => a - b);
  const hasWideGap = sorted.some((address, at) => address - (sorted[at - 1] ?? address) - 1 > maxGap);
  return hasWideGap || end - start + (evenOnly ? (start % 2) + (end % 2) : 0) > maxRegisters;
}

export class WordsApart {
  /** The words as if they followed each other. */
  readonly data: Buffer;
  /** The requests of one attempt. */
  readonly steps: { word: number; request: Request; offset: number }[];
  #step = 0;
  #attempts = 0;

  constructor({ table, addresses, registers, order }: Point, unit: number, { evenOnly }: ReadLimits) {
    const downwards = Array.from({ length: registers }, (_, rank) => (swapsWords(order) ? registers - 1 - rank : rank));
    this.data = Buffer.alloc(2 * registers);
    this.steps = [...downwards, ...downwards.toReversed().slice(1)].map((word) => {
      const address = addresses?.[word] as number;
      const start = evenOnly ? address - (address % 2) : address;
      return { word, request: readRequest(unit, table, start, evenOnly ? 2 : 1), offset: 2 * (address - start) };
    });
  }

  get request(): Request {
    return (this.steps[this.#step] as (typeof this.steps)[number]).request;
  }

  restart(): void {
    this.#step = this.#attempts = 0;
  }

  /** Takes the reply to `request`. */
  take(reply: Buffer): 'more' | 'whole' | 'unsteady' {
    const { word, offset } = this.steps[this.#step] as (typeof this.steps)[number];
    const value = reply.readUInt16BE(offset);
    if (2 * this.#step > this.steps.length && value !== this.data.readUInt16BE(2 * word)) {
      this.#step = 0;
      return ++this.#attempts < MAX_ATTEMPTS ? 'more' : 'unsteady';
    }
    this.data.writeUInt16BE(value, 2 * word);
    return ++this.#step < this.steps.length ? 'more' : 'whole';
  }
}
