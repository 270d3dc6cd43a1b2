// Starting a rollout of any kind: choose the gateways, see the dry run, then start.
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Plan } from '../../../remote/rollouts/plan.ts';
import { DEFAULT_STAGES, describePace } from '../../../remote/rollouts/words.ts';
import { linkTo } from '../address.ts';
import { ask } from '../api.ts';
import { SELDOM_MS, useLoaded } from '../live.ts';
import { useTags } from '../pages/gateway-labels.tsx';
import { Loaded } from '../parts/basics.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Check, Field, Select } from '../parts/fields.tsx';
import { listIn } from '../parts/lists.ts';
import { Targets } from './targets.tsx';

interface Started {
  plan: Plan;
  /** Why it would not start. */
  refusal?: string | null;
  /** Null after a dry run. */
  rollout: { id: number } | null;
}

interface Props<Answer> {
  title: string;
  /** The route, which takes a `rolloutRequestSchema`. */
  path: string;
  /** More of its body. */
  body?: object;
  /** Chosen at first. */
  tags?: string[];
  /** Its body's yes-or-no options: each key, with its label. */
  flags?: Record<string, string>;
  /** What the kind adds to a dry run. */
  showPlan?(answer: Answer): ComponentChildren;
  /** Before the rollout's page opens. */
  onStarted?(): void;
  onClose(): void;
}

/** It starts only what its last dry run showed. */
export function StartDialog<Answer extends Started>(props: Props<Answer>): VNode {
  const { title, path, body, tags: usual = [], flags = {}, showPlan, onStarted, onClose } = props;
  const tags = useTags().map(({ tag, gateways }): [string, string] => [tag, `${tag} (${gateways})`]);
  if (usual.length > 0 && !tags.some(([tag]) => tag === usual.join())) tags.unshift([usual.join(), usual.join(', ')]);
  const [typed, setTyped] = useState({ tag: usual.join(), gateways: '', stages: DEFAULT_STAGES, failures: '0' });
  const [chosenFlags, setFlags] = useState<Record<string, boolean>>({});
  const [shown, setShown] = useState<string>();
  const request = {
    ...{ ...body, ...chosenFlags, tags: listIn(typed.tag), gateways: listIn(typed.gateways) },
    ...{ stages: typed.stages, max_failures: Number(typed.failures) },
  };
  const key = JSON.stringify(request);
  const send = (dry_run: boolean): Promise<Answer> => ask(path, { method: 'POST', body: { ...request, dry_run } });
  const dryRun = useLoaded(shown === key ? key : null, () => send(true), 20 * SELDOM_MS);
  const bound = (name: keyof typeof typed): object => ({
    value: typed[name],
    onInput: ({ currentTarget }: { currentTarget: HTMLInputElement }) => setTyped({ ...typed, [name]: currentTarget.value }),
  });
  return (
    <Dialog
      {...{ title, onClose }}
      verb="Start the rollout"
      isWide
      isReady={dryRun.data !== undefined && dryRun.data.plan.stages.length > 0 && !dryRun.data.refusal}
      onConfirm={async () => {
        const { rollout } = await send(false);
        onStarted?.();
        location.assign(linkTo('rollouts', String(rollout?.id ?? '')));
      }}
    >
      <div class="fields">
        <Select label="Tag" options={[['', 'None'], ...tags]} {...bound('tag')} />
        <Field label="Gateways by id" placeholder="pump-07, pump-08" {...bound('gateways')} />
        <Field label="Stages" hint="How many have it by the end of each, before the rest" required {...bound('stages')} />
        <Field label="Failures allowed" hint="One more halts it" inputMode="numeric" required {...bound('failures')} />
      </div>
      {Object.entries(flags).map(([name, label]) => (
        <Check
          key={name}
          label={label}
          onInput={({ currentTarget }) => setFlags({ ...chosenFlags, [name]: currentTarget.checked })}
        />
      ))}
      {shown === key ? (
        <Loaded live={dryRun}>
          {(answer) => (
            <div class="stack">
              {showPlan?.(answer)}
              <Targets targets={answer.plan.targets} />
              <p>{answer.refusal ?? describePace(answer.plan)}</p>
            </div>
          )}
        </Loaded>
      ) : (
        <p class="buttons">
          <button type="button" onClick={() => setShown(key)}>
            Dry run
          </button>
        </p>
      )}
    </Dialog>
  );
}
