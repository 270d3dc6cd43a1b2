// A configuration's versions: who set each, what it changed, what became of it, and the way back to it.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { authorOf, STATE_WORDS } from '../../../../shared/site/version-words.ts';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type { comparedVersionSchema, Overview } from '../../../remote/config/overview.ts';
import type { Version } from '../../../remote/config/versions.ts';
import type { Answer, Json } from '../answers.ts';
import { ask, ofGateway, withQuery } from '../api.ts';
import { formatTime } from '../format.ts';
import { OFTEN_MS, SELDOM_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';
import { Diff } from '../parts/diff.tsx';
import { Check, Field } from '../parts/fields.tsx';
import { CursorPager } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import type { Tone } from '../words.ts';

const TONES: Record<Version['state'], Tone> = {
  waiting: 'info',
  trying: 'info',
  running: 'good',
  refused: 'bad',
  went_back: 'bad',
  conflict: 'warn',
  superseded: 'plain',
};

export function StateBadge({ state }: Pick<Version, 'state'>): VNode {
  return <Badge of={[capitalised(STATE_WORDS[state]), TONES[state]]} />;
}

/** Without `against`, what the version changed when it was made. */
export function VersionDiff({ gateway, version, against }: { gateway: string; version: number; against?: number }): VNode {
  const path = withQuery(ofGateway(gateway, `config/versions/${version}`), { against });
  return (
    <Loaded live={useAnswer<Answer<typeof comparedVersionSchema>>(path, SELDOM_MS)}>{({ diff }) => <Diff text={diff} />}</Loaded>
  );
}

interface Props {
  gateway: string;
  overview: Json<Overview>;
}

function RollbackButton({
  gateway,
  overview: { current, edit_version, obstacle },
  version,
}: Props & { version: number }): VNode | null {
  if (obstacle || version === current?.version || version === edit_version) return null;
  return (
    <DialogButton
      needs="admin"
      label="Roll back…"
      title={`Set version ${version} again on ${gateway}?`}
      verb="Roll back"
      isWide
      onConfirm={({ note, force }) =>
        ask(ofGateway(gateway, 'config/rollback'), { method: 'POST', body: { version, note: note || undefined, force: !!force } })
      }
    >
      <VersionDiff {...{ gateway, version }} against={current?.version} />
      {edit_version && <Notice tone="warn">The gateway's file has an edit, which is version {edit_version}.</Notice>}
      {edit_version && <Check name="force" label="Set that edit aside" required />}
      <Field name="note" label="Note" hint="Why, for the history." maxLength={200} />
    </DialogButton>
  );
}

const reveal = (element: HTMLElement | null): void => void element?.scrollIntoView({ block: 'nearest' });

export function History({ gateway, overview, cursor }: Props & { cursor: string | undefined }): VNode {
  const path = withQuery(ofGateway(gateway, 'config/versions'), { cursor });
  const live = useAnswer<{ versions: Json<Version>[]; next: number | null }>(path, OFTEN_MS);
  const [opened, setOpened] = useState<number | null>(null);
  const actions = ({ version }: Json<Version>): VNode => (
    <>
      <button type="button" aria-expanded={opened === version} onClick={() => setOpened(opened === version ? null : version)}>
        Changes
      </button>
      <RollbackButton {...{ gateway, overview, version }} />
    </>
  );
  return (
    <Card title="History">
      {opened && (
        <div class="padded stack" key={opened} ref={reveal}>
          <h3>What version {opened} changed</h3>
          <VersionDiff {...{ gateway }} version={opened} />
        </div>
      )}
      <Loaded live={live}>
        {({ versions, next }) =>
          versions.length === 0 ? (
            <Empty title="No versions yet">The gateway reports its configuration when it connects.</Empty>
          ) : (
            <>
              <Table
                rows={versions}
                keyOf={({ version }) => String(version)}
                columns={[
                  ['Version', ({ version }) => version],
                  ['State', (one) => <StateBadge {...one} />, 'wide'],
                  ['Time', ({ created_at }) => formatTime(created_at)],
                  ['By', authorOf],
                  [
                    'Note',
                    ({ note, reason }) =>
                      (note || reason) && <span class="lines">{[note, reason].filter(Boolean).join('\n')}</span>,
                  ],
                  ['', actions, 'actions'],
                ]}
              />
              <CursorPager name="before" {...{ cursor, next }} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
