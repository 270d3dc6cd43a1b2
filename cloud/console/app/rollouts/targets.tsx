// The gateways of a rollout, or of its plan.
import type { VNode } from 'preact';
import type { Plan } from '../../../remote/rollouts/plan.ts';
import type { TargetState } from '../../../remote/rollouts/status.ts';
import { describeTarget } from '../../../remote/rollouts/words.ts';
import { linkTo } from '../address.ts';
import { Badge } from '../parts/basics.tsx';
import { Table } from '../parts/table.tsx';
import type { Worded } from '../words.ts';

type Target = Omit<Plan['targets'][number], 'state'> & { state: TargetState; name?: string | null };

export const TARGET_WORDS: Record<TargetState, Worded> = {
  failed: ['Failed', 'bad'],
  unheard: ['Unheard', 'bad'],
  trying: ['Trying', 'info'],
  offered: ['Offered', 'info'],
  waiting: ['Waiting', 'plain'],
  skipped: ['Skipped', 'warn'],
  succeeded: ['Succeeded', 'good'],
  unchanged: ['Unchanged', 'plain'],
};

export function Targets({ targets }: { targets: Target[] }): VNode {
  return (
    <Table
      rows={targets}
      keyOf={({ gateway }) => gateway}
      columns={[
        [
          'Gateway',
          ({ gateway, name }) => (
            <>
              <a href={linkTo('gateways', gateway)}>{gateway}</a>
              {name && <small>{name}</small>}
            </>
          ),
        ],
        [
          'State',
          ({ state }) => (
            <span class="rollout-state">
              <Badge of={TARGET_WORDS[state]} />
            </span>
          ),
          'wide',
        ],
        ['Detail', (target) => describeTarget(target) || null],
      ]}
    />
  );
}
