import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Change } from '../../../rules/fleet-rules.ts';
import { describeSelector } from '../../../rules/selector-words.ts';
import { unfitWarnings } from '../../../rules/unfit-words.ts';
import { ask } from '../api.ts';
import { formatCount } from '../format.ts';
import { Notice } from '../parts/basics.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Check } from '../parts/fields.tsx';
import { type Draft, inFormWords, syntaxOf } from './draft.ts';
import type { Reach } from './saved.ts';

interface Props {
  draft: Draft;
  reach: Reach;
  /** Those that it names, and those that it selects now. */
  devices: string[];
  /** How many devices lose the rule. */
  taken: number;
  revision: number;
  onSaved(id: number): void;
  onClose(): void;
}

/** Says what saving will do, after a dry run has found the devices that the rule does not fit. */
export function SaveDialog({ draft, reach, devices, taken, revision, onSaved, onClose }: Props): VNode {
  const [unfit, setUnfit] = useState<Change['unfit']>();
  const [force, setForce] = useState(false);
  const send = (options: object): Promise<Change & { id: number }> =>
    ask('rules', { method: 'POST', body: { ...syntaxOf(draft), ...reach, revision, ...options } });
  useEffect(() => {
    // Whatever fails a dry run fails the save too, which shows it.
    send({ dry_run: true, force: true }).then(
      (change) => setUnfit(change.unfit),
      () => setUnfit([]),
    );
  }, []);
  const commands = [draft.on_trigger.command, draft.notify_on_reset && draft.on_reset.command].filter(Boolean);
  const isUnfit = unfit !== undefined && unfit.length > 0;
  const stops = unfit?.some(({ stops }) => stops);
  return (
    <Dialog
      title={`Save ${draft.name}?`}
      verb="Save the rule"
      isRisky={commands.length > 0 || isUnfit}
      isReady={unfit !== undefined && (force || !isUnfit)}
      onConfirm={() => send({ force: force && stops }).then(({ id }) => onSaved(id), inFormWords)}
      onClose={onClose}
    >
      <p>
        {devices.length > 0 ? `It is for ${formatCount(devices.length, 'device')}.` : 'It has no devices, so it runs nowhere.'}
        {describeSelector(reach) && ` It follows ${describeSelector(reach)}, later ones too.`}
        {taken > 0 && ` It is taken from ${formatCount(taken, 'device')}.`} A gateway that is offline carries on as before until
        it is back.
      </p>
      {!unfit && <p class="faint">Checking that it fits its devices…</p>}
      {unfit && commands.length > 0 && draft.enabled && devices.length > unfit.length && (
        <Notice tone="warn">
          {isUnfit ? 'Where it fits, it' : 'It'} runs {commands.join(' and ')} by itself, even straight away if its conditions
          already hold.
        </Notice>
      )}
      {isUnfit && (
        <>
          <Notice tone={stops ? 'bad' : 'warn'}>{unfitWarnings(draft.name, unfit).join(' ')}</Notice>
          <Check
            label={stops ? 'Save it all the same, and stop the running version' : 'Save it all the same'}
            checked={force}
            onInput={({ currentTarget }) => setForce(currentTarget.checked)}
          />
        </>
      )}
    </Dialog>
  );
}
