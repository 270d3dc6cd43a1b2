import type { VNode } from 'preact';
import { budgetWarningOf } from '../../../../shared/budget/warning.ts';
import { describeLoss } from '../../../../shared/text/losses.ts';
import { capitalised } from '../../../../shared/text/phrases.ts';
import { type Address, linkTo } from '../address.ts';
import type { GatewayDetail } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { formatCount, formatLength, formatSpan, formatTime } from '../format.ts';
import { OFTEN_MS, useAnswer } from '../live.ts';
import { Age, Badge, Card, Empty, Heading, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';
import { VITALS } from '../parts/gateway-facts.tsx';
import { Table } from '../parts/table.tsx';
import { inWords, PROBLEMS, type Worded } from '../words.ts';
import { DiagnosisLink } from './diagnosis.tsx';
import { Accounting } from './gateway-audit.tsx';
import { MobileData } from './gateway-data.tsx';
import { Site } from './gateway-labels.tsx';
import { Parked } from './gateway-parked.tsx';
import { Losses } from './gateway-records.tsx';
import { Token } from './gateway-token.tsx';
import { TokenButtons } from './gateway-tokens.tsx';

const DEVICE_STATES: Record<GatewayDetail['devices'][number]['state'], Worded> = {
  answering: ['Answering', 'good'],
  partial: ['Answering in part', 'warn'],
  needs_ct_ratio: ['Needs a CT ratio', 'warn'],
  no_value: ['Answers, with no good value', 'warn'],
  not_answering: ['Not answering', 'bad'],
  not_polled: ['No longer polled', 'warn'],
  parked: ['Readings parked', 'warn'],
  out_of_touch: ['Gateway out of touch', 'plain'],
  unknown: ['No recent reading', 'plain'],
  inactive: ['Inactive', 'plain'],
  removed: ['Removed', 'plain'],
};

function pollPeriodOf({ every_ms, poll_every_ms }: GatewayDetail['devices'][number]): string | null {
  if (!every_ms) return null;
  return poll_every_ms ? `${formatLength(poll_every_ms)}, recorded every ${formatLength(every_ms)}` : formatLength(every_ms);
}

function DeviceState({ state, state_reason }: GatewayDetail['devices'][number]): VNode {
  return (
    <>
      <Badge of={DEVICE_STATES[state]} />
      {state_reason && ` ${state_reason.split(', ').map(inWords).join(', ')}`}
    </>
  );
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
            ['State', (device) => <DeviceState {...device} />, 'wide'],
            ['Newest data', ({ last_data_at }) => last_data_at && <Age of={last_data_at} />],
            ['Model', ({ profile }) => profile],
            ['Polled every', pollPeriodOf, 'number'],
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
          ['State', ({ status }) => <Badge of={SECTION_STATES[status]} />, 'wide'],
          ['Reason', ({ reason }) => reason],
        ]}
      />
    </Card>
  );
}

function describeOutage({ from_time, to_time }: NonNullable<GatewayDetail['cloud_outage']>): string {
  if (!to_time) return `The cloud itself has not been receiving since ${formatTime(from_time)}.`;
  return `The cloud itself was down, ${formatSpan(from_time, to_time)}, and has not heard from this gateway since.`;
}

/** How much, when or where, for the problems that have such a detail. */
function detailOf(problem: GatewayDetail['problems'][number], gateway: GatewayDetail): string {
  const { unseen_loss: loss, parked, unexplained, clone_seen_at, cloud_outage, health } = gateway;
  if ((problem === 'cloud_outage' || problem === 'out_of_touch') && cloud_outage) return describeOutage(cloud_outage);
  if (problem === 'cloned' && clone_seen_at)
    return `Two gateways last ran under this id together on ${formatTime(clone_seen_at)}.`;
  if (problem === 'bus_overloaded') return `It skips polls on ${health?.overloaded_buses?.join(', ')}.`;
  if (problem === 'over_budget' || problem === 'budget_tight')
    return gateway.data_use ? `${budgetWarningOf(gateway.data_use)}.` : '';
  if (problem === 'parked') return `${formatCount(parked, 'record')}.`;
  if (problem === 'unexplained') return `${formatCount(unexplained, 'record')}.`;
  if (problem !== 'lost' || !loss) return '';
  const when = loss.from_time && loss.to_time ? `, ${formatSpan(loss.from_time, loss.to_time)}` : '';
  return `${capitalised(describeLoss(loss))}${when}: ${loss.reasons.map(inWords).join('; ')}.`;
}

function Problems({ gateway }: { gateway: GatewayDetail }): VNode[] {
  return gateway.problems.map((problem) => {
    const [words, tone, advice] = PROBLEMS[problem];
    return (
      <div key={problem} class={`notice gateway-notice ${tone}`}>
        <span>
          <strong>{words}.</strong> {detailOf(problem, gateway)} {advice}
        </span>
        {problem === 'lost' && (
          <DialogButton
            needs="operator"
            label="Mark as seen…"
            title="Mark this loss as seen?"
            verb="Mark as seen"
            onConfirm={() => ask(ofGateway(gateway.id, 'losses/seen'), { method: 'POST' })}
          >
            <p>{detailOf(problem, gateway)}</p>
            <p>It stays in the list of losses. A later loss shows again.</p>
          </DialogButton>
        )}
      </div>
    );
  });
}

export function GatewayPage({ id, query }: Omit<Address, 'page'>): VNode {
  const live = useAnswer<GatewayDetail>(ofGateway(id), OFTEN_MS);
  return (
    <>
      <Heading title={id} trail={[['Fleet', linkTo('')]]}>
        {live.data && (
          <div class="buttons">
            <a href={linkTo('config', id)}>Configuration</a>
            <DiagnosisLink gateway={id} />
            <a href={linkTo('admin', 'changes', { subject: id })}>Changes</a>
            <TokenButtons gateway={live.data} />
          </div>
        )}
      </Heading>
      <Loaded live={live}>
        {(gateway) => (
          <>
            {gateway.revoked_at && (
              <Notice tone="plain">
                Revoked on {formatTime(gateway.revoked_at)}. It cannot connect, and what is shown is what was last heard.
              </Notice>
            )}
            <Problems gateway={gateway} />
            <dl class="facts card">
              {VITALS.map(([label, cell]) => (
                <div key={label}>
                  <dt>{label}</dt>
                  <dd>{cell(gateway) ?? <span class="faint">Not known yet</span>}</dd>
                </div>
              ))}
            </dl>
            <Devices gateway={gateway} />
            <Site gateway={gateway} />
            <Token gateway={gateway} />
            <MobileData use={gateway.data_use} isOnline={gateway.link === 'online'} />
            <Parked key={id} gateway={gateway} />
            <Losses gateway={gateway} query={query} />
            <Settings gateway={gateway} />
            <Accounting gateway={gateway} query={query} />
          </>
        )}
      </Loaded>
    </>
  );
}
