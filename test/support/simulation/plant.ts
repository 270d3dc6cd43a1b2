// What the gateway is wired to. Its registers tell which they are and when they were read, so a wrong value shows.
import { Simulator } from '../../../gateway/simulate/simulator.ts';

/** A register holds its tag times this, plus the tenths of a second since the run began. */
export const TAG = 100_000_000;
export const TAGS = { a: 1, b: 2, energy: 3 };
export const SPIKE = 2_147_418_112;
export const PULSES = 8;
export const PULSE_ADDRESS = 500;

const register = (name, address, type, more = {}) => ({ name, table: 'holding', address, type, ...more });

export class Plant {
  level = 10;
  temperature = 215;
  spikesLeft = 0;
  /** The true time of every write, by address. */
  writes = new Map();
  /** What a reload may change. */
  settings = { bus: 'rs485', scale: 1, limit: 50 };
  #onLine = null;

  constructor(run) {
    this.run = run;
    this.width = run.pick(0, 0, 250);
    this.simulator = new Simulator({ seed: run.seed, timers: run.timers });
    // Two ranges of one length, on a slow meter: nothing in a reply says which it answers.
    this.meter = this.simulator.addUnit(1);
    this.meter.delayMs = run.pick(20, 300, 900);
    this.meter.beforeRead = () => {
      this.meter.set('holding', 0, this.#tagged('a'), 'u32');
      this.meter.set('holding', 200, this.#tagged('b'), 'u32');
    };
    this.pump = this.simulator.addUnit(2);
    this.pump.beforeRead = (_, address) => {
      this.pump.setWords('holding', 0, [this.level, this.temperature]);
      this.pump.set('holding', 2, address === 0 && this.spikesLeft-- === 1 ? SPIKE : this.#tagged('energy'), 'u32');
    };
    this.pump.onWrite = ({ address }) => this.writes.set(address, [...(this.writes.get(address) ?? []), run.trueMs()]);
    const noisy = this.simulator.addUnit(3);
    noisy.beforeRead = (table, address, count) => {
      for (let at = address; at < address + count; at++) noisy.set(table, at, Math.floor(run.random() * 65_535));
    };
    // The serial line is there whether or not anybody has its port open.
    const peer = { framing: 'rtu', send: (bytes) => this.#onLine?.onBytes(bytes, bytes.length), hangUp() {} };
    this.line = this.simulator.connect(peer, { baud: 9600 });
  }

  #tagged(name) {
    return TAGS[name] * TAG + Math.floor(this.run.elapsedMs() / 100);
  }

  /** `isAlive` turns false when the process that opened the link has crashed. */
  async openLink({ kind }, given, isAlive) {
    if (!isAlive()) throw new Error('the process has crashed');
    let isOpen = true;
    const arriving = [];
    const timer = this.run.timers.create(() => {
      for (const bytes of arriving.splice(0)) if (isOpen && isAlive()) given.onBytes(bytes, bytes.length);
    });
    const send = (bytes) => {
      arriving.push(Buffer.from(bytes));
      timer.set(this.run.timers.nowMs() + 0.1);
    };
    if (kind === 'rtu') this.#onLine = { onBytes: send };
    const session = kind === 'rtu' ? this.line : this.simulator.connect({ framing: 'tcp', send, hangUp() {} });
    return {
      write: (bytes) => isAlive() && session.receive(bytes),
      async close() {
        isOpen = false;
        timer.dispose();
        if (kind !== 'rtu') session.close();
      },
    };
  }

  /** The site's part of the gateway's file. */
  config() {
    const { bus, scale, limit } = this.settings;
    const write = (address, value, more) => ({ table: 'holding', address, value, ...more });
    const pulses = Array.from({ length: PULSES }, (_, n) => [`pulse${n}`, write(PULSE_ADDRESS + n, 1, { idempotent: false })]);
    const devices = [
      { name: 'meter', bus, unit: 1, points: [register('a', 0, 'u32', { scale }), register('b', 200, 'u32')] },
      {
        ...{ name: 'pump', bus: 'lan', unit: 2, ct_ratio: 1 },
        points: [
          register('level', 0, 'u16', { ct: true }),
          register('temperature', 1, 'i16', { scale: 0.1, unit: '°C' }),
          register('energy', 2, 'u32', { counter: true, unit: 'kWh' }),
        ],
        commands: { start: write(400, 1), stop: write(400, 0), ...Object.fromEntries(pulses) },
      },
      {
        name: 'noisy',
        bus: 'lan',
        unit: 3,
        every: '500ms',
        points: Array.from({ length: this.width }, (_, n) => register(`v${n}`, 2 * n, 'u32')),
      },
    ];
    return {
      buses: { [bus]: { rtu: '/dev/ttyVIRTUAL' }, lan: { tcp: '127.0.0.1:502' } },
      devices: devices.filter(({ points }) => points.length > 0).map((device) => ({ id: device.name, ...device })),
      rules: [
        {
          ...{ name: 'High', device: 'pump', when: [{ type: 'threshold', variable: 'level', operator: '>', value: limit }] },
          ...{ on_trigger: { inbox: true, command: 'pump.start' }, on_reset: { command: 'pump.stop' } },
        },
      ],
    };
  }
}
