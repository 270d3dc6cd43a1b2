import type { VNode } from 'preact';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type * as status from '../../../remote/rollouts/status.ts';
import { describePace, describeProgress } from '../../../remote/rollouts/words.ts';
import { type Address, linkTo } from '../address.ts';
import type { Json } from '../answers.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount, formatTime } from '../format.ts';
import { OFTEN_MS, SOMETIMES_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';
import { Check } from '../parts/fields.tsx';
import { CursorPager, Pager, pageOf } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { TARGET_WORDS, Targets } from '../rollouts/targets.tsx';
import type { Worded } from '../words.ts';
import { TemplateList } from './site-templates.tsx';

type Rollout = Json<status.Rollout>;

const PAGE_SIZE = 50;
const STATES: Record<Rollout['state'], Worded> = {
  running: ['Running', 'info'],
  waiting: ['Waiting for gateways', 'plain'],
  halted: ['Halted', 'bad'],
  finished: ['Finished', 'plain'],
};

function Counts({ counts }: Pick<Rollout, 'counts'>): VNode {
  const states = (Object.keys(TARGET_WORDS) as status.TargetState[]).filter((state) => counts[state] > 0);
  return (
    <span class="badges">
      {states.map((state) => (
        <Badge key={state} of={[`${formatCount(counts[state])} ${state}`, TARGET_WORDS[state][1]]} />
      ))}
    </span>
  );
}

function RolloutList({ query: { gateway, cursor } }: Pick<Address, 'query'>): VNode {
  const live = useAnswer<{ rollouts: Rollout[]; next: number | null }>(withQuery('rollouts', { gateway, cursor }), SOMETIMES_MS);
  return (
    <Card title={gateway ? `Rollouts to ${gateway}` : 'Rollouts, newest first'}>
      <Loaded live={live}>
        {({ rollouts }) =>
          rollouts.length === 0 ? (
            <Empty title="No rollouts yet">One starts when a template or a release is sent to gateways.</Empty>
          ) : (
            <Table
              rows={rollouts}
              keyOf={({ id }) => String(id)}
              columns={[
                ['Rollout', ({ id, subject }) => <a href={linkTo('rollouts', String(id))}>{`${id}: ${subject}`}</a>],
                ['State', ({ state }) => <Badge of={STATES[state]} />, 'wide'],
                ['Gateways', ({ counts }) => <Counts counts={counts} />],
                ['Tags', ({ tags }) => tags.join(', ') || null],
                ['Started', ({ created_at, created_by }) => `${formatTime(created_at)}, by ${created_by}`],
              ]}
            />
          )
        }
      </Loaded>
      <CursorPager name="cursor" cursor={cursor} next={live.data?.next} />
    </Card>
  );
}

function Buttons({ id, state, counts }: Rollout): VNode {
  return (
    <div class="buttons">
      {(state === 'running' || state === 'waiting') && (
        <DialogButton
          needs="operator"
          label="Halt…"
          title={`Halt rollout ${id}?`}
          verb="Halt"
          onConfirm={() => ask(`rollouts/${id}/halt`, { method: 'POST' })}
        >
          <p>No more gateways take it, not even those that return. Those that have taken it keep it.</p>
        </DialogButton>
      )}
      {(state === 'halted' || counts.failed > 0) && (
        <DialogButton
          needs="admin"
          label="Resume…"
          title={`Resume rollout ${id}?`}
          verb="Resume"
          isRisky={counts.failed + counts.unheard > 0}
          onConfirm={({ retry }) => ask(`rollouts/${id}/resume`, { method: 'POST', body: { retry: retry === 'on' } })}
        >
          <p>It goes on in its stages. The failures so far no longer count.</p>
          {counts.failed > 0 && (
            <Check name="retry" label="Try the gateways that failed again" defaultChecked={state !== 'halted'} />
          )}
        </DialogButton>
      )}
    </div>
  );
}

function OneRollout({ id, query }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<Json<status.RolloutDetail>>(`rollouts/${encodeURIComponent(id)}`, OFTEN_MS);
  const page = pageOf(query.page);
  return (
    <>
      <Heading title={`Rollout ${id}${live.data ? `: ${live.data.subject}` : ''}`} trail={[['Rollouts', linkTo('rollouts')]]}>
        {live.data && <Buttons {...live.data} />}
      </Heading>
      <Loaded live={live}>
        {(rollout) => (
          <>
            <Notice tone={STATES[rollout.state][1]}>
              <span>
                <strong>{capitalised(describeProgress(rollout))}.</strong> Started by {rollout.created_by} on{' '}
                {formatTime(rollout.created_at)}. {describePace(rollout)}
              </span>
            </Notice>
            <Card title="Gateways, worst first" aside={<Counts counts={rollout.counts} />}>
              <Targets targets={rollout.targets.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)} />
              <Pager name="page" page={page} size={PAGE_SIZE} total={rollout.targets.length} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

export function RolloutsPage({ id, query }: Address): VNode {
  if (id) return <OneRollout id={id} query={query} />;
  return (
    <>
      <Heading title="Rollouts">
        <div class="buttons">
          <a href={linkTo('releases')}>Releases and versions</a>
        </div>
      </Heading>
      {!query.gateway && <TemplateList />}
      <RolloutList query={query} />
    </>
  );
}
