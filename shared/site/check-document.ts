// Checks a document that comes from the cloud. The cloud does so early, and the gateway again, since it trusts no cloud.
import { YamlFile, type YamlPath } from '../config/yaml-file.ts';
import { UsageError } from '../errors.ts';
import { isSerial } from '../modbus/transport.ts';
import { filesOf, readDocument, type SiteDocument, type SiteSettings } from './document.ts';
import type { SiteFiles } from './files.ts';
import type { RuledSite } from './rules.ts';
import type { SiteConfig } from './site.ts';
import { type WriteChange, writeChanges } from './writes.ts';

export interface CheckContext {
  /** What problems call the document. */
  name: string;
  gatewayId: string;
  ports: Omit<SiteFiles, 'profile'>;
  /** Serial ports that the site has named itself. Null allows any. */
  knownPorts: string[] | null;
  /** What the gateway runs. Null when that is not known. */
  running: RuledSite | null;
  mayChangeWrites: boolean;
}

/** Of the document as JSON, profiles included. */
export const MAX_DOCUMENT_BYTES = 2 ** 19;
/** Adapters and UARTs. Not consoles, such as /dev/tty1, nor anything else under /dev. */
export const USUAL_PORT = /^\/dev\/(?:tty[A-Za-z][\w-]*|serial\d+|serial\/by-(?:id|path)\/\w[\w.,:+@#=-]*|rs485[\w-]*)$/;
export const PORT_ADVICE =
  "must be a serial port such as /dev/ttyUSB0 or /dev/serial/by-id/NAME, or one that the gateway's file names";

export function serialPortsOf({ buses }: SiteConfig): string[] {
  return buses.flatMap(({ transport }) => (isSerial(transport) ? [transport.path] : []));
}

function pathOfNamed(file: YamlFile, section: string, name: string): YamlPath {
  const entries = (file.valueAt([section]) ?? []) as { name: unknown }[];
  const index = entries.findIndex((entry) => entry.name === name);
  return index < 0 ? [section] : [section, index];
}

function pathOfChange(file: YamlFile, { at }: WriteChange): YamlPath {
  if ('group' in at) return pathOfNamed(file, 'rules', at.group);
  return [...pathOfNamed(file, 'devices', at.device), 'commands', at.command];
}

/** Throws InvalidFile with every problem, or UsageError. `writes` is what it changes that needs `remote.commands`. */
export async function checkDocument(
  document: SiteDocument,
  { name, gatewayId, ports, knownPorts, running, mayChangeWrites }: CheckContext,
): Promise<{ site: SiteSettings; writes: string[] }> {
  if (Buffer.byteLength(JSON.stringify(document)) > MAX_DOCUMENT_BYTES)
    throw new UsageError(`${name}: larger, with its profiles, than the limit of ${MAX_DOCUMENT_BYTES / 1024} KiB`);
  const file = new YamlFile(name, document.text);
  const site = readDocument(file, gatewayId, filesOf(document, ports));
  for (const { name, transport } of site.buses) {
    if (!knownPorts || !isSerial(transport) || knownPorts.includes(transport.path)) continue;
    const path = ['buses', name, transport.kind];
    if (!USUAL_PORT.test(String(file.valueAt(path)))) file.report(path, PORT_ADVICE);
  }
  file.throwIfInvalid();
  if (site.devices.some(({ isSunSpec }) => isSunSpec)) {
    const { impossibleRules } = await import('./sunspec/rules.ts');
    for (const { group, message } of impossibleRules(site)) file.report(pathOfNamed(file, 'rules', group), message);
  }
  const writes = running ? writeChanges(running, site) : [];
  for (const change of mayChangeWrites ? [] : writes)
    file.report(pathOfChange(file, change), `${change.message}. That needs remote.commands: true in the gateway's own file`);
  file.throwIfInvalid();
  return { site, writes: writes.map(({ message }) => message) };
}
