import { type Group, type GroupSyntax, groupSyntax } from '../../shared/rules/definition.ts';
import { evaluateGroup } from '../../shared/rules/evaluate.ts';
import { type RunningGroup, startGroup } from '../../shared/rules/state.ts';

/** The group as the cloud can judge it after this much silence: its stream_gap rules have a result, the others are unknown. */
export function afterSilence(definition: Group, silentMs: number, wallMs: number): RunningGroup {
  const group = startGroup(definition, () => -1, 0);
  evaluateGroup(group, { monoMs: silentMs, wallMs, window: null });
  return group;
}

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
