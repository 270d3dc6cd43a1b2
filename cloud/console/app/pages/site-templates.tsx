import type { VNode } from 'preact';
import type { TemplateDetail } from '../../../remote/templates/detail.ts';
import type { TemplateSite } from '../../../remote/templates/sites.ts';
import type { Revision } from '../../../remote/templates/store.ts';
import { type Address, linkTo } from '../address.ts';
import type { Json } from '../answers.ts';
import { withQuery } from '../api.ts';
import { formatTime } from '../format.ts';
import { SELDOM_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded, Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { RemoveButton } from '../parts/dialog.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { TemplateEditor } from '../templates/editor.tsx';
import type { Worded } from '../words.ts';

const PAGE_SIZE = 50;
const TRAIL: [string, string][] = [['Rollouts', linkTo('rollouts')]];
const SITE_STATES: Record<TemplateSite['state'], Worded> = {
  changed: ['Changed since', 'warn'],
  not_applied: ['Not applied', 'warn'],
  behind: ['Behind', 'info'],
  current: ['Current', 'good'],
};
const FACTS: Column<Json<Revision>>[] = [
  ['Tags', ({ tags }) => tags.join(', ') || null],
  ['Saved', ({ created_at, created_by }) => `${formatTime(created_at)}, by ${created_by}`],
];

export function TemplateList(): VNode {
  const live = useAnswer<{ templates: Json<Revision>[] }>('site-templates', SELDOM_MS);
  return (
    <Card title="Site templates" aside={useHasRole('admin') && <a href={linkTo('site-templates')}>New template</a>}>
      <Loaded live={live}>
        {({ templates }) =>
          templates.length === 0 ? (
            <Empty title="No site templates yet">A template configures many gateways, each with values of its own.</Empty>
          ) : (
            <Table
              rows={templates}
              keyOf={({ name }) => name}
              columns={[
                ['Template', ({ name }) => <a href={linkTo('site-templates', name)}>{name}</a>],
                ['Revision', ({ revision }) => revision],
                ...FACTS,
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

function Sites({ sites, page }: { sites: TemplateSite[]; page: number }): VNode {
  if (sites.length === 0) return <Empty title="No gateway runs it, or has its tags" />;
  return (
    <>
      <Table
        rows={sites.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
        keyOf={({ gateway }) => gateway}
        columns={[
          ['Gateway', ({ gateway }) => <a href={linkTo('gateways', gateway)}>{gateway}</a>],
          ['State', ({ state }) => <Badge of={SITE_STATES[state]} />, 'wide'],
          ['Revision', ({ revision }) => revision],
        ]}
      />
      <Pager name="page" page={page} size={PAGE_SIZE} total={sites.length} />
    </>
  );
}

function OneTemplate({ id, query }: Omit<Address, 'page'>): VNode {
  const path = `site-templates/${encodeURIComponent(id)}`;
  const live = useAnswer<Json<TemplateDetail>>(withQuery(path, { revision: query.revision }), SELDOM_MS);
  const isGone = live.error?.status === 404;
  return (
    <>
      <Heading title={`Template ${id}`} trail={TRAIL}>
        {live.data && !isGone && (
          <RemoveButton what={`the template ${id}`} path={path}>
            <p>Its revisions and values are forgotten. Its gateways keep their configurations.</p>
          </RemoveButton>
        )}
      </Heading>
      <Loaded live={isGone ? { error: live.error } : live}>
        {(template) => (
          <>
            {template.revision !== template.revisions[0]?.revision && (
              <Notice tone="warn">This is an earlier revision. Rolling it out makes it the newest again.</Notice>
            )}
            <TemplateEditor key={`${id} ${query.revision}`} opened={template} />
            <Card title="Sites, worst first">
              <Sites sites={template.sites} page={pageOf(query.page)} />
            </Card>
            <Card title="Revisions">
              <Table
                rows={template.revisions}
                keyOf={({ revision }) => String(revision)}
                columns={[
                  ['Revision', ({ revision }) => <a href={linkTo('site-templates', id, { revision })}>Revision {revision}</a>],
                  ...FACTS,
                ]}
              />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

export function SiteTemplatePage({ id, query }: Address): VNode {
  if (id) return <OneTemplate id={id} query={query} />;
  return (
    <>
      <Heading title="New template" trail={TRAIL} />
      <TemplateEditor />
    </>
  );
}
