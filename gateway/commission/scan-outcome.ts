// Ends a scan: merges what it found into the site's file, and says what was done.
import { readFileSync } from 'node:fs';
import type { BusOptions } from '../../shared/diagnosis/bus-options.ts';
import { isEmpty, withProposal } from '../../shared/diagnosis/proposal.ts';
import { codeOf } from '../../shared/errors.ts';
import type { GivenQuirks } from '../../shared/modbus/quirks.ts';
import { chooseBus } from './choose-bus.ts';
import { mergeIntoFile } from './scan-merge.ts';
import { type Proposal, propose } from './scan-proposal.ts';
import { commented, describeMerge, findings } from './scan-report.ts';
import type { ScanResult } from './scan-result.ts';

export interface ScanOutcome {
  /** The names of the devices that were added to the file. */
  added: string[];
  /** Appending this to the file never breaks it. */
  configuration: string;
}

export function entriesOf(proposal: Proposal): string[] {
  return withProposal('', { ...proposal, isNewBus: true })
    .trimEnd()
    .split('\n');
}

function mayHaveSections(path: string): boolean {
  try {
    return /^["']?(buses|devices)\b/m.test(readFileSync(path, 'utf8'));
  } catch (error) {
    return codeOf(error) !== 'ENOENT';
  }
}

export function concludeScan(
  result: ScanResult,
  options: BusOptions & { config: string; dryRun?: boolean },
  quirks: GivenQuirks = {},
): ScanOutcome {
  // The file may have been edited during the scan.
  const { bus, configured } = chooseBus(options);
  const path = options.config;
  const proposal = propose(result, bus, configured, quirks);
  const report = [...findings(result, bus), ...proposal.notes];
  if (isEmpty(proposal)) return { added: [], configuration: commented(report).join('\n') };
  const entries = entriesOf(proposal);
  const refusal = options.dryRun ? 'this is a dry run' : mergeIntoFile(path, proposal);
  if (refusal === null) {
    const lines = commented([...report, describeMerge(proposal, path), ...entries]);
    return { added: proposal.devices.map(({ name }) => name), configuration: lines.join('\n') };
  }
  const hasSections = mayHaveSections(path);
  const lines = commented([
    ...report,
    `Nothing was written to ${path}: ${refusal.replace(/\.$/, '')}.`,
    ...(hasSections ? ['Add these to its sections:', ...entries] : []),
  ]);
  return { added: [], configuration: [...lines, ...(hasSections ? [] : entries)].join('\n') };
}
