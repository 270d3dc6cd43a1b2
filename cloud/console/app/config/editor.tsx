// Editing a gateway's configuration. The cloud checks it while it is typed, with the gateway's own code.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SiteDocument } from '../../../../shared/site/document.ts';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type { Overview } from '../../../remote/config/overview.ts';
import type { reviewSchema } from '../../../remote/config/review.ts';
import type { SetResult } from '../../../remote/config/set.ts';
import { useLeaveWarning } from '../address.ts';
import type { Answer, Json } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { SOMETIMES_MS, useLoaded } from '../live.ts';
import { Card, Failure, Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Diff } from '../parts/diff.tsx';
import { Check, Field } from '../parts/fields.tsx';
import { CodeArea, selectLine } from './code-area.tsx';

type Review = Answer<typeof reviewSchema>;
interface Draft extends SiteDocument {
  based_on?: number;
}

const MAIN = 'configuration';
const PAUSE_IN_TYPING_MS = 400;
const MAX_PROBLEMS_SHOWN = 50;

function usePaused<Value>(value: Value): Value {
  const [paused, setPaused] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setPaused(value), PAUSE_IN_TYPING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return paused;
}

interface SaveProps {
  gateway: string;
  draft: Draft;
  review: Review;
  onSaved(): void;
  onClose(): void;
}

function SaveDialog({ gateway, draft, review: { diff, writes, budget_notes, conflict }, onSaved, onClose }: SaveProps): VNode {
  return (
    <Dialog
      title={`Set this configuration on ${gateway}?`}
      verb="Set"
      isWide
      isRisky={writes.length > 0 || conflict !== null}
      onClose={onClose}
      onConfirm={async ({ note, force }) => {
        const body = { ...draft, note: note || undefined, force: force !== undefined };
        await ask<SetResult>(ofGateway(gateway, 'config'), { method: 'PUT', body });
        onSaved();
      }}
    >
      <Diff text={diff} />
      {writes.length > 0 && <Notice tone="warn">It changes what the gateway may write: it {writes.join('; it ')}.</Notice>}
      {budget_notes
        .flatMap((note) => note.split('\n'))
        .map((line) => (
          <p key={line}>{line}</p>
        ))}
      {conflict && <Notice tone="warn">{capitalised(conflict)}.</Notice>}
      {conflict && <Check name="force" label="Overwrite that change" required />}
      <Field name="note" label="Note" hint="Why, for the history." maxLength={200} />
      <p>
        The gateway tries it, and goes back by itself if devices that answered stop. One that is offline gets it when it returns.
      </p>
    </Dialog>
  );
}

export function Editor({ gateway, overview: { current, obstacle } }: { gateway: string; overview: Json<Overview> }): VNode {
  // Until the first keystroke it shows whichever version is current. From then on the draft keeps the one that it began with.
  const [draft, setDraft] = useState<Draft | null>(null);
  const [isSaving, setSaving] = useState(false);
  const areas = useRef(new Map<string, HTMLTextAreaElement | null>());
  const mayEdit = useHasRole('admin') && !obstacle;
  const shown = draft ?? { text: current?.text ?? '', profiles: current?.profiles ?? {}, based_on: current?.version };
  const checked = usePaused(draft);
  const check = (): Promise<Review> => ask(ofGateway(gateway, 'config/check'), { method: 'POST', body: checked ?? {} });
  const live = useLoaded(checked && JSON.stringify(checked), check, SOMETIMES_MS);
  const review = draft && checked === draft ? live.data : undefined;
  const problems = review?.problems ?? [];
  useLeaveWarning(draft !== null, 'This configuration has changes that are not set. Leave, and discard them?');

  const areaOf = (name: string, text: string, withText: (text: string) => Partial<Draft>): VNode => (
    <CodeArea
      {...{ text, isReadOnly: !mayEdit }}
      label={name === MAIN ? 'Configuration' : `Profile ${name}`}
      faulty={problems.flatMap(({ file, line }) => (file === name ? line : []))}
      area={(element) => void areas.current.set(name, element)}
      onChange={(typed) => setDraft({ ...shown, ...withText(typed) })}
    />
  );
  async function addProfile({ files }: HTMLInputElement): Promise<void> {
    const file = files?.[0];
    if (file) setDraft({ ...shown, profiles: { ...shown.profiles, [file.name]: await file.text() } });
  }
  const buttons = draft && (
    <div class="buttons">
      <span role="status" class="faint">
        {!review ? 'Checking…' : problems.length > 0 ? 'Not valid' : review.changed ? 'Valid' : 'No change'}
      </span>
      <button type="button" onClick={() => confirm('Discard your changes?') && setDraft(null)}>
        Discard
      </button>
      <button type="button" class="primary" disabled={!review?.changed || problems.length > 0} onClick={() => setSaving(true)}>
        Review and set…
      </button>
    </div>
  );
  return (
    <Card
      title={shown.based_on ? `${draft ? 'Editing version' : 'Version'} ${shown.based_on}` : 'No version yet'}
      aside={buttons}
    >
      <div class="padded stack">
        <Failure live={live} />
        {areaOf(MAIN, shown.text, (text) => ({ text }))}
        {problems.length > 0 && (
          <ul class="config-problems" aria-label="Problems">
            {problems.slice(0, MAX_PROBLEMS_SHOWN).map(({ file, line, message }) => (
              <li key={`${file}:${line}:${message}`}>
                <button
                  type="button"
                  onClick={() => areas.current.get(file) && selectLine(areas.current.get(file) as HTMLTextAreaElement, line)}
                >
                  {file === MAIN ? 'Line' : `${file}, line`} {line}
                </button>
                <span>{message}</span>
              </li>
            ))}
            {problems.length > MAX_PROBLEMS_SHOWN && <li>And {problems.length - MAX_PROBLEMS_SHOWN} more.</li>}
          </ul>
        )}
        {Object.entries(shown.profiles).map(([name, text]) => (
          <details key={name} open={problems.some(({ file }) => file === name) || undefined}>
            <summary>Custom profile {name}</summary>
            {areaOf(name, text, (typed) => ({ profiles: { ...shown.profiles, [name]: typed } }))}
          </details>
        ))}
        {mayEdit && (
          <Field
            label="Add a custom profile"
            hint='A device names it by its file name, as in "profile: tank.yaml". One that no device names is left out.'
            type="file"
            accept=".yaml,.yml"
            onInput={({ currentTarget }) => addProfile(currentTarget)}
          />
        )}
      </div>
      {isSaving && draft && review && (
        <SaveDialog {...{ gateway, draft, review }} onSaved={() => setDraft(null)} onClose={() => setSaving(false)} />
      )}
    </Card>
  );
}
