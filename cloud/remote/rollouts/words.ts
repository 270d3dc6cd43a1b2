// What the CLI and the console say of a rollout.
import type { Plan } from './plan.ts';
import type { Rollout, RolloutDetail } from './status.ts';

type Progress = Pick<Rollout, 'state' | 'stage' | 'stages' | 'halt_reason'>;

export const DEFAULT_STAGES = '1,10%';

export function describePace({ stages, max_failures }: Pick<Plan, 'stages' | 'max_failures'>): string {
  if (stages.length === 0) return 'No gateway would change.';
  const sizes = stages.map((end, index) => end - (stages[index - 1] ?? 0)).join(', then ');
  const halts = max_failures === 0 ? 'at the first failure' : `when more than ${max_failures} have failed`;
  return `Gateways in each stage: ${sizes}. It halts ${halts}.`;
}

export function describeProgress({ state, stage, stages, halt_reason }: Progress): string {
  const where = `stage ${stage} of ${stages.length}`;
  if (state === 'halted') return `halted in ${where}, since ${halt_reason}`;
  if (state === 'waiting') return 'waiting for gateways that are not online';
  return state === 'running' ? `in ${where}` : 'finished';
}

export function describeCounts({ counts }: Pick<Rollout, 'counts'>): string {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${count} ${state}`)
    .join(', ');
}

export function describeTarget(target: Pick<RolloutDetail['targets'][number], 'state' | 'detail' | 'is_online'>): string {
  const isAway = !target.is_online && ['waiting', 'offered', 'trying'].includes(target.state);
  return [isAway && 'not online', target.detail].filter(Boolean).join('; ');
}
