import type { VNode } from 'preact';
import { type Address, change, linkTo } from '../address.ts';
import { OFTEN_MS, SELDOM_MS, SOMETIMES_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { Pager, pageOf } from '../parts/pager.tsx';
import { RuleGroups } from '../parts/rule-groups.tsx';
import { Table } from '../parts/table.tsx';
import { Counts, RuleDetailView } from '../rules/detail.tsx';
import { newDraft } from '../rules/draft.ts';
import { RuleForm } from '../rules/form.tsx';
import { draftOf, type FleetRule, RULE_STATES, type RuleDetail, reachOf } from '../rules/saved.ts';

const PAGE_SIZE = 50;

function NewRuleButton({ device }: { device?: string }): VNode | null {
  if (!useHasRole('admin')) return null;
  return (
    <button type="button" class="primary" onClick={() => location.assign(linkTo('rules', 'new', { device }))}>
      New rule
    </button>
  );
}

function RuleTable({ rules, query }: { rules: FleetRule[]; query: Address['query'] }): VNode {
  const [search, page] = [query.search?.trim().toLowerCase() ?? '', pageOf(query.page)];
  const found = rules.filter(({ name, summary }) => `${name} ${summary}`.toLowerCase().includes(search));
  if (rules.length === 0)
    return <Empty title="There are no fleet rules">Rules in a gateway’s own file are shown with their devices.</Empty>;
  if (found.length === 0) return <Empty title="No fleet rule matches" />;
  return (
    <>
      <Table
        rows={found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
        keyOf={({ name }) => name}
        columns={[
          [
            'Rule',
            ({ id, name, summary }) => (
              <>
                <a href={linkTo('rules', String(id))}>{name}</a>
                <small>{summary}</small>
              </>
            ),
          ],
          ['State', ({ state }) => <Badge of={RULE_STATES[state]} />, 'wide'],
          ['Devices', (rule) => <Counts rule={rule} />],
        ]}
      />
      <Pager name="page" page={page} size={PAGE_SIZE} total={found.length} />
    </>
  );
}

function RuleList({ query }: Pick<Address, 'query'>): VNode {
  const live = useAnswer<{ rules: FleetRule[] }>('rules', SOMETIMES_MS);
  const search = (
    <input
      type="search"
      aria-label="Search rules"
      placeholder="Search rules"
      value={query.search ?? ''}
      onInput={({ currentTarget }) => change({ search: currentTarget.value, page: null }, { replace: true })}
    />
  );
  return (
    <>
      <Heading title="Rules">
        <NewRuleButton />
      </Heading>
      <Card title="Fleet rules" aside={search}>
        <Loaded live={live}>{({ rules }) => <RuleTable rules={rules} query={query} />}</Loaded>
      </Card>
    </>
  );
}

function DeviceRules({ device }: { device: string }): VNode {
  return (
    <>
      <Heading title={`Rules of ${device}`} trail={[['Rules', linkTo('rules')]]}>
        <NewRuleButton device={device} />
      </Heading>
      <Card title="Rules" aside={<a href={linkTo('devices', device)}>Open the device</a>}>
        <RuleGroups device={device} />
      </Card>
    </>
  );
}

function NewRule({ query: { copy, device } }: Pick<Address, 'query'>): VNode {
  const live = useAnswer<RuleDetail>(copy ? `rules/${encodeURIComponent(copy)}` : null, SELDOM_MS);
  if (!copy)
    return <RuleForm start={{ draft: newDraft(), reach: { devices: device ? [device] : [], tags: [], profiles: [] } }} />;
  if (!live.data) return <Loaded live={live}>{() => null}</Loaded>;
  return <RuleForm start={{ draft: { ...draftOf(live.data), name: '' }, reach: reachOf(live.data) }} />;
}

function SavedRule({ id, query }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<RuleDetail>(`rules/${id}`, OFTEN_MS);
  const isGone = live.error?.status === 404;
  // A draft is kept even when its rule is removed under it.
  if (query.edit && live.data)
    return <RuleForm start={{ draft: draftOf(live.data), reach: reachOf(live.data) }} saved={isGone ? null : live.data} />;
  if (!isGone) return <Loaded live={live}>{(rule) => <RuleDetailView rule={rule} query={query} />}</Loaded>;
  return (
    <>
      <Heading title="No such rule" trail={[['Rules', linkTo('rules')]]} />
      <Empty title="If it was removed, no gateway runs it any longer" />
    </>
  );
}

export function RulesPage({ id, query }: Address): VNode {
  if (id === 'new') return <NewRule query={query} />;
  if (id) return <SavedRule id={id} query={query} />;
  return query.device ? <DeviceRules device={query.device} /> : <RuleList query={query} />;
}
