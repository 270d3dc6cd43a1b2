import { simulatedQuirkSchema } from '../../gateway/simulate/quirks.ts';
import { Simulator } from '../../gateway/simulate/simulator.ts';
import { describeSettings } from '../../shared/modbus/transport.ts';
import { testScope } from './scope.ts';
import { startSite } from './site.ts';

/** Time that moves only when told to, from one timer to the next. */
export function virtualTimers() {
  const entries = new Set();
  let nowMs = 1_000_000;
  const earliest = () => [...entries].reduce((best, entry) => (entry.atMs < best.atMs ? entry : best), { atMs: Infinity });
  async function run(ms, isDone = () => false) {
    const endMs = nowMs + ms;
    for (;;) {
      // Opening a link and taking a turn are short chains of promises.
      for (let link = 0; link < 16; link++) await null;
      if (earliest().atMs > endMs) await new Promise(setImmediate);
      const next = earliest();
      if (isDone()) return;
      if (next.atMs > endMs) break;
      nowMs = Math.max(nowMs, next.atMs);
      next.atMs = Infinity;
      next.onDue();
    }
    nowMs = endMs;
  }
  return {
    nowMs: () => nowMs,
    create(onDue) {
      const entry = { atMs: Infinity, onDue };
      entries.add(entry);
      return { set: (atMs) => Object.assign(entry, { atMs }), dispose: () => entries.delete(entry) };
    },
    run,
    /** Runs until the promise has settled, for an hour at most. */
    async until(promise) {
      let settled = false;
      Promise.allSettled([promise]).then(() => {
        settled = true;
      });
      await run(3_600_000, () => settled);
      if (!settled) throw new Error('still pending after an hour');
      return promise;
    },
  };
}

/** The reads with which a newly opened line finds a steady unit's replies to be in step. */
export const PROBES = 2;

/** As `holdfast simulate --quirk` takes them. */
export const quirksNamed = (names) => Object.assign({}, ...names.map((name) => simulatedQuirkSchema.parse(name)));

const ADDRESSES = { rtu: '/dev/ttyVIRTUAL', ascii: '/dev/ttyVIRTUAL' };

/**
 * The production bus code and the simulator, joined by a wire of bytes in virtual time.
 * `wire.tamper` turns what the meters send into the chunks that arrive.
 */
export function virtualBus(kind = 'rtu', { seed = 1, ...wireOptions } = {}) {
  const timers = virtualTimers();
  const simulator = new Simulator({ seed, timers });
  const wire = {
    plugged: true,
    opened: 0,
    open: 0,
    sent: [],
    tamper: (bytes) => [bytes],
    meterSettings: null,
    lose() {},
    arrive() {},
  };

  async function openLink(transport, events) {
    if (!wire.plugged) throw new Error('no such port');
    if (wireOptions.quirks?.['one-connection'] && wire.open > 0) throw new Error('connect ECONNREFUSED');
    wire.opened++;
    wire.open++;
    let open = true;
    const inFlight = [];
    const deliver = timers.create(() => {
      for (const chunk of inFlight.splice(0)) if (open) chunk ? events.onBytes(chunk, chunk.length) : events.onLost('lost');
    });
    wire.arrive = (chunk) => {
      inFlight.push(chunk);
      deliver.set(timers.nowMs() + 0.1);
    };
    const arrive = wire.arrive;
    wire.lose = () => arrive(null);
    const peer = {
      framing: kind.replace('_over_tcp', ''),
      send: (bytes) => wire.tamper(Buffer.from(bytes)).forEach(arrive),
      hangUp: wire.lose,
    };
    const session = simulator.connect(peer, { baud: kind in ADDRESSES ? 9600 : undefined, ...wireOptions });
    const understood = !wire.meterSettings || wire.meterSettings === describeSettings(transport.settings);
    return {
      write(bytes) {
        wire.sent.push(Buffer.from(bytes));
        if (understood) session.receive(bytes);
      },
      async close() {
        if (open) wire.open--;
        open = false;
        deliver.dispose();
        session.close();
      },
    };
  }

  function start(devices, bus = {}, options = {}) {
    const given = {
      buses: { bus: { [kind]: ADDRESSES[kind] ?? '127.0.0.1:502', ...bus } },
      devices: devices.map((device) => ({ bus: 'bus', ...device })),
    };
    return { given, ...startSite(testScope(), given, { timers, openLink, ...options }) };
  }
  return { timers, simulator, wire, start, run: timers.run };
}

/** A device named after its unit, with a u16 point `aN` at each address. */
export function bankDevice(unit, addresses, more = {}) {
  const points = addresses.map((address) => ({ name: `a${address}`, table: 'holding', address, type: 'u16' }));
  return { name: `unit${unit}`, unit, points, ...more };
}

/** A unit whose holding registers contain their own address plus 1000. */
export function addBank(simulator, id) {
  const unit = simulator.addUnit(id);
  for (let address = 0; address < 3000; address++) unit.set('holding', address, address + 1000);
  return unit;
}
