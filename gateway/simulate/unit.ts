import { type AddressRange, isWithin } from '../../shared/modbus/quirks.ts';
import { bitAt, type Order, type RegisterType, registerReader, writeRegisters } from '../../shared/modbus/registers.ts';
import {
  EXCEPTION_FLAG,
  Exception,
  holdsBits,
  MAX_READ_BITS,
  MAX_READ_REGISTERS,
  type Table,
} from '../../shared/modbus/request.ts';
import { sealFrame } from '../modbus/crc.ts';

export const FAULT_KINDS = [
  'drop',
  'late',
  'duplicate',
  'noise',
  'corrupt',
  'truncate',
  'short',
  'exception',
  'disconnect',
  'hang',
] as const;

export interface Fault {
  kind: (typeof FAULT_KINDS)[number];
  /** How late a reply, or its duplicate, comes. */
  delayMs?: number;
  /** The exception code; 4 by default. */
  code?: number;
  /** How many requests it strikes before it ends. Unlimited by default. */
  times?: number;
  /** The share of requests it strikes; all by default. */
  rate?: number;
  /** Strikes only requests that begin at this address. */
  address?: number;
}

export interface Write {
  table: 'holding' | 'coil';
  address: number;
  /** Register words, or 0 and 1 for coils. */
  values: number[];
  functionCode: number;
}

const TABLE_OF_FUNCTION: Record<number, Table> = {
  1: 'coil',
  2: 'discrete',
  3: 'holding',
  4: 'input',
  5: 'coil',
  6: 'holding',
  15: 'coil',
  16: 'holding',
};

export function exceptionFrame(unit: number, functionCode: number, code: number): Buffer {
  return sealFrame(Buffer.from([unit, functionCode | EXCEPTION_FLAG, code, 0, 0]));
}

/** A Modbus unit with four full tables, all zero at first. */
export class SimulatedUnit {
  silent = false;
  /** How long it takes to answer. */
  delayMs = 0;
  /** It ignores a request that comes sooner than this after its last reply. */
  pauseMs = 0;
  /** A request that touches one of these addresses gets exception 2. */
  readonly holes = new Set<number>();
  /** The addresses that hold four bytes each. Set it before their contents. */
  wide: AddressRange[] = [];
  /** Requests addressed to it, answered or not. */
  requests = 0;
  onWrite: ((write: Write) => void) | null = null;
  /** Called before each read is answered, to bring the registers up to date. It may return an exception code. */
  beforeRead: ((table: Table, address: number, count: number) => number | undefined) | null = null;
  /** When its latest reply was, or will be, sent. */
  repliedMs = Number.NEGATIVE_INFINITY;
  // Bits take a register each. Pages that are never touched cost no memory.
  readonly #tables: Partial<Record<Table, Buffer>> = {};
  readonly #faults = new Set<Fault>();

  constructor(
    readonly id: number,
    private readonly random: () => number,
  ) {}

  set(table: Table, address: number, value: number | bigint | boolean, type: RegisterType = 'u16', order: Order = 'ABCD'): void {
    writeRegisters(
      this.#table(table),
      this.#offset(table, address),
      type,
      order,
      typeof value === 'boolean' ? Number(value) : value,
    );
  }

