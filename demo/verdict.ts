import { formatTable } from '../shared/text/table.ts';

/** Compares two lists of `epoch seq digest`. A record whose content differs is both missing and unexpected. */
export function verdictOn(accepted: string[], stored: string[]): { ok: boolean; text: string } {
  const [atGateway, inCloud] = [new Set(accepted), new Set(stored)];
  const faults: [string, number][] = [
    ['Missing from the cloud', accepted.filter((record) => !inCloud.has(record)).length],
    ['Stored twice', stored.length - inCloud.size],
    ['Stored, but not as accepted', [...inCloud].filter((record) => !atGateway.has(record)).length],
  ];
  const ok = accepted.length > 0 && faults.every(([, count]) => count === 0);
  const table = formatTable([['Accepted by the gateway', accepted.length], ['Stored in the cloud', stored.length], ...faults]);
  const summary = ok
    ? 'Every accepted record is stored exactly once: identities and digests match.'
    : 'MISMATCH: the cloud does not hold exactly what the gateway accepted.';
  return { ok, text: `${table}\n\n${summary}` };
}
