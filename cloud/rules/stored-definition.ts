import { type Group, type GroupSyntax, groupSyntax } from '../../shared/rules/definition.ts';
import { afterSilence } from '../alarms/silence.ts';

/** The columns in which a definition is kept. */
export function storedDefinition(group: Group): { definition: GroupSyntax; silence_after_ms: number | null } {
  const timeless = { ...group, valid_from: null, valid_to: null };
  const gapsMs = group.when.flatMap((rule) => (rule.type === 'stream_gap' ? [rule.duration] : [])).sort((a, b) => a - b);
  // `not` is true while readings arrive, which is the opposite of a silence.
  const silenceMs = group.match === 'not' ? undefined : gapsMs.find((ms) => afterSilence(timeless, ms, 0).result === true);
  return {
    definition: groupSyntax(group),
    silence_after_ms: silenceMs ?? null,
  };
}