  setWords(table: Table, address: number, words: number[]): void {
    const offset = this.#offset(table, address);
    for (const [index, word] of words.entries()) writeRegisters(this.#table(table), offset + 2 * index, 'u16', 'ABCD', word);
  }

  getWords(table: Table, address: number, count: number): number[] {
    return Array.from({ length: count }, (_, index) => this.#table(table).readUInt16BE(this.#offset(table, address) + 2 * index));
  }

  get(table: Table, address: number, type: RegisterType = 'u16', order: Order = 'ABCD'): number {
    return Number(registerReader(type, order)(this.#table(table), this.#offset(table, address)));
  }

  /** Returns a function that ends the fault. */
  inject(fault: Fault): () => void {
    const own = { ...fault };
    this.#faults.add(own);
    return () => void this.#faults.delete(own);
  }

  /** The fault that strikes a request for this address, if any does. */
  takeFault(address: number): Fault | undefined {
    for (const fault of this.#faults) {
      if ((fault.address ?? address) !== address || this.random() >= (fault.rate ?? 1)) continue;
      if (fault.times !== undefined && --fault.times <= 0) this.#faults.delete(fault);
      return fault;
    }
    return undefined;
  }

  /** Carries out a request, given from its unit byte on, and returns the reply as an RTU frame. */
  answer(request: Buffer): Buffer {
    const functionCode = request[1] as number;
    const table = TABLE_OF_FUNCTION[functionCode];
    let result: Buffer | number = Exception.illegalFunction;
    if (table && request.length < 6) result = Exception.illegalValue;
    else if (table) result = functionCode <= 4 ? this.#read(table, request) : this.#write(table as Write['table'], request);
    return typeof result === 'number' ? exceptionFrame(this.id, functionCode, result) : sealFrame(result);
  }

  #table(table: Table): Buffer {
    this.#tables[table] ??= Buffer.alloc(6 * 0x10000);
    return this.#tables[table];
  }

  #bytesAt(table: Table, address: number): number {
    return !holdsBits(table) && isWithin(this.wide, address) ? 4 : 2;
  }

  /** Addresses of four bytes are kept behind all the others. */
  #offset(table: Table, address: number): number {
    return this.#bytesAt(table, address) === 4 ? 2 * 0x10000 + 4 * address : 2 * address;
  }

  #lacks(address: number, count: number): boolean {
    for (const hole of this.holes) if (hole >= address && hole < address + count) return true;
    return address + count > 0x10000;
  }

  #read(table: Table, request: Buffer): Buffer | number {
    const address = request.readUInt16BE(2);
    const count = request.readUInt16BE(4);
    const bits = holdsBits(table);
    const dataBytes = bits ? Math.ceil(count / 8) : count * this.#bytesAt(table, address);
    if (count < 1 || (bits ? count > MAX_READ_BITS : dataBytes > 2 * MAX_READ_REGISTERS)) return Exception.illegalValue;
    const exception = this.#lacks(address, count) ? Exception.illegalAddress : this.beforeRead?.(table, address, count);
    if (exception) return exception;
    const reply = Buffer.allocUnsafe(5 + dataBytes);
    reply[0] = this.id;
    reply[1] = request[1] as number;
    reply[2] = dataBytes;
    const stored = this.#table(table);
    if (!bits) stored.copy(reply, 3, this.#offset(table, address), this.#offset(table, address) + dataBytes);
    else {
      reply.fill(0, 3);
      for (let bit = 0; bit < count; bit++) {
        if (stored.readUInt16BE(2 * (address + bit)))
          reply[3 + (bit >> 3)] = (reply[3 + (bit >> 3)] as number) | (1 << (bit & 7));
      }
    }
    return reply;
  }

  #write(table: Write['table'], request: Buffer): Buffer | number {
    const functionCode = request[1] as number;
    const address = request.readUInt16BE(2);
    const field = request.readUInt16BE(4);
    const data = request.subarray(7);
    let values = [field];
    if (functionCode === 5) {
      if (field !== 0 && field !== 0xff00) return Exception.illegalValue;
      values = [Math.sign(field)];
    } else if (functionCode !== 6) {
      const dataBytes = table === 'coil' ? Math.ceil(field / 8) : field * this.#bytesAt(table, address);
      if (field < 1 || request[6] !== dataBytes || data.length < dataBytes) return Exception.illegalValue;
      values = Array.from({ length: table === 'coil' ? field : dataBytes / 2 }, (_, index) =>
        table === 'coil' ? bitAt(data, index) : data.readUInt16BE(2 * index),
      );
    }
    if (this.#lacks(address, functionCode <= 6 ? 1 : field)) return Exception.illegalAddress;
    this.setWords(table, address, values);
    this.onWrite?.({ table, address, values, functionCode });
    return Buffer.concat([request.subarray(0, 6)], 8);
  }
}
