import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { type Address, change, linkTo, linkWith } from '../address.ts';
import type { Gateway } from '../answers.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount } from '../format.ts';
import { OFTEN_MS, useLoaded } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { isOutOfTouch, VITALS } from '../parts/gateway-facts.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { PROBLEMS, type Tone } from '../words.ts';

const PAGE_SIZE = 50;
const GATEWAYS_PER_REQUEST = 10_000;
/** A large fleet is a large answer, so it is asked for less often: 2,000 gateways every 12 seconds. */
const REST_PER_GATEWAY_MS = 5;

const has =
  (...wanted: Gateway['problems']) =>
  ({ problems }: Gateway): boolean =>
    problems.some((problem) => wanted.includes(problem));

const VIEWS: { show?: string; name: string; tone: Tone; holds(gateway: Gateway): boolean }[] = [
  { name: 'All gateways', tone: 'plain', holds: () => true },
  { show: 'well', name: 'Live and well', tone: 'good', holds: ({ link, problems }) => link === 'online' && !problems.length },
  { show: 'late', name: 'Late', tone: 'info', holds: has('backlog', 'never_drains', 'not_acknowledged') },
  { show: 'meters', name: 'Meter trouble', tone: 'warn', holds: has('devices_troubled') },
  { show: 'out-of-touch', name: 'Out of touch', tone: 'bad', holds: isOutOfTouch },
  { show: 'buffer', name: 'Buffer low or full', tone: 'bad', holds: has('outbox_full', 'low_space') },
  { show: 'alarms', name: 'In alarm', tone: 'bad', holds: has('alarms') },
];

const COLUMNS: Column<Gateway>[] = [
  [
    'Gateway',
    ({ id, devices }) => (
      <>
        <a href={linkTo('gateways', id)}>{id}</a>
        <small>{formatCount(devices, 'device')}</small>
      </>
    ),
  ],
  [
    'State',
    ({ problems, link }) => (
      <span class="badges">
        {problems.map((problem) => (
          <Badge key={problem} of={PROBLEMS[problem]} />
        ))}
        {problems.length === 0 && link === 'online' && <Badge of={['Live', 'good']} />}
      </span>
    ),
    'wide',
  ],
  ...VITALS,
];

async function loadFleet(): Promise<Gateway[]> {
  const fleet = new Map<string, Gateway>();
  for (let cursor: number | null = 0; cursor !== null; ) {
    const page: { gateways: Gateway[]; next: number | null } = await ask(
      withQuery('gateways', { limit: GATEWAYS_PER_REQUEST, cursor }),
    );
    for (const gateway of page.gateways) fleet.set(gateway.id, gateway);
    cursor = page.next;
  }
  return [...fleet.values()];
}

function Fleet({ fleet, query }: { fleet: Gateway[]; query: Address['query'] }): VNode {
  const search = query.search ?? '';
  const chosen = VIEWS.find(({ show }) => show === query.show) ?? (VIEWS[0] as (typeof VIEWS)[number]);
  const found = fleet.filter(
    (gateway) => chosen.holds(gateway) && gateway.id.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const page = Math.min(pageOf(query.page), Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1));
  const searchField = (
    <input
      type="search"
      aria-label="Search gateways"
      placeholder="Search by id"
      value={search}
      onInput={({ currentTarget }) => change({ search: currentTarget.value, page: null }, { replace: true })}
    />
  );
  return (
    <>
      <nav class="tallies" aria-label="Filter the fleet">
        {VIEWS.map((view) => {
          const count = fleet.filter(view.holds).length;
          return (
            <a
              key={view.name}
              class={count > 0 ? view.tone : 'none'}
              href={linkWith({ show: view.show, page: null })}
              aria-current={view === chosen}
            >
              <strong>{formatCount(count)}</strong> {view.name}
            </a>
          );
        })}
      </nav>
      <Card title={`${chosen.name}, worst first`} aside={searchField}>
        {found.length > 0 ? (
          <Table rows={found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)} columns={COLUMNS} keyOf={({ id }) => id} />
        ) : (
          <Empty title={search ? `No gateway here matches “${search}”` : 'No gateway is in this state'}>
            <a href={linkTo('')}>Show all gateways</a>
          </Empty>
        )}
        <Pager name="page" page={page} size={PAGE_SIZE} total={found.length} />
      </Card>
    </>
  );
}

export function FleetPage({ query }: Pick<Address, 'query'>): VNode {
  const size = useRef(0);
  const live = useLoaded('fleet', loadFleet, OFTEN_MS + size.current * REST_PER_GATEWAY_MS);
  size.current = live.data?.length ?? 0;
  return (
    <>
      <Heading title="Fleet" />
      <Loaded live={live}>
        {(fleet) =>
          fleet.length > 0 ? (
            <Fleet fleet={fleet} query={query} />
          ) : (
            <Empty title="No gateways yet">
              Add one with <code>holdfast-cloud gateway add ID</code>, then give the string that it prints to{' '}
              <code>holdfast enroll</code> on the gateway.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
