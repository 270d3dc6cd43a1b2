import type { VNode } from 'preact';
import { type Address, linkTo } from '../address.ts';
import type { GatewayDetail } from '../answers.ts';
import { ofGateway } from '../api.ts';
import { formatLength } from '../format.ts';
import { OFTEN_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Heading, Loaded, Notice } from '../parts/basics.tsx';
import { isOutOfTouch, VITALS } from '../parts/gateway-facts.tsx';
import { Table } from '../parts/table.tsx';
import { inWords, PROBLEMS, type Worded } from '../words.ts';
import { AuditCards } from './gateway-audit.tsx';
import { Conflicts, Losses, Parked } from './gateway-records.tsx';

function stateOf(gateway: GatewayDetail, { status, trouble }: GatewayDetail['devices'][number]): Worded {
  if (status !== 'active') return [status, 'plain'];
  if (gateway.link !== 'online' || !gateway.health) return [isOutOfTouch(gateway) ? 'out of touch' : 'unknown', 'plain'];
  return trouble ? [inWords(trouble), 'warn'] : ['no trouble reported', 'good'];
}

function Devices({ gateway }: { gateway: GatewayDetail }): VNode {
  return (
    <Card title="Devices">
      {gateway.devices.length === 0 ? (
        <Empty title="No devices yet">A device appears here with its first record.</Empty>
      ) : (
        <Table
          rows={gateway.devices}
          keyOf={({ id }) => id}
          columns={[
            ['Device', ({ id }) => <a href={linkTo('devices', id)}>{id}</a>],
            ['State', (device) => <Badge of={stateOf(gateway, device)} />, 'wide'],
            ['Name', ({ name }) => name],
            ['Model', ({ profile }) => profile],
            ['Polled every', ({ every_ms }) => every_ms && formatLength(every_ms), 'number'],
          ]}
        />
      )}
    </Card>
  );
}

const SECTION_STATES: Record<GatewayDetail['settings'][number]['status'], Worded> = {
  applied: ['applied', 'good'],
  pending: ['pending', 'info'],
  refused: ['refused', 'warn'],
  needs_upgrade: ['needs an upgrade', 'warn'],
};

function Settings({ gateway }: { gateway: GatewayDetail }): VNode | null {
  const sections = gateway.settings.filter(({ version, status }) => version !== null || status !== 'applied');
  if (sections.length === 0) return null;
  return (
    <Card title="Settings">
      <Table
        rows={sections}
        keyOf={({ section }) => section}
        columns={[
          ['Section', ({ section }) => inWords(section)],
          ['State', ({ status }) => <Badge of={SECTION_STATES[status]} />],
          ['Reason', ({ reason }) => reason, 'wide'],
        ]}
      />
    </Card>
  );
}

export function GatewayPage({ id, query }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<GatewayDetail>(ofGateway(id), OFTEN_MS);
  return (
    <>
      <Heading title={id} trail={[['Fleet', linkTo('')]]}>
        {live.data?.version && <span class="faint">Version {live.data.version}</span>}
      </Heading>
      <Loaded live={live}>
        {(gateway) => (
          <>
            {gateway.problems.map((problem) => {
              const [words, tone, advice] = PROBLEMS[problem];
              return (
                <Notice key={problem} tone={tone}>
                  <span>
                    <strong>{words}.</strong> {advice}
                  </span>
                </Notice>
              );
            })}
            <dl class="facts card">
              {VITALS.map(([label, cell]) => (
                <div key={label}>
                  <dt>{label}</dt>
                  <dd>{cell(gateway) ?? <span class="faint">Not known yet</span>}</dd>
                </div>
              ))}
            </dl>
            <Devices gateway={gateway} />
            <Settings gateway={gateway} />
            <AuditCards gateway={gateway} query={query} />
            <Losses id={id} query={query} />
            <div class="pair">
              <Conflicts id={id} query={query} />
              <Parked id={id} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
