import type { VNode } from 'preact';
import { capitalised } from '../../../../shared/text/phrases.ts';
import { formatSize } from '../../../../shared/text/units.ts';
import type * as builds from '../../../remote/releases/builds.ts';
import type * as held from '../../../remote/releases/releases.ts';
import { describeKeys } from '../../../remote/releases/words.ts';
import { type Address, linkTo } from '../address.ts';
import type { Json } from '../answers.ts';
import { ask, request } from '../api.ts';
import { formatCount, formatLength, formatTime, SECOND_MS } from '../format.ts';
import { SOMETIMES_MS, useAnswer } from '../live.ts';
import { Badge, Card, Choices, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { DialogButton, Opener, RemoveButton } from '../parts/dialog.tsx';
import { Field } from '../parts/fields.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { StartDialog } from '../rollouts/start.tsx';
import type { Worded } from '../words.ts';

type Release = Json<held.Release>;
type Build = Json<builds.GatewayBuild>;
type Update = NonNullable<Build['last_update']>;

const PAGE_SIZE = 50;
const UNKNOWN = 'Not known';
const UPDATE_WORDS: Record<Update['state'], Worded> = {
  offered: ['offered', 'plain'],
  downloading: ['downloading', 'info'],
  trying: ['on trial', 'info'],
  installed: ['installed', 'good'],
  refused: ['refused', 'warn'],
  failed: ['failed', 'bad'],
};

function AddButton(): VNode {
  // With no time limit, since the file holds Node.
  const upload = (file: File): Promise<Response> =>
    request('releases', { method: 'POST', body: new Blob([file], { type: 'application/zip' }) });
  return (
    <DialogButton
      needs="admin"
      label="Add a release…"
      title="Add a release"
      verb="Add"
      onConfirm={({ file }) => upload(file as unknown as File)}
    >
      <Field
        label="Release file"
        name="file"
        type="file"
        accept=".release"
        hint="Make it on your own machine with holdfast-cloud release sign. The key stays there."
        required
      />
    </DialogButton>
  );
}

function Buttons({ version, is_rolling }: Release): VNode {
  const path = `releases/${encodeURIComponent(version)}`;
  return (
    <>
      <Opener needs="admin" label="Roll out…">
        {(close) => <StartDialog title={`Roll out release ${version}`} path={`${path}/roll`} onClose={close} />}
      </Opener>
      {is_rolling ? (
        <DialogButton
          needs="operator"
          label="Halt…"
          title={`Halt the rollouts of ${version}?`}
          verb="Halt"
          onConfirm={() => ask(`${path}/halt`, { method: 'POST' })}
        >
          <p>Downloads stop. Gateways that have begun its trial go on.</p>
        </DialogButton>
      ) : (
        <RemoveButton what={`release ${version}`} path={path}>
          <p>It is removed for every architecture. Gateways that run it keep it.</p>
        </RemoveButton>
      )}
    </>
  );
}

function Releases({ releases }: { releases: Release[] }): VNode {
  if (releases.length === 0) return <Empty title="No releases yet">A release is a .deb that you have signed.</Empty>;
  return (
    <Table
      rows={releases}
      keyOf={({ version, architecture }) => `${version} ${architecture}`}
      columns={[
        ['Release', ({ version, architecture }) => <strong>{`${version} for ${architecture}`}</strong>],
        ['Size', ({ bytes }) => formatSize(bytes), 'number'],
        ['Signed by', describeKeys],
        ['May replace', ({ downgrade_from }) => ['older versions', ...downgrade_from].join(', ')],
        ['Trial', ({ trial_seconds }) => formatLength(trial_seconds * SECOND_MS), 'number'],
        ['Added', ({ added_at, added_by }) => [formatTime(added_at), <small key="by">by {added_by}</small>]],
        ['Actions', (release) => <Buttons {...release} />, 'actions'],
      ]}
    />
  );
}

function LastUpdate({ version, state, detail, changed_at }: Update): VNode {
  const [words, tone] = UPDATE_WORDS[state];
  return (
    <>
      <Badge of={[`${version} ${words}`, tone]} /> {formatTime(changed_at)}
      {detail && <small>{capitalised(detail)}</small>}
    </>
  );
}

function Runs({ version, architecture, obstacle }: Build): VNode {
  return (
    <>
      {version ?? UNKNOWN} {architecture && `for ${architecture}`}
      {obstacle && <small>Takes no update: {obstacle}</small>}
    </>
  );
}

function Versions({ gateways, query }: { gateways: Build[] } & Pick<Address, 'query'>): VNode {
  const running = (chosen?: string): Build[] => gateways.filter(({ version }) => !chosen || (version ?? UNKNOWN) === chosen);
  const versions = [...new Set(gateways.map(({ version }) => version ?? UNKNOWN))];
  versions.sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  const choices = [undefined, ...versions].map((version) => ({
    name: `${version ?? 'All'} (${formatCount(running(version).length)})`,
    href: linkTo('releases', '', { version }),
    isChosen: version === query.version,
  }));
  const [shown, page] = [running(query.version), pageOf(query.page)];
  return (
    <Card title="What each gateway runs" aside={<Choices label="Versions" of={choices} />}>
      {shown.length === 0 ? (
        <Empty title="No gateways" />
      ) : (
        <Table
          rows={shown.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
          keyOf={({ gateway }) => gateway}
          columns={[
            ['Gateway', ({ gateway }) => <a href={linkTo('gateways', gateway)}>{gateway}</a>],
            ['Runs', (build) => <Runs {...build} />],
            ['Last update', ({ last_update }) => last_update && <LastUpdate {...last_update} />],
          ]}
        />
      )}
      <Pager name="page" page={page} size={PAGE_SIZE} total={shown.length} />
    </Card>
  );
}

export function ReleasesPage({ query }: Address): VNode {
  const live = useAnswer<{ releases: Release[]; gateways: Build[] }>('releases', SOMETIMES_MS);
  return (
    <>
      <Heading title="Releases" trail={[['Rollouts', linkTo('rollouts')]]} />
      <Loaded live={live}>
        {({ releases, gateways }) => (
          <>
            <Card title="Signed releases" aside={<AddButton />}>
              <Releases releases={releases} />
            </Card>
            <Versions gateways={gateways} query={query} />
          </>
        )}
      </Loaded>
    </>
  );
}
