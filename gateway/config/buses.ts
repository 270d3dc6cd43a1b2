import { existsSync, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import * as z from 'zod';
import { readFields } from '../../shared/config/fields.ts';
import type { YamlFile } from '../../shared/config/yaml-file.ts';
import { deviceIdSchema } from '../../shared/ids.ts';
import { addressOf, DEFAULT_LINE_SETTINGS, type LineSettings, PARITIES, type Transport } from '../modbus/transport.ts';
import { pauseSchema, timeoutSchema, wholeNumber } from '../profiles/points.ts';

export interface Bus {
  name: string;
  transport: Transport;
  /** For the devices that set none of their own. */
  timeoutMs: number;
  pauseMs: number;
}

export const DEFAULT_TIMEOUT_MS = 1000;
const MODBUS_TCP_PORT = 502;
const KINDS = ['rtu', 'tcp', 'rtu_over_tcp'] as const;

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
export const lineSettingsSchema = z.object({ baud: baudSchema, parity: z.enum(PARITIES), stopBits: stopBitsSchema });

const busKeys = {
  rtu: z.string().min(1).optional(),
  tcp: endpointSchema.optional(),
  rtu_over_tcp: endpointSchema.optional(),
  baud: baudSchema.optional(),
  parity: z.enum(PARITIES).optional(),
  stop_bits: stopBitsSchema.optional(),
  timeout: timeoutSchema.optional(),
  pause: pauseSchema.optional(),
};

/** Equal for two transports that lead to the same wire, whichever link names the port. */
export function wireOf(transport: Transport): string {
  if (transport.kind === 'rtu' && existsSync(transport.path)) return realpathSync(transport.path);
  return addressOf(transport);
}

function readBus(file: YamlFile, name: string, folder: string): Bus | undefined {
  const path = ['buses', name];
  const given = readFields(file, path, busKeys);
  if (!given) return undefined;
  const kinds = KINDS.filter((kind) => file.valueAt([...path, kind]) !== undefined);
  if (kinds.length !== 1) file.report(path, 'needs exactly one of rtu, tcp and rtu_over_tcp');
  const { baud = DEFAULT_LINE_SETTINGS.baud, parity = DEFAULT_LINE_SETTINGS.parity, stop_bits: stopBits = 1 } = given;
  const settings: LineSettings = { baud, parity, stopBits };
  const endpoint = given.tcp ?? given.rtu_over_tcp;
  let transport: Transport;
  if (given.rtu) transport = { kind: 'rtu', path: resolve(folder, given.rtu), settings };
  else if (endpoint)
    transport = { kind: given.tcp ? 'tcp' : 'rtu_over_tcp', ...endpoint, settings: given.baud ? settings : null };
  else return undefined;
  return { name, transport, timeoutMs: given.timeout ?? DEFAULT_TIMEOUT_MS, pauseMs: given.pause ?? 0 };
}

/** Every declared bus by name; undefined stands for one that is too faulty to use. */
export function readBuses(file: YamlFile, folder: string): Map<string, Bus | undefined> {
  const declared = file.parse(['buses'], z.record(z.string(), z.unknown(), 'must map names to buses').nullish());
  const buses = new Map<string, Bus | undefined>();
  const owners = new Map<string, string>();
  for (const name of Object.keys(declared ?? {})) {
    for (const issue of deviceIdSchema.safeParse(name).error?.issues ?? [])
      file.report(['buses', name], `the name ${issue.message}`);
    const bus = readBus(file, name, folder);
    buses.set(name, bus);
    // Modbus TCP keeps connections apart. RTU has nothing to tell two masters' replies apart.
    if (!bus || bus.transport.kind === 'tcp') continue;
    const wire = wireOf(bus.transport);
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
