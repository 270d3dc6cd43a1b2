// Finds a unit's SunSpec marker, and walks the chain of models behind it.

import { Exception, failure, type Reply, unitAnswered } from '../../shared/modbus/request.ts';
import { Quality } from '../../shared/records/quality.ts';
import { HEADER_REGISTERS, type Header } from '../../shared/site/sunspec/model-points.ts';

/** Reads holding registers. */
export type Ask = (address: number, count: number) => Promise<Reply>;

export const BASES = [40_000, 50_000, 0];
export const MARKER = 'SunS';
export const END_MODEL = 0xffff;
export const NO_MARKER = failure(Quality.not_available, 'there is no SunSpec marker at address 40000, 50000 or 0', true);
const MAX_MODELS = 200;

export function isRefusal({ exception }: Reply): boolean {
  return exception === Exception.illegalAddress || exception === Exception.illegalValue;
}

function isBadReply({ quality }: Reply): boolean {
  return quality === Quality.bad_reply;
}

/** Where the marker is, or else what went wrong. */
export async function findMarker(ask: Ask, bases: number[]): Promise<number | Reply> {
  const faults = new Map<number, Reply>();
  for (const base of bases) {
    const reply = await ask(base, 2);
    if (reply.quality === Quality.good && reply.data.toString('latin1') === MARKER) return base;
    if (reply.quality === Quality.disconnected) return reply;
    if (reply.quality !== Quality.good && !isRefusal(reply)) faults.set(base, reply);
  }
  // A reply that could not be trusted may have held the marker.
  const fault = [...faults.values()].find(isBadReply) ?? [...faults.values()][0];
  if (!fault) return NO_MARKER;
  if (faults.size === bases.length || unitAnswered(fault)) return fault;
  // The unit is there. It ignores these addresses, or a reply was lost.
  const found = await findMarker(ask, [...faults.keys()]);
  return typeof found === 'number' || isBadReply(found) ? found : NO_MARKER;
}

/** The models in their order, or else what went wrong. Some units have no end marker, and refuse, ignore or zero what lies beyond. */
export async function walkChain(ask: Ask, base: number): Promise<Header[] | Reply> {
  const headers: Header[] = [];
  for (let address = base + 2; address + HEADER_REGISTERS <= 0x10000 && headers.length < MAX_MODELS; ) {
    let reply = await ask(address, HEADER_REGISTERS);
    if (reply.quality !== Quality.good && !isRefusal(reply)) {
      // The reply may just have been lost. If it fails again while the marker still answers, the chain ends here.
      const marker = await findMarker(ask, [base]);
      if (typeof marker !== 'number') return marker;
      reply = await ask(address, HEADER_REGISTERS);
    }
    if (reply.diagnosis?.setting) return reply;
    if (reply.quality !== Quality.good) break;
    const header = { id: reply.data.readUInt16BE(0), address, length: reply.data.readUInt16BE(2) };
    address += HEADER_REGISTERS + header.length;
    if (header.id === END_MODEL || header.id === 0 || address > 0x10000) break;
    headers.push(header);
  }
  return headers;
}
