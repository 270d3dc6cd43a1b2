// Editing a site template and its values. Nothing is saved until its rollout starts.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { firstFew } from '../../../../shared/text/phrases.ts';
import type { TemplateDetail } from '../../../remote/templates/detail.ts';
import type { Applied } from '../../../remote/templates/request.ts';
import { problemLines, sharedDiffs } from '../../../remote/templates/words.ts';
import { useLeaveWarning } from '../address.ts';
import type { Json } from '../answers.ts';
import { CodeArea } from '../config/code-area.tsx';
import { formatCount } from '../format.ts';
import { Card, Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { Opener } from '../parts/dialog.tsx';
import { Diff } from '../parts/diff.tsx';
import { Field } from '../parts/fields.tsx';
import { StartDialog } from '../rollouts/start.tsx';

const EXAMPLE = `buses:
  rs485: { rtu: /dev/ttyUSB0, baud: {{baud | 9600}} }
devices:
  - { name: main, bus: rs485, unit: {{unit}}, profile: eastron-sdm630, every: 5s }
`;
const FLAGS = {
  force: 'Overwrite what was changed at a site apart from the template',
  skip_invalid: 'Leave out the sites at which it is not valid',
};

function DryRun({ sites, warnings }: Json<Applied>): VNode {
  const problems = problemLines(sites);
  return (
    <>
      {warnings.length > 0 && <Notice tone="warn">{warnings.join(' ')}</Notice>}
      {problems.length > 0 && <p class="notice bad lines">{problems.join('\n')}</p>}
      {sharedDiffs(sites).map(({ gateways, text }, index) => (
        <details key={gateways[0]} open={index === 0}>
          <summary>
            The change at {formatCount(gateways.length, 'site')}: {firstFew(gateways, 5)}
          </summary>
          <Diff text={text} />
        </details>
      ))}
    </>
  );
}

interface SourceProps {
  label: string;
  hint: string;
  accept: string;
  value: string;
  onChange(text: string): void;
}

/** Text that is typed, pasted or read from a file. */
function Source({ label, hint, accept, value, onChange }: SourceProps): VNode {
  const mayEdit = useHasRole('admin');
  return (
    <div class="stack">
      <div class="field">
        <span>{label}</span>
        <CodeArea label={label} text={value} faulty={[]} isReadOnly={!mayEdit} onChange={onChange} />
        <small>{hint}</small>
      </div>
      {mayEdit && (
        <Field
          label={`${label} from a file`}
          type="file"
          accept={accept}
          onInput={async ({ currentTarget }) => onChange((await currentTarget.files?.[0]?.text()) ?? value)}
        />
      )}
    </div>
  );
}

/** Without `opened`, a new one. */
export function TemplateEditor({ opened }: { opened?: Json<TemplateDetail> }): VNode {
  // What was opened stays, so that the API can refuse a save over someone else's.
  const [start] = useState({
    name: opened?.name ?? '',
    text: opened?.text ?? EXAMPLE,
    values: opened?.placeholders.length === 0 ? '' : (opened?.values_csv ?? 'gateway,unit,baud\n'),
    based_on: opened?.revisions[0]?.revision ?? 0,
    revision: opened?.revision,
  });
  const [draft, setDraft] = useState(start);
  const { name, text, values, based_on, revision } = draft;
  const edit = (part: Partial<typeof start>): void => setDraft((old) => ({ ...old, ...part }));
  const isUnsaved = text !== start.text || values !== start.values;
  const allowLeaving = useLeaveWarning(isUnsaved, 'This template has changes that are not saved. Leave, and discard them?');
  const button = name.trim() && (
    <Opener needs="admin" label="Roll out…">
      {(close) => (
        <StartDialog<Json<Applied>>
          title={`Roll out the template ${name}`}
          path={`site-templates/${encodeURIComponent(name.trim())}/apply`}
          body={{ text, based_on, revision, values_csv: values === start.values || !values.trim() ? undefined : values }}
          tags={opened?.tags}
          flags={FLAGS}
          showPlan={(answer) => <DryRun {...answer} />}
          onStarted={allowLeaving}
          onClose={close}
        />
      )}
    </Opener>
  );
  return (
    <Card title={opened ? `Revision ${revision}` : 'A new template'} aside={button}>
      <div class="padded stack">
        {!opened && (
          <Field
            label="Name"
            maxLength={64}
            placeholder="pumps"
            hint="Letters, digits, _ or -. Give it one to roll it out."
            value={name}
            onInput={({ currentTarget }) => edit({ name: currentTarget.value })}
          />
        )}
        <div class="template-sources">
          <Source
            label="Template"
            hint="A site's buses, devices and rules, with {{name}} or {{name | default}} for what differs."
            accept=".yaml,.yml"
            value={text}
            onChange={(given) => edit({ text: given })}
          />
          <Source
            label="Values"
            hint="CSV, or cells pasted from a spreadsheet: a row for each gateway. Rows left out keep their values."
            accept=".csv,.tsv,.txt"
            value={values}
            onChange={(given) => edit({ values: given })}
          />
        </div>
      </div>
    </Card>
  );
}
