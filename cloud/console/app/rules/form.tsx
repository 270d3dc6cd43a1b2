import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Choices } from '../../../rules/choices.ts';
import { linkTo, useLeaveWarning } from '../address.ts';
import { ofDevice } from '../api.ts';
import { formatCount, formatField } from '../format.ts';
import { SELDOM_MS, useAnswer } from '../live.ts';
import { Card, Heading } from '../parts/basics.tsx';
import { Check, Field } from '../parts/fields.tsx';
import { ActionCards } from './actions.tsx';
import { bind } from './bind.ts';
import { ConditionsCard } from './conditions.tsx';
import { DevicePicker } from './device-picker.tsx';
import { type Draft, syntaxOf } from './draft.ts';
import { PreviewCard } from './preview.tsx';
import { SaveDialog } from './save-dialog.tsx';
import { assignedDevices, draftOf, partsChanged, type Reach, type RuleDetail, reachOf } from './saved.ts';
import { SelectorFields, useSelection } from './selector.tsx';

interface Props {
  start: { draft: Draft; reach: Reach };
  /** The rule being edited, as it is now. Absent for a new one, and null once it is gone. */
  saved?: RuleDetail | null;
}

function RuleCard({ draft, isNew, onChange }: { draft: Draft; isNew: boolean; onChange(draft: Draft): void }): VNode {
  const { text, check } = bind(draft, onChange);
  // Not controlled: a half-typed time has no value, and must not be wiped.
  const time = (key: 'valid_from' | 'valid_to', label: string): VNode => (
    <Field
      label={label}
      type="datetime-local"
      step={1}
      defaultValue={draft[key] ? formatField(Date.parse(draft[key])) : ''}
      onInput={({ currentTarget: { value } }) => onChange({ ...draft, [key]: value ? new Date(value).toJSON() : null })}
    />
  );
  return (
    <Card title="Rule" aside={<Check label="Enabled" {...check('enabled')} />}>
      <div class="stack inset">
        <Field
          label="Name"
          required
          maxLength={128}
          readOnly={!isNew}
          hint={!isNew && 'Its alarms go by this name. For another, copy the rule.'}
          {...text('name')}
        />
        <Field label="Description" maxLength={1000} {...text('description')} />
        <div class="fields times">
          {time('valid_from', 'Valid from')}
          {time('valid_to', 'Valid until')}
        </div>
        <div class="fields">
          <Field label="Priority" hint="Lower runs first, and wins a held output" {...text('priority')} />
          <Field
            label="Publish bit"
            placeholder="None"
            hint="No messages while this bit of the device is clear"
            {...text('publish_bit')}
          />
        </div>
      </div>
    </Card>
  );
}

function overtakenWords(opened: Props['saved'], current: RuleDetail | null): string {
  if (!current) return 'Someone has removed this rule since you opened it.';
  const parts = (opened && partsChanged(opened, current).join(', ')) || 'saved again';
  const devices = formatCount(assignedDevices(current).length, 'device');
  return `Someone has changed this rule since you opened it (${parts}). It is now ${current.summary}, on ${devices}.`;
}

export function RuleForm({ start, saved }: Props): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [draft, setDraft] = useState(start.draft);
  const [reach, setReach] = useState(start.reach);
  const selection = useSelection(reach);
  const devices = [...new Set([...reach.devices, ...(selection.data?.devices ?? [])])];
  // The API refuses the save unless the rule is still as it was here.
  const [base, setBase] = useState(saved);
  const revision = base?.revision ?? 0;
  const [opened, setOpened] = useState(0);
  const [isConfirming, setConfirming] = useState(false);
  const choices = useAnswer<Choices>(devices[0] ? ofDevice(devices[0], 'rule-choices') : null, SELDOM_MS).data;
  const current = saved && saved.state !== 'removed' ? saved : null;
  const isOvertaken = saved !== undefined && (current?.revision ?? 0) !== revision;
  const [before, kept] = [current ? assignedDevices(current) : [], new Set(devices)];
  const taken = before.filter((id) => !kept.has(id)).length;
  const untouched = base ? [draftOf(base), reachOf(base)] : [start.draft, start.reach];
  const isUnsaved = JSON.stringify([draft, reach]) !== JSON.stringify(untouched);
  const allowLeaving = useLeaveWarning(isUnsaved, 'This rule has changes that are not saved. Leave, and discard them?');

  function showSaved(id: number): void {
    allowLeaving();
    location.assign(linkTo('rules', String(id)));
  }

  function openTheirs(theirs: RuleDetail): void {
    setDraft(draftOf(theirs));
    setReach(reachOf(theirs));
    setBase(theirs);
    setOpened(opened + 1);
  }

  return (
    <>
      <Heading title={saved === undefined ? 'New rule' : `Edit ${draft.name}`} trail={[['Rules', linkTo('rules')]]} />
      <form
        key={opened}
        ref={form}
        class="rule-form"
        onSubmit={(event) => {
          event.preventDefault();
          setConfirming(true);
        }}
      >
        <div class="pair">
          <RuleCard draft={draft} isNew={saved === undefined} onChange={setDraft} />
          <DevicePicker chosen={reach.devices} onChange={(edit) => setReach((old) => ({ ...old, devices: edit(old.devices) }))}>
            <SelectorFields
              selector={reach}
              selection={selection}
              onChange={(part) => setReach((old) => ({ ...old, ...part }))}
            />
          </DevicePicker>
        </div>
        <ConditionsCard draft={draft} variables={choices?.variables ?? []} onChange={setDraft} />
        <ActionCards part={draft} commands={choices?.commands ?? []} onChange={setDraft} />
        <PreviewCard syntax={syntaxOf(draft)} devices={devices} isComplete={() => form.current?.reportValidity() ?? false} />
        <footer class="save-bar">
          {isOvertaken && (
            <div class="notice warn" role="alert">
              <span>{overtakenWords(base, current)}</span>
              <span class="buttons">
                {current && (
                  <button type="button" onClick={() => openTheirs(current)}>
                    Start from theirs
                  </button>
                )}
                <button type="button" onClick={() => setBase(current)}>
                  {current ? 'Replace theirs with mine' : 'Create it again'}
                </button>
              </span>
            </div>
          )}
          <a href={linkTo('rules', current ? String(current.id) : '')}>Discard</a>
          <button type="submit" class="primary" disabled={isOvertaken}>
            Save…
          </button>
        </footer>
      </form>
      {isConfirming && (
        <SaveDialog {...{ draft, reach, devices, taken, revision }} onSaved={showSaved} onClose={() => setConfirming(false)} />
      )}
    </>
  );
}
