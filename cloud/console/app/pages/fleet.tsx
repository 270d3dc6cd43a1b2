import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { lossAmount } from '../../../../shared/text/losses.ts';
import { type Address, change, linkTo, linkWith } from '../address.ts';
import type { Gateway } from '../answers.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount } from '../format.ts';
import { OFTEN_MS, useLoaded } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { VITALS } from '../parts/gateway-facts.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { LINKS, PROBLEMS, type Tone } from '../words.ts';
import { FleetLabels, RemoteFacts, useTags } from './gateway-labels.tsx';
import { AddGateway } from './gateway-tokens.tsx';

const PAGE_SIZE = 50;
const GATEWAYS_PER_REQUEST = 10_000;
/** A large fleet is a large answer, so it is asked for less often: 2,000 gateways every 12 seconds. */
const REST_PER_GATEWAY_MS = 5;
const TYPING_PAUSE_MS = 200;
/** The API's limit. */
const MAX_SEARCH = 256;

const has =
  (...wanted: Gateway['problems']) =>
  ({ problems }: Gateway): boolean =>
    problems.some((problem) => wanted.includes(problem));

interface View {
  show: string;
  name: string;
  tone: Tone;
  holds(gateway: Gateway): boolean;
}

const ALL: View = { show: '', name: 'All gateways', tone: 'plain', holds: () => true };
const TALLIES: View[] = [
  ALL,
  { show: 'well', name: 'Live and well', tone: 'good', holds: ({ link, problems }) => link === 'online' && !problems.length },
  {
    show: 'late',
    name: 'Late',
    tone: 'info',
    holds: has('backlog', 'never_drains', 'over_budget', 'not_acknowledged', 'cloud_outage'),
  },
  {
    show: 'meters',
    name: 'Meter trouble',
    tone: 'warn',
    holds: has('devices_troubled', 'bus_overloaded', 'needs_ct_ratio', 'measures_nothing'),
  },
  { show: 'out-of-touch', name: 'Out of touch', tone: 'bad', holds: has('out_of_touch') },
  { show: 'missing', name: 'Lost data', tone: 'bad', holds: has('lost', 'unexplained') },
  { show: 'parked', name: 'Parked data', tone: 'warn', holds: has('parked') },
  { show: 'buffer', name: 'Low buffer', tone: 'bad', holds: has('outbox_full', 'low_space') },
  { show: 'alarms', name: 'In alarm', tone: 'bad', holds: has('alarms') },
];

/** The tallies, and then each problem and link state that has no tally to itself. */
const VIEWS: View[] = [
  ...TALLIES,
  ...(Object.keys(PROBLEMS) as Gateway['problems'])
    .filter((problem) => !['alarms', 'parked', 'out_of_touch', 'devices_troubled'].includes(problem))
    .map((problem) => ({ show: problem, name: PROBLEMS[problem][0], tone: PROBLEMS[problem][1], holds: has(problem) })),
  ...(['online', 'silent', 'offline', 'revoked'] as const).map((state) => ({
    show: state,
    name: LINKS[state][0],
    tone: LINKS[state][1],
    holds: ({ link }: Gateway) => link === state,
  })),
  { show: 'by-hand', name: 'Needs an upgrade by hand', tone: 'warn', holds: (gateway) => gateway.needs_upgrade_by_hand },
];

const COLUMNS: Column<Gateway>[] = [
  [
    'Gateway',
    ({ id, devices, matching_devices, name, tags }) => (
      <>
        <a href={linkTo('gateways', id)}>{id}</a>
        <FleetLabels name={name} tags={tags} />
        <small>{formatCount(devices, 'device')}</small>
        {matching_devices.map((device) => (
          <small key={device}>
            <a href={linkTo('devices', device)}>{device}</a>
          </small>
        ))}
      </>
    ),
  ],
  [
    'State',
    ({ problems, link, unseen_loss }) => (
      <span class="badges fleet-problems">
        {problems.map((problem) => (
          <Badge key={problem} of={PROBLEMS[problem]} />
        ))}
        {problems.length === 0 && link === 'online' && <Badge of={['Live', 'good']} />}
        {problems.includes('lost') && unseen_loss && <small>{lossAmount(unseen_loss)}</small>}
      </span>
    ),
    'wide',
  ],
  ...VITALS,
  ['Holdfast', (gateway) => gateway.version && <RemoteFacts {...gateway} />],
];

async function loadFleet(search: string): Promise<{ search: string; gateways: Gateway[] }> {
  const fleet = new Map<string, Gateway>();
  for (let cursor: number | null = 0; cursor !== null; ) {
    const page: { gateways: Gateway[]; next: number | null } = await ask(
      withQuery('gateways', { search, limit: GATEWAYS_PER_REQUEST, cursor }),
    );
    for (const gateway of page.gateways) fleet.set(gateway.id, gateway);
    cursor = page.next;
  }
  return { search, gateways: [...fleet.values()] };
}

/** `text`, once it has stopped changing. */
function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** `all` is what `search` found, so every count follows the search, and the tag. */
function Fleet({ all, search, query }: { all: Gateway[]; search: string; query: Address['query'] }): VNode {
  const { tag } = query;
  const fleet = tag ? all.filter(({ tags }) => tags.includes(tag)) : all;
  const tags = [...new Set([...useTags().map((known) => known.tag), ...(tag ? [tag] : [])])];
  const chosen = VIEWS.find(({ show }) => show === query.show) ?? ALL;
  const found = fleet.filter(chosen.holds);
  const page = Math.min(pageOf(query.page), Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1));
  const filters = (
    <div class="fleet-filters">
      <input
        type="search"
        aria-label="Search gateways"
        placeholder="Id, name, tag or device"
        maxLength={MAX_SEARCH}
        value={query.search ?? ''}
        onInput={({ currentTarget }) => change({ search: currentTarget.value, page: null }, { replace: true })}
      />
      {tags.length > 0 && (
        <select
          aria-label="Tag"
          value={tag ?? ''}
          onInput={({ currentTarget }) => change({ tag: currentTarget.value, page: null })}
        >
          <option value="">Any tag</option>
          {tags.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <select
        aria-label="State"
        value={chosen.show}
        onInput={({ currentTarget }) => change({ show: currentTarget.value, page: null })}
      >
        {VIEWS.map(({ show, name, holds }) => (
          <option key={show} value={show}>
            {`${name} (${formatCount(fleet.filter(holds).length)})`}
          </option>
        ))}
      </select>
    </div>
  );
  return (
    <>
      <nav class="tallies" aria-label="Filter the fleet">
        {TALLIES.map((view) => {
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
      <Card title={`${chosen.name}, worst first`} aside={filters}>
        {found.length > 0 ? (
          <Table rows={found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)} columns={COLUMNS} keyOf={({ id }) => id} />
        ) : (
          <Empty title={search ? `No gateway or device here matches “${search}”` : 'No gateway is in this state'}>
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
  const wanted = useSettled((query.search ?? '').trim().slice(0, MAX_SEARCH));
  const live = useLoaded(`fleet ${wanted}`, () => loadFleet(wanted), OFTEN_MS + size.current * REST_PER_GATEWAY_MS, {
    keep: true,
  });
  size.current = live.data?.gateways.length ?? 0;
  return (
    <>
      <Heading title="Fleet">
        <AddGateway />
      </Heading>
      <Loaded live={live}>
        {({ gateways, search }) =>
          gateways.length > 0 || search ? (
            <Fleet all={gateways} search={search} query={query} />
          ) : (
            <Empty title="No gateways yet">
              An admin adds one here, then gives its enrolment string to <code>holdfast enroll</code> on the gateway.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
