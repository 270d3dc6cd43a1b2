// Rollouts and their plans, as text for people.
import { formatTable } from '../../shared/text/table.ts';
import type { Plan } from '../remote/rollouts/plan.ts';
import type { Rollout, RolloutDetail } from '../remote/rollouts/status.ts';
import { describeCounts, describePace, describeProgress, describeTarget } from '../remote/rollouts/words.ts';

function targetTable(targets: (Plan | RolloutDetail)['targets']): string {
  return formatTable([
    ['GATEWAY', 'STATE', 'DETAIL'],
    ...targets.map((target) => [target.gateway, target.state, describeTarget(target)]),
  ]);
}

export function describePlan(plan: Plan): string {
  return `${targetTable(plan.targets)}\n\n${describePace(plan)}`;
}

export function describeRollout(rollout: RolloutDetail): string {
  const { id, subject, state, targets } = rollout;
  const summary = formatTable([[`Rollout ${id}, ${subject}: ${describeProgress(rollout)}. ${describeCounts(rollout)}.`]]);
  const hint = state === 'halted' ? `\nTo go on: holdfast-cloud rollout resume ${id} [--retry]` : '';
  return `${targetTable(targets)}\n\n${summary}${hint}`;
}

export function listedRollouts(rollouts: Rollout[]): string {
  return formatTable([
    ['ID', 'STARTED', 'BY', 'WHAT', 'STATE', 'GATEWAYS'],
    ...rollouts.map((rollout) => [
      ...[rollout.id, rollout.created_at.toISOString(), rollout.created_by, rollout.subject, rollout.state],
      describeCounts(rollout),
    ]),
  ]);
}
