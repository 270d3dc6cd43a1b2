import * as z from 'zod';
import { readFields } from '../config/fields.ts';
import type { YamlFile } from '../config/yaml-file.ts';
import { deviceIdSchema } from '../ids.ts';
import { pickQuirks, quirkKeys } from '../modbus/quirks.ts';
import {
  addressOf,
  DEFAULT_ASCII_SETTINGS,
  DEFAULT_LINE_SETTINGS,
  DIRECTIONS,
  isAscii,
  isSerial,
  type LineSettings,
  NETWORK_KINDS,
  PARITIES,
  SERIAL_KINDS,
  type Transport,
} from '../modbus/transport.ts';
import { realPathOf } from '../process/user-file.ts';
import { pauseSchema, timeoutSchema, wholeNumber } from '../profiles/points.ts';
import type { SiteFiles } from './files.ts';

export interface Bus {
  name: string;
  transport: Transport;
  /** For the devices that set none of their own. */
  timeoutMs: number;
  pauseMs: number;
}

export const DEFAULT_TIMEOUT_MS = 1000;
const MODBUS_TCP_PORT = 502;
const KINDS = [...SERIAL_KINDS, ...NETWORK_KINDS];

const ENDPOINT_ADVICE = 'must be a host and port, such as "192.0.2.10:502"';
export const endpointSchema = z.string(ENDPOINT_ADVICE).transform((text, context) => {
  const [, name, bracketed, port = MODBUS_TCP_PORT] = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const host = name ?? bracketed;
  if (host && !/^\d+$/.test(host) && Number(port) >= 1 && Number(port) <= 0xffff) return { host, port: Number(port) };
  context.addIssue(ENDPOINT_ADVICE);
  return z.NEVER;
});

export const baudSchema = wholeNumber(300, 4_000_000);
export const stopBitsSchema = z.literal([1, 2], 'must be 1 or 2');
export const dataBitsSchema = z.literal([7, 8], 'must be 7 or 8');
export const lineSettingsSchema = z.object({
  baud: baudSchema,
  parity: z.enum(PARITIES),
  stopBits: stopBitsSchema,
  dataBits: dataBitsSchema.optional(),
  direction: z.enum(DIRECTIONS).optional(),
});

const busKeys = {
  rtu: z.string().min(1).optional(),
  tcp: endpointSchema.optional(),
  rtu_over_tcp: endpointSchema.optional(),
  ascii: z.string().min(1).optional(),
  ascii_over_tcp: endpointSchema.optional(),
  baud: baudSchema.optional(),
  data_bits: dataBitsSchema.optional(),
  parity: z.enum(PARITIES).optional(),
  stop_bits: stopBitsSchema.optional(),
  direction: z.enum(DIRECTIONS).optional(),
  timeout: timeoutSchema.optional(),
  pause: pauseSchema.optional(),
  ...quirkKeys,
};
type BusFields = Partial<z.infer<z.ZodObject<typeof busKeys>>>;

/** Equal for two transports that lead to the same wire, whichever link names the port. */
export function wireOf(transport: Transport, realPath = realPathOf): string {
  if (isSerial(transport)) return realPath(transport.path);
  const host = transport.host.toLowerCase();
  return addressOf({ ...transport, host: host === 'localhost' ? '127.0.0.1' : host });
}

function settingsOf(kind: Transport['kind'], { baud, parity, stop_bits, data_bits, direction }: BusFields): LineSettings {
  const given = Object.entries({ baud, parity, stopBits: stop_bits, dataBits: data_bits, direction });
  const defaults = isAscii(kind) ? DEFAULT_ASCII_SETTINGS : DEFAULT_LINE_SETTINGS;
  return { ...defaults, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
}

function transportOf(given: BusFields, files: SiteFiles): Transport | undefined {
  for (const kind of SERIAL_KINDS) {
    const path = given[kind];
    if (path) return { kind, path: files.portPath(path), settings: settingsOf(kind, given) };
  }
  for (const kind of NETWORK_KINDS) {
    const endpoint = given[kind];
    if (endpoint) return { kind, ...endpoint, settings: given.baud ? settingsOf(kind, given) : null };
  }
  return undefined;
}

/** The keys that mean nothing on such a bus, each with the reason. */
function* misplacedKeys(transport: Transport, given: BusFields): Generator<[string, string]> {
  const { kind } = transport;
  if (given.data_bits === 7 && kind !== 'tcp' && !isAscii(kind)) yield ['data_bits', 'must be 8 on RTU; 7 is for ascii'];
  if (given.direction && !isSerial(transport)) yield ['direction', 'is for a serial port. A converter switches by itself'];
  if (given.transaction_id && kind !== 'tcp') yield ['transaction_id', 'is for tcp: no other frames have one'];
}

function readBus(file: YamlFile, name: string, files: SiteFiles): Bus | undefined {
  const path = ['buses', name];
  const given = readFields(file, path, busKeys);
  if (!given) return undefined;
  const kinds = KINDS.filter((kind) => file.valueAt([...path, kind]) !== undefined);
  if (kinds.length !== 1) file.report(path, 'needs exactly one of rtu, tcp, rtu_over_tcp, ascii and ascii_over_tcp');
  const transport = transportOf(given, files);
  if (!transport) return undefined;
  for (const [key, message] of misplacedKeys(transport, given)) file.report([...path, key], message);
  const quirks = pickQuirks(given);
  if (Object.keys(quirks).length > 0) transport.quirks = quirks;
  return { name, transport, timeoutMs: given.timeout ?? DEFAULT_TIMEOUT_MS, pauseMs: given.pause ?? 0 };
}

/** Every declared bus by name; undefined stands for one that is too faulty to use. */
export function readBuses(file: YamlFile, files: SiteFiles): Map<string, Bus | undefined> {
  const declared = file.parse(['buses'], z.record(z.string(), z.unknown(), 'must map names to buses').nullish());
  const buses = new Map<string, Bus | undefined>();
  const owners = new Map<string, string>();
  for (const name of Object.keys(declared ?? {})) {
    for (const issue of deviceIdSchema.safeParse(name).error?.issues ?? [])
      file.report(['buses', name], `the name ${issue.message}`);
    const bus = readBus(file, name, files);
    buses.set(name, bus);
    // Modbus TCP keeps connections apart. RTU has nothing to tell two masters' replies apart.
    if (!bus || bus.transport.kind === 'tcp') continue;
    const wire = wireOf(bus.transport, files.realPath);
    const owner = owners.get(wire);
    if (owner)
      file.report(
        ['buses', name],
        `${addressOf(bus.transport)} already belongs to bus "${owner}"; put all its devices on one bus`,
      );
    else owners.set(wire, name);
  }
  return buses;
}
