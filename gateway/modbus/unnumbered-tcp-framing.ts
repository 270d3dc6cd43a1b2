// Modbus TCP with a device whose transaction ids say nothing. Its replies are then as anonymous as RTU's, and are judged as those.
// But a TCP device need not answer in order, so a reply that is missing is also kept out by a new connection.

import { fits, isGatewayException, type Request } from '../../shared/modbus/request.ts';
import type { CopyWatch } from './copy-watch.ts';
import { sealFrame } from './crc.ts';
import { type Answer, DOUBTFUL, type Framing, type Timing } from './framing.ts';
import { type FrameState, MbapReader, toTcpFrame } from './mbap.ts';
import { RtuFraming } from './rtu-framing.ts';
import type { Tolerated } from './tolerated.ts';

export class UnnumberedTcpFraming extends RtuFraming {
  needsNewLink = false;
  readonly #reader: MbapReader;
  #frames: Buffer[] = [];
  #request: Request | null = null;
  #precaution: Request | null = null;
  #id = 0;

  constructor(timing: Timing, copies: CopyWatch, tolerated: Tolerated, padding: number) {
    super(timing, copies, tolerated, 0, false);
    this.#reader = new MbapReader(padding, tolerated, (_, frame, state) => this.#onFrame(frame, state));
  }

  override get noiseBytes(): number {
    return super.noiseBytes + this.#reader.noiseBytes;
  }

  override precaution(request: Request): Request | null {
    this.#precaution = super.precaution(request);
    return this.#precaution;
  }

  override begin(request: Request, frame: Buffer): Buffer {
    this.#request = request;
    this.needsNewLink = false;
    this.#reader.expect(request, request === this.#precaution, null);
    this.#id = (this.#id + 1) & 0xffff;
    return toTcpFrame(this.#id, super.begin(request, frame));
  }

  override receive(bytes: Buffer, length: number, nowMs: number): Answer | null {
    this.#frames = [];
    this.#reader.read(bytes, length);
    const request = this.#request;
    const rtu = Buffer.concat(this.#frames.filter((frame) => !isGatewayException(frame)));
    const answer = super.receive(rtu, rtu.length, nowMs);
    const gaveUp = this.#frames.find(
      (frame) => isGatewayException(frame) && frame[0] === request?.unit && fits(frame, request as Request),
    );
    if (answer || !gaveUp || !this.isAwaiting) return answer;
    // The unit itself has said nothing, and its reply may yet come.
    return super.abandon() === 'again' ? DOUBTFUL : gaveUp;
  }

  override release(nowMs: number): Answer | null {
    // A second frame has begun, and may be the true reply.
    this.garbled ||= this.#reader.hasPartialFrame;
    const wasLikelyCopy = this.holdsLikelyCopy(nowMs);
    const answer = super.release(nowMs);
    this.needsNewLink = answer !== null && wasLikelyCopy;
    return answer;
  }

  override abandon(): ReturnType<Framing['abandon']> {
    this.garbled ||= this.#reader.hasPartialFrame;
    this.needsNewLink = true;
    return super.abandon();
  }

  override restart(wasUnheard: boolean): void {
    this.#reader.clear(true);
    super.restart(wasUnheard);
  }

  #onFrame(frame: Buffer, state: FrameState): void {
    if (state !== 'damaged') this.#frames.push(sealFrame(frame));
    if (state !== 'sound') this.garbled = true;
  }
}
