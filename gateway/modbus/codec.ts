// modbus-serial builds requests and reads replies, over a port that only hands it frames we have already matched.
// Its own ports and timeout take a late reply for the answer to the next request.
import { EventEmitter } from 'node:events';
import modbusSerial from 'modbus-serial';
import type { ModbusRTU } from 'modbus-serial/ModbusRTU.js';
import { Quality } from '../../shared/records/quality.ts';
import { failure, NO_DATA, type Reply, type Request } from './request.ts';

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
  #reply = UNREADABLE;

  constructor() {
    this.#client.open();
  }

  /** The RTU frame for a request. */
  encode({ unit, functionCode, address, count, payload = NO_DATA }: Request): Buffer {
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

  /** Reads the RTU frame that answers the request encoded last. */
  decode(frame: Buffer): Reply {
    this.#reply = UNREADABLE;
    this.#port.emit('data', frame);
    return this.#reply;
  }

  readonly #onResult = (error: (Error & { modbusCode?: number }) | null, result?: object): void => {
    if (error) {
      const quality = error.modbusCode === undefined ? Quality.bad_reply : Quality.exception;
      this.#reply = { quality, data: NO_DATA, exception: error.modbusCode ?? 0, sent: true, detail: error.message };
    } else {
      const data = (result as { buffer?: Buffer }).buffer ?? NO_DATA;
      this.#reply = { quality: Quality.good, data, exception: 0, sent: true, detail: '' };
    }
  };
}
