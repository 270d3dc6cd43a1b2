import { type GroupReport, MAX_REPORT_BYTES, type RuleReport } from '../../shared/rules/report.ts';
import type { RunningRule } from '../../shared/rules/state.ts';
import type { LiveGroup } from './watch.ts';

function numberOf({ rule, state }: RunningRule): number | null {
  return rule.type === 'duration' ? Math.floor(Math.min(state.counterMs, rule.duration) / 1000) : state.previous;
}

function reportOf({ identity: { device, name, origin, hash }, run }: LiveGroup, systemOffsetMs: number): GroupReport {
  const rules = run.rules.toSorted((a, b) => a.position - b.position);
  const results = rules.map(({ state }) => (state.result === null ? '?' : state.result ? 't' : 'f')).join('');
  const numbers = rules.map(numberOf);
  return [
    device,
    name,
    origin,
    hash,
    (run.evaluatedMs ?? 0) + systemOffsetMs,
    results,
    numbers.slice(0, numbers.findLastIndex((n) => n !== null) + 1),
  ];
}

/** The function it returns gives the groups that changed since it last gave them, the longest unreported first. */
export function createReporter(): (groups: Map<string, LiveGroup>, full: boolean, systemOffsetMs: number) => RuleReport {
  // In the order they were last reported.
  const reported = new Map<string, string>();
  return (groups, full, systemOffsetMs) => {
    for (const key of reported.keys()) {
      if (!groups.has(key)) reported.delete(key);
      else if (full) reported.set(key, '');
    }
    const report: RuleReport = [];
    let bytes = 2;
    for (const key of [...[...groups.keys()].filter((key) => !reported.has(key)), ...reported.keys()]) {
      const group = groups.get(key) as LiveGroup;
      if (group.run.evaluatedMs === null) continue;
      const entry = reportOf(group, systemOffsetMs);
      const signature = `${entry[3]} ${entry[5]} ${entry[6]}`;
      if (reported.get(key) === signature) continue;
      bytes += Buffer.byteLength(JSON.stringify(entry)) + 1;
      if (bytes > MAX_REPORT_BYTES) break;
      report.push(entry);
      reported.delete(key);
      reported.set(key, signature);
    }
    return report;
  };
}
