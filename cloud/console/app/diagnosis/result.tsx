// One request: how far it has got, what it printed, and what can be done with that.
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { bundleName } from '../../../../shared/diagnosis/bundle.ts';
import type { Additions } from '../../../../shared/diagnosis/proposal.ts';
import { commandLine, isOpen, type State } from '../../../../shared/diagnosis/states.ts';
import { describeProgress } from '../../../../shared/diagnosis/terminal.ts';
import { messageOf } from '../../../../shared/errors.ts';
import type { Choices } from '../../../remote/diagnosis/choices.ts';
import type { Diagnosis, DiagnosisWithOutput } from '../../../remote/diagnosis/requests.ts';
import type { Json } from '../answers.ts';
import { ask, ofGateway, request } from '../api.ts';
import { saveFile } from '../device/download.ts';
import { formatTime, SECOND_MS } from '../format.ts';
import { refresh, SELDOM_MS, useLoaded } from '../live.ts';
import { Badge, Card, Loaded, Notice } from '../parts/basics.tsx';
import type { Worded } from '../words.ts';
import { Findings } from './findings.tsx';

type Shown = Json<DiagnosisWithOutput>;

const STATES: Record<State, Worded> = {
  waiting: ['Waiting for the gateway', 'info'],
  running: ['Running', 'info'],
  restarting: ['Restarting', 'info'],
  done: ['Done', 'good'],
  failed: ['Found a problem', 'bad'],
  cancelled: ['Cancelled', 'plain'],
  expired: ['Expired, not run', 'plain'],
  interrupted: ['Interrupted', 'warn'],
};

export function StateBadge({ state, operation, exit_status }: Json<Diagnosis>): VNode {
  const isVerdict = (operation === 'doctor' || operation === 'bundle') && exit_status === 1;
  return <Badge of={state === 'failed' && !isVerdict ? ['Failed', 'bad'] : STATES[state]} />;
}

function Body({ gateway, path, shown, choices }: { gateway: string; path: string; shown: Shown; choices?: Choices }): VNode {
  const [problem, setProblem] = useState('');
  const { state, detail, progress, output, additions, cancelled_by } = shown;
  const attempt = (work: () => Promise<unknown>) => async (): Promise<void> => {
    setProblem('');
    await work().catch((error) => setProblem(messageOf(error)));
    refresh();
  };
  const download = async (): Promise<void> =>
    saveFile(bundleName(gateway, new Date(shown.requested_at)), await (await request(`${path}/bundle`)).blob());
  return (
    <div class="diagnosis">
      <div class="buttons" role="status">
        <code>{commandLine(shown)}</code>
        <StateBadge {...shown} />
        <span class="faint">
          {formatTime(shown.requested_at)} · {shown.requested_by}
          {cancelled_by && ` · cancelled by ${cancelled_by}`}
        </span>
        {(state === 'waiting' || state === 'running') && !cancelled_by && (
          <button type="button" onClick={attempt(() => ask(`${path}/cancel`, { method: 'POST' }))}>
            Cancel
          </button>
        )}
        {shown.has_bundle && (
          <button type="button" onClick={attempt(download)}>
            Download the bundle
          </button>
        )}
      </div>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {(detail || state === 'waiting') && (
        <p>
          {detail} {state === 'waiting' && `It waits until ${formatTime(shown.expires_at)}.`}
        </p>
      )}
      {progress && (
        <label>
          <progress max={progress.total} value={progress.done} />
          <small>{describeProgress(progress)}</small>
        </label>
      )}
      {additions && choices && <Findings gateway={gateway} path={path} additions={additions as Additions} choices={choices} />}
      {output.length > 0 && (
        <pre>
          {output.map(({ stream, text }, index) => (
            <span key={index} class={stream === 'stderr' ? 'faint' : undefined}>
              {text}
            </span>
          ))}
        </pre>
      )}
    </div>
  );
}

export function Result({ gateway, id, choices }: { gateway: string; id: string; choices?: Choices }): VNode {
  const path = ofGateway(gateway, `diagnoses/${encodeURIComponent(id)}`);
  const known = useRef<Shown>(undefined);

  /** Asks only for the output that is new. */
  async function load(): Promise<Shown> {
    const before = known.current;
    const fresh = await ask<Shown>(`${path}?after=${before?.parts ?? 0}`);
    known.current = { ...fresh, output: [...(before?.output ?? []), ...fresh.output] };
    if (before && before.state !== fresh.state) setTimeout(refresh);
    return known.current;
  }

  const live = useLoaded(path, load, known.current && !isOpen(known.current) ? SELDOM_MS : SECOND_MS);
  return (
    <Card title={`Request ${id}`}>
      <Loaded live={live}>{(shown) => <Body gateway={gateway} path={path} shown={shown} choices={choices} />}</Loaded>
    </Card>
  );
}
