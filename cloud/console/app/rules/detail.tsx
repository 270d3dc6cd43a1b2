import type { VNode } from 'preact';
import type { Action } from '../../../../shared/rules/definition.ts';
import { describeAction } from '../../../../shared/rules/naming.ts';
import { describeSelector } from '../../../rules/selector-words.ts';
import { type Address, linkTo } from '../address.ts';
import { ask } from '../api.ts';
import { formatCount, formatTime } from '../format.ts';
import { Age, Badge, Card, Empty, Heading, Light, Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { DialogButton } from '../parts/dialog.tsx';
import { Pager, pageOf } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { LINKS } from '../words.ts';
import { PreviewCard } from './preview.tsx';
import { assignedDevices, countsOf, draftOf, RULE_STATES, type RuleDetail, statusOf } from './saved.ts';

const PAGE_SIZE = 25;

function Definition({ rule }: { rule: RuleDetail }): VNode {
  const { description, on_trigger, on_reset, notify_on_reset, multi_trigger, cooldown, priority, valid_from, valid_to } =
    draftOf(rule);
  const facts = {
    Description: description,
    Follows: describeSelector(rule),
    'On trigger': `${describeAction(on_trigger as Action)}${multi_trigger ? `, again every ${cooldown}` : ''}`,
    'On reset': notify_on_reset ? describeAction(on_reset as Action) : 'only recorded',
    'Valid from': valid_from && formatTime(valid_from),
    'Valid until': valid_to && formatTime(valid_to),
    Priority: String(priority),
    Edited: formatTime(rule.updated_at),
  };
  return (
    <Card title="Rule" aside={<a href={linkTo('admin', 'changes', { subject: rule.name })}>Who changed it</a>}>
      <div class="stack inset">
        <code class="summary">{rule.summary}</code>
        <dl class="rule-facts">
          {Object.entries(facts).map(
            ([label, text]) =>
              text && (
                <div key={label}>
                  <dt>{label}</dt>
                  <dd>{text}</dd>
                </div>
              ),
          )}
        </dl>
      </div>
    </Card>
  );
}

export function Counts({ rule }: { rule: Parameters<typeof countsOf>[0] }): VNode {
  const counts = countsOf(rule);
  return (
    <span class="badges">
      {counts.map((count) => (
        <Badge key={count[0]} of={count} />
      ))}
      {counts.length === 0 && <span class="faint">No devices</span>}
    </span>
  );
}

function Devices({ rule, page }: { rule: RuleDetail; page: number }): VNode {
  return (
    <Card title="Devices" aside={rule.devices.length > 0 && <Counts rule={rule} />}>
      {rule.devices.length === 0 ? (
        <Empty title="It runs nowhere">Edit the rule to choose its devices.</Empty>
      ) : (
        <Table
          rows={rule.devices.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
          keyOf={({ gateway_id, device_id }) => `${gateway_id}/${device_id}`}
          columns={[
            ['Device', ({ device_id }) => <a href={linkTo('rules', '', { device: device_id })}>{device_id}</a>],
            ['Status', ({ status, still_runs }) => <Badge of={statusOf(status, still_runs !== null)} />, 'wide'],
            ['Detail', ({ refusal, still_runs }) => refusal ?? (still_runs && `The gateway has: ${still_runs}`)],
            ['Gateway', ({ gateway_id }) => <a href={linkTo('gateways', gateway_id)}>{gateway_id}</a>],
            ['Link', ({ gateway_link }) => <Light of={LINKS[gateway_link]} />],
            ['Last heard', ({ gateway_heard_at }) => gateway_heard_at && <Age of={gateway_heard_at} />],
          ]}
        />
      )}
      <Pager name="page" page={page} size={PAGE_SIZE} total={rule.devices.length} />
    </Card>
  );
}

export function RuleDetailView({ rule, query }: { rule: RuleDetail; query: Address['query'] }): VNode {
  const { id, name, state, revision, outdated, removing } = rule;
  const [mayEdit, mayTry] = [useHasRole('admin'), useHasRole('operator')];
  const devices = assignedDevices(rule);
  const remove = async (): Promise<void> => {
    await ask(`rules/${id}?revision=${revision}`, { method: 'DELETE' });
    location.assign(linkTo('rules'));
  };
  return (
    <>
      <Heading title={name} trail={[['Rules', linkTo('rules')]]}>
        <span class="badges">
          <Badge of={RULE_STATES[state]} />
          {mayEdit && state !== 'removed' && (
            <button type="button" onClick={() => location.assign(linkTo('rules', String(id), { edit: 1 }))}>
              Edit
            </button>
          )}
          {mayEdit && (
            <button type="button" onClick={() => location.assign(linkTo('rules', 'new', { copy: id }))}>
              Copy
            </button>
          )}
          {state !== 'removed' && (
            <DialogButton
              needs="admin"
              label="Remove…"
              title={`Remove ${name}?`}
              verb="Remove the rule"
              isRisky
              onConfirm={remove}
            >
              <p>
                It is taken from {formatCount(devices.length, 'device')}. Its active alarms end, and its reset command is not run.
                A gateway that is offline keeps running it until it is back.
              </p>
            </DialogButton>
          )}
        </span>
      </Heading>
      {outdated + removing > 0 && (
        <Notice tone="warn">
          On {formatCount(outdated + removing, 'device')} the rule still runs as it was, commands included, until the gateway
          confirms the change.
        </Notice>
      )}
      {rule.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Definition rule={rule} />
      <Devices rule={rule} page={pageOf(query.page)} />
      {mayTry && state !== 'removed' && <PreviewCard syntax={rule.definition} devices={devices} />}
    </>
  );
}
