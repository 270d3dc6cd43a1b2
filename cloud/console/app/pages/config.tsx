import type { VNode } from 'preact';
import { STATE_WORDS } from '../../../../shared/site/version-words.ts';
import type { Overview } from '../../../remote/config/overview.ts';
import { type Address, linkTo } from '../address.ts';
import type { Json } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { Editor } from '../config/editor.tsx';
import { History, StateBadge, VersionDiff } from '../config/history.tsx';
import { OFTEN_MS, useAnswer } from '../live.ts';
import { Heading, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';

const WAYS_TO_SETTLE = [
  [
    'file',
    'Take the edit…',
    'Take the edit',
    'The gateway tries what its file says. The version that it runs now stays in the history.',
  ],
  [
    'cloud',
    'Set it aside…',
    'Set it aside',
    'The gateway goes on as it is. The edit stays in its file and in the history, and is not in force.',
  ],
] as const;

function EditConflict({ gateway, version, canSettle }: { gateway: string; version: number; canSettle: boolean }): VNode {
  return (
    <div class="notice gateway-notice warn">
      <span>
        <strong>Conflict.</strong> The gateway's file was edited at the site. The edit is version {version}, and is not in force.
      </span>
      {canSettle &&
        WAYS_TO_SETTLE.map(([keep, label, verb, effect]) => (
          <DialogButton
            {...{ label, verb }}
            key={keep}
            needs="admin"
            title={`${verb}?`}
            isWide
            onConfirm={() => ask(ofGateway(gateway, 'config/use'), { method: 'POST', body: { keep } })}
          >
            <p>The edit would change this:</p>
            <VersionDiff {...{ gateway, version }} />
            <p>{effect}</p>
          </DialogButton>
        ))}
    </div>
  );
}

function Standing({ gateway, overview }: { gateway: string; overview: Json<Overview> }): VNode {
  const { current, running_version, failed, edit_version, obstacle } = overview;
  return (
    <>
      {obstacle && <Notice tone="plain">This gateway cannot be configured from here: {obstacle}.</Notice>}
      {edit_version && <EditConflict gateway={gateway} version={edit_version} canSettle={!obstacle} />}
      {failed && (
        <p class="notice bad lines">
          Version {failed.version} is {STATE_WORDS[failed.state]}: {failed.reason}
        </p>
      )}
      {current && current.version !== running_version && (
        <Notice tone="info">
          Version {current.version} is {STATE_WORDS[current.state]}. The gateway last ran{' '}
          {running_version === null ? 'none of these versions' : `version ${running_version}`}.
        </Notice>
      )}
    </>
  );
}

export function ConfigPage({ id, query }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<Json<Overview>>(ofGateway(id, 'config'), OFTEN_MS);
  const trail: [string, string][] = [
    ['Fleet', linkTo('')],
    [id, linkTo('gateways', id)],
  ];
  return (
    <>
      <Heading title="Configuration" trail={trail}>
        {live.data?.current && <StateBadge state={live.data.current.state} />}
      </Heading>
      <Loaded live={live}>
        {(overview) => (
          <>
            <Standing gateway={id} overview={overview} />
            <Editor gateway={id} overview={overview} />
            <History gateway={id} overview={overview} cursor={query.before} />
          </>
        )}
      </Loaded>
    </>
  );
}
