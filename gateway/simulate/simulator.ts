import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { DEFAULT_ASCII_SETTINGS, DEFAULT_LINE_SETTINGS, type LineSettings } from '../../shared/modbus/transport.ts';
import { loadProfile, type Profile } from '../../shared/profiles/profile.ts';
import { SUNSPEC } from '../../shared/site/site.ts';
import { systemTimers, type Timers } from '../clock/timers.ts';
import { SimulatedMeter } from './meter.ts';
import type { SimulatedQuirks } from './quirks.ts';
import { seededRandom } from './random.ts';
import { type PendingReply, Session, type SessionOptions } from './session.ts';
import { SimulatedInverter } from './sunspec-inverter.ts';
import { SimulatedUnit } from './unit.ts';

/** With a baud rate, frames take the time they would on such a line. Without, replies come at once. */
export interface WireOptions extends Partial<LineSettings> {
  /** Repeat each RTU request before the reply, as some adapters do. */
  echo?: boolean;
  /** Makes Modbus TCP a gateway to a serial line. After this long it answers exception 11, and a later reply goes to the next request. */
  gatewayTimeoutMs?: number;
  /** How all units behind the port bend the protocol. */
  quirks?: SimulatedQuirks;
}

export interface ListenOptions extends WireOptions {
  /** A free one by default. */
  port?: number;
  host?: string;
  /** `rtu` or `ascii` makes it a converter that passes such frames over TCP. */
  framing?: SessionOptions['framing'];
}

function settingsOf({ baud, parity, stopBits = 1, dataBits, ascii }: WireOptions): LineSettings | null {
  const usual = ascii ? DEFAULT_ASCII_SETTINGS : DEFAULT_LINE_SETTINGS;
  return baud ? { ...usual, baud, parity: parity ?? usual.parity, stopBits, dataBits: dataBits ?? usual.dataBits } : null;
}

/** A bus of simulated units, which any number of ports can serve. */
export class Simulator {
  readonly units = new Map<number, SimulatedUnit>();
  readonly timers: Timers;
  readonly #seed: number;
  readonly #random: () => number;
  readonly #profiles = new Map<string, Profile>();
  readonly #leftOnLine: PendingReply[] = [];
  readonly #closers: (() => unknown)[] = [];

  constructor({ seed = 1, timers = systemTimers() }: { seed?: number; timers?: Timers } = {}) {
    this.#seed = seed;
    this.#random = seededRandom(seed);
    this.timers = timers;
  }

  /** `profile` is a built-in name, `sunspec`, a path, or a loaded profile. */
  addMeter(unit: number, profile: string | Profile): SimulatedMeter {
    const startMs = this.timers.nowMs();
    const ageMs = (): number => this.timers.nowMs() - startMs;
    const meter =
      profile === SUNSPEC
        ? new SimulatedInverter(unit, this.#randomFor(unit), ageMs)
        : new SimulatedMeter(unit, this.#loaded(profile), this.#randomFor(unit), ageMs);
    this.units.set(unit, meter);
    return meter;
  }

  /** A plain bank of registers and coils. */
  addUnit(unit: number): SimulatedUnit {
    const bank = new SimulatedUnit(unit, this.#randomFor(unit));
    this.units.set(unit, bank);
    return bank;
  }

  /** Serves the units to any stream of bytes. */
  connect(peer: Pick<SessionOptions, 'framing' | 'send' | 'hangUp'>, wire: WireOptions = {}): Session {
    const { units, timers } = this;
    const { echo = false, gatewayTimeoutMs = null, quirks = {} } = wire;
    const settings = settingsOf(peer.framing === 'ascii' ? { ...wire, ascii: true } : wire);
    const line = { settings, quirks, echo, gatewayTimeoutMs, leftOnLine: this.#leftOnLine };
    return new Session({ ...peer, ...line, units, timers, random: this.#random });
  }

  /** Returns the port. */
  async listen({ port = 0, host = '127.0.0.1', framing = 'tcp', ...wire }: ListenOptions = {}): Promise<number> {
    const sockets = new Set<Socket>();
    const server = createServer({ noDelay: true }, (socket) => {
      const hangUp = (): void => void socket.destroy();
      if (wire.quirks?.['one-connection'] && sockets.size > 0) return hangUp();
      const session = this.connect({ framing, send: (bytes) => void socket.write(bytes), hangUp }, wire);
      sockets.add(socket);
      socket.on('data', (bytes) => (socket.writableNeedDrain ? hangUp() : session.receive(bytes))).on('error', hangUp);
      socket.on('close', () => {
        sockets.delete(socket);
        session.close();
      });
    });
    await once(server.listen(port, host), 'listening');
    this.#closers.push(() => {
      for (const socket of sockets) socket.destroy();
      return once(server.close(), 'close');
    });
    return (server.address() as AddressInfo).port;
  }

  /** Serves RTU, or ASCII if `wire` says so, on a serial port or one end of a pty pair, until it is closed or the port goes away. */
  async openSerial(path: string, wire: WireOptions = {}, onLost: (reason: string) => void = () => undefined): Promise<void> {
    const { openSerialPort } = await import('../modbus/serial-port.ts');
    const link = await openSerialPort(
      path,
      settingsOf({ ...wire, baud: wire.baud ?? DEFAULT_LINE_SETTINGS.baud }) as LineSettings,
      {
        onBytes: (bytes, length) => session.receive(bytes, length),
        onLost,
      },
    );
    // A real port takes its time by itself; only a pty needs that modelled.
    const modelled = realpathSync(path).startsWith('/dev/pts/') ? wire : { echo: wire.echo, quirks: wire.quirks };
    const session = this.connect({ framing: wire.ascii ? 'ascii' : 'rtu', send: link.write, hangUp: () => undefined }, modelled);
    this.#closers.push(() => {
      session.close();
      return link.close();
    });
  }

  /** Closes every port. The units keep their state, and can be served again. */
  async close(): Promise<void> {
    await Promise.all(this.#closers.splice(0).map((close) => close()));
  }

  #loaded(profile: string | Profile): Profile {
    if (typeof profile !== 'string') return profile;
    if (!this.#profiles.has(profile)) this.#profiles.set(profile, loadProfile(profile));
    return this.#profiles.get(profile) as Profile;
  }

  #randomFor(unit: number): () => number {
    return seededRandom(this.#seed * 257 + unit + 1);
  }
}
