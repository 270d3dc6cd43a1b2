import { authorOf, STATE_WORDS } from '../../shared/site/version-words.ts';
import { printable } from '../../shared/text/printable.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Overview } from '../remote/config/overview.ts';
import type { Review } from '../remote/config/review.ts';
import type { Version } from '../remote/config/versions.ts';

export function describeVersion({ version, state, reason }: Version): string {
  return printable(`Version ${version} is ${STATE_WORDS[state]}${reason ? `: ${reason}` : '.'}`);
}

export function listedVersions(versions: Version[]): string {
  if (versions.length === 0) return 'No versions yet.';
  return formatTable([
    ['VERSION', 'TIME', 'BY', 'STATE', 'NOTE', 'REASON'],
    ...versions.map((one) => [
      one.version,
      one.created_at.toISOString(),
      authorOf(one),
      STATE_WORDS[one.state],
      one.note,
      one.reason,
    ]),
  ]);
}

/** What someone who looks at a gateway's configuration should know beside its text. */
export function overviewNotes(id: string, { current, running_version, failed, edit_version, obstacle }: Overview): string[] {
  const settle = `holdfast-cloud config diff ${id} ${edit_version}, then holdfast-cloud config use ${id} cloud|file`;
  const runs =
    running_version === null ? 'The gateway runs none of these versions.' : `The gateway runs version ${running_version}.`;
  return [
    current && describeVersion(current),
    running_version !== current?.version && runs,
    failed && describeVersion(failed),
    edit_version && `Conflict: the gateway's file was edited, and the edit is not in force. To settle it: ${settle}`,
    obstacle && printable(`It cannot be configured from here: ${obstacle}.`),
  ].filter((note) => typeof note === 'string');
}

export function describeReview({
  diff,
  changed,
  writes,
  budget_notes,
  conflict,
  obstacle,
}: Omit<Review, 'key' | 'document'>): string {
  const lines = [
    diff.trimEnd(),
    ...writes.map((write) => `It ${write}.`),
    ...budget_notes,
    conflict && changed && `Conflict: ${conflict}. --force would overwrite it.`,
    obstacle && `It cannot be set: ${obstacle}.`,
    changed ? 'It is valid. Nothing was set.' : 'It is valid, and the gateway has it already.',
  ];
  return printable(lines.filter(Boolean).join('\n'));
}
