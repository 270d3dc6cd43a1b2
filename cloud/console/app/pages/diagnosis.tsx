import type { VNode } from 'preact';
import { commandLine } from '../../../../shared/diagnosis/states.ts';
import type { Choices } from '../../../remote/diagnosis/choices.ts';
import type { Diagnosis } from '../../../remote/diagnosis/requests.ts';
import { type Address, linkTo, linkWith } from '../address.ts';
import type { Json } from '../answers.ts';
import { ofGateway } from '../api.ts';
import { RequestForm, RestartButton } from '../diagnosis/form.tsx';
import { Result, StateBadge } from '../diagnosis/result.tsx';
import { formatTime } from '../format.ts';
import { SOMETIMES_MS, useAnswer } from '../live.ts';
import { Card, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { Table } from '../parts/table.tsx';

function Recent({ gateway }: { gateway: string }): VNode {
  const live = useAnswer<{ diagnoses: Json<Diagnosis>[] }>(ofGateway(gateway, 'diagnoses?limit=50'), SOMETIMES_MS);
  return (
    <Card title="Recent requests">
      <Loaded live={live}>
        {({ diagnoses }) =>
          diagnoses.length === 0 ? (
            <Empty title="Nothing has been asked lately" />
          ) : (
            <Table
              rows={diagnoses}
              keyOf={({ id }) => String(id)}
              columns={[
                ['Request', (one) => <a href={linkWith({ request: one.id })}>{commandLine(one)}</a>],
                ['State', (one) => <StateBadge {...one} />, 'wide'],
                ['Time', ({ requested_at }) => formatTime(requested_at)],
                ['By', ({ requested_by }) => requested_by],
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

export function DiagnosisLink({ gateway }: { gateway: string }): VNode | null {
  return useHasRole('operator') ? <a href={linkTo('diagnosis', gateway)}>Diagnose</a> : null;
}

export function DiagnosisPage({ id, query: { request } }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<Choices>(ofGateway(id, 'diagnosis-choices'), SOMETIMES_MS);
  const trail: [string, string][] = [
    ['Fleet', linkTo('')],
    [id, linkTo('gateways', id)],
  ];
  return (
    <>
      <Heading title="Diagnosis" trail={trail}>
        {live.data && !live.data.obstacle && <RestartButton gateway={id} />}
      </Heading>
      <Loaded live={live}>
        {(choices) => (
          <>
            <Card title="New request">
              {choices.obstacle ? (
                <Empty title="This gateway cannot be diagnosed from here">The reason: {choices.obstacle}.</Empty>
              ) : (
                <RequestForm gateway={id} choices={choices} />
              )}
            </Card>
            {request && <Result key={request} gateway={id} id={request} choices={choices} />}
            <Recent gateway={id} />
          </>
        )}
      </Loaded>
    </>
  );
}
