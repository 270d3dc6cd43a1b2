// modbus-serial builds requests and reads exceptions and confirmations, over a port that only hands it frames we have already matched.
// Its own ports and timeout take a late reply for the answer to the next request.
import { EventEmitter } from 'node:events';
import modbusSerial from 'modbus-serial';
import type { ModbusRTU } from 'modbus-serial/ModbusRTU.js';
import { failure, isRead, NO_DATA, type Reply, type Request } from '../../shared/modbus/request.ts';
import { Quality } from '../../shared/records/quality.ts';
import { sealFrame } from './crc.ts';

const Client = modbusSerial as unknown as typeof ModbusRTU;

class HandOverPort extends EventEmitter {
  readonly isOpen = true;
  written: Buffer = NO_DATA;

  open(done: () => void): void {
    done();
  }

  write(frame: Buffer): void {
    this.written = frame;
  }
}

const UNREADABLE = failure(Quality.bad_reply, 'an unreadable reply', true);

export class Codec {
  readonly #port = new HandOverPort();
  readonly #client = new Client(this.#port);
  /** A poll sends the same requests for ever. */
  readonly #frames = new WeakMap<Request, Buffer>();
  #reply = UNREADABLE;

  constructor() {
    this.#client.open();
  }

  /** The RTU frame for a request. Neither may be changed afterwards. */
  encode(request: Request): Buffer {
    let frame = this.#frames.get(request);
    if (!frame) {
      frame = request.sendTo === undefined ? this.#begin(request) : this.#adapted(request, request.sendTo);
      this.#frames.set(request, frame);
    }
    return frame;
  }

  /** Reads the RTU frame that framing has matched to `request`. Its CRC has been checked, or else is left blank. */
  decode(request: Request, frame: Buffer): Reply {
    // The library would check the CRC again, bit by bit, and list the registers in an array that nobody reads.
    if (isRead(frame[1] as number))
      return { quality: Quality.good, data: frame.subarray(3, -2), exception: 0, sent: true, detail: '' };
    this.#begin(request);
    this.#reply = UNREADABLE;
    this.#port.emit('data', sealFrame(frame));
    return this.#reply;
  }

  /** The library knows only registers of two bytes, and a unit that answers under its own id. */
  #adapted(request: Request, sendTo: number): Buffer {
    const frame = Buffer.from(this.#begin(request));
    frame[0] = sendTo;
    if (request.wide) frame.writeUInt16BE(request.count / 2, 4);
    return sealFrame(frame);
  }

  #begin({ unit, functionCode, address, count, payload = NO_DATA }: Request): Buffer {
    const client = this.#client;
    const done = this.#onResult;
    if (functionCode === 1) client.writeFC1(unit, address, count, done);
    else if (functionCode === 2) client.writeFC2(unit, address, count, done);
    else if (functionCode === 3) client.writeFC3(unit, address, count, done);
    else if (functionCode === 4) client.writeFC4(unit, address, count, done);
    else if (functionCode === 5) client.writeFC5(unit, address, payload[0] === 1, done);
    else if (functionCode === 6) client.writeFC6(unit, address, payload.readUInt16BE(), done);
    else if (functionCode === 15) client.writeFC15(unit, address, Array.from(payload, Boolean), done);
    else {
      const words = Array.from({ length: count }, (_, index) => payload.readUInt16BE(2 * index));
      client.writeFC16(unit, address, words, done);
    }
    return this.#port.written;
  }

  readonly #onResult = (error: (Error & { modbusCode?: number }) | null): void => {
    if (error) {
      const quality = error.modbusCode === undefined ? Quality.bad_reply : Quality.exception;
      this.#reply = { quality, data: NO_DATA, exception: error.modbusCode ?? 0, sent: true, detail: error.message };
    } else this.#reply = { quality: Quality.good, data: NO_DATA, exception: 0, sent: true, detail: '' };
  };
}
