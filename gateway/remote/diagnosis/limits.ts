// Which buses the cloud may look at, and for how long one of its requests may hold a bus.
import { type BusOptions, namesAddress } from '../../../shared/diagnosis/bus-options.ts';
import { type QuirkOptions, quirksOf } from '../../../shared/diagnosis/quirk-options.ts';
import { UsageError } from '../../../shared/errors.ts';
import { quirksSchema } from '../../../shared/modbus/quirks.ts';
import { addressOf, isSerial } from '../../../shared/modbus/transport.ts';
import { wireOf } from '../../../shared/site/buses.ts';
import { PORT_ADVICE, USUAL_PORT } from '../../../shared/site/check-document.ts';
import type { Bus } from '../../../shared/site/site.ts';
import { formatDuration } from '../../../shared/text/units.ts';
import { type ChosenBus, chooseBusIn } from '../../commission/choose-bus.ts';
import { USUAL_TIMEOUT_MS } from '../../commission/scan-plan.ts';
import type { Config } from '../../config/load.ts';

type Waits = QuirkOptions & { timeout?: number };

/** A request may hold a bus for as long as a poll's may, or for longer where that keeps no poll and no command waiting. */
export function checkWaits(config: Config, bus: Bus, options: Waits): void {
  const devices = config.devices.filter((device) => device.bus === bus.name);
  const quirks = quirksSchema.parse(quirksOf(options));
  // Other quirks mean a new connection, and another one for the next poll.
  const reconnectMs =
    Object.keys(quirks).length > 0 ? (quirks.connect_delay ?? 0) + (bus.transport.quirks?.connect_delay ?? 0) : 0;
  const idleMs = devices.some(({ commands }) => commands.size > 0) ? 0 : Math.min(...devices.map(({ everyMs }) => everyMs)) / 2;
  const limitMs = Math.max(USUAL_TIMEOUT_MS, bus.timeoutMs, idleMs, ...devices.map(({ timeoutMs }) => timeoutMs));
  if ((options.timeout ?? 0) + reconnectMs <= limitMs) return;
  throw new UsageError(
    `Bus ${bus.name} is in use, so from the cloud a request may wait on it for ${formatDuration(limitMs)} at most. ` +
      'Longer would hold up alarms and commands. Give a shorter --timeout or --connect-delay, or change those of the bus.',
  );
}

/** One of the configuration's buses. With remote.configure, also any that the cloud could declare. */
export function allowedBus(config: Config, options: BusOptions & Waits): ChosenBus {
  // Checked before it is resolved, so that the answer does not tell which files exist.
  const port = options.rtu ?? options.ascii;
  const isNamedPort = config.buses.some(({ transport }) => isSerial(transport) && transport.path === port);
  if (port !== undefined && !isNamedPort && !USUAL_PORT.test(port)) throw new UsageError(`The port ${PORT_ADVICE}.`);
  if (options.direction && !config.remote.configure)
    throw new Error(
      "--direction changes a port's mode until the next boot, so it needs remote.configure: true in the gateway's file.",
    );
  const chosen = chooseBusIn(config, options);
  const { bus, site } = chosen;
  if (!namesAddress(options) || site.dataDir !== null) {
    checkWaits(config, bus, options);
    return chosen;
  }
  const address = addressOf(bus.transport);
  if (!config.remote.configure)
    throw new Error(`${address} is not a bus of this gateway. Looking elsewhere needs remote.configure: true in its file.`);
  const owner = config.buses.find(({ transport }) => wireOf(transport) === wireOf(bus.transport));
  if (owner)
    throw new UsageError(`${address} belongs to bus ${owner.name}, which is ${owner.transport.kind}. Use --bus ${owner.name}.`);
  return chosen;
}
