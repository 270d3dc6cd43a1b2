import type { VNode } from 'preact';
import type { RuleGroup } from '../answers.ts';
import { ofDevice } from '../api.ts';
import { formatCount, formatLength, formatTime, SECOND_MS } from '../format.ts';
import { OFTEN_MS, useAnswer } from '../live.ts';
import type { Worded } from '../words.ts';
import { Badge, Empty, Light, Loaded } from './basics.tsx';

const MATCHES: Record<RuleGroup['match'], string> = {
  all: 'Triggers when all hold',
  any: 'Triggers when any holds',
  not: 'Triggers when none holds',
};

function stateOf({ triggered, enabled, refusal, status }: RuleGroup): Worded {
  if (triggered) return ['Triggered', 'bad'];
  if (refusal) return ['Refused by the gateway', 'warn'];
  if (!enabled) return ['Disabled', 'plain'];
  return status === 'pending' ? ['Not yet on the gateway', 'info'] : ['Normal', 'good'];
}

function resultOf({ enabled, result }: RuleGroup['rules'][number]): Worded {
  if (!enabled) return ['disabled', 'plain'];
  return result === null ? ['unknown', 'plain'] : result ? ['true', 'warn'] : ['false', 'plain'];
}

function Group({ group }: { group: RuleGroup }): VNode {
  const { name, description, refusal, rules, match, origin, last_trigger_time, trigger_count } = group;
  const notes = [
    (rules.length > 1 || match === 'not') && MATCHES[match],
    origin === 'cloud' ? 'Fleet rule' : 'From the gateway’s file',
    last_trigger_time && `Triggered ${formatCount(trigger_count, 'time')}, last on ${formatTime(last_trigger_time)}`,
  ];
  return (
    <li class="group">
      <div class="line">
        <h3>{name}</h3>
        <Badge of={stateOf(group)} />
      </div>
      {description && <p>{description}</p>}
      {refusal && <p>{refusal}</p>}
      <ul>
        {rules.map((rule) => (
          <li key={rule.text} class="line">
            <code>{rule.text}</code>
            <span class="faint">
              {rule.value && `saw ${rule.value}`}
              {rule.duration_counter_sec ? ` for ${formatLength(rule.duration_counter_sec * SECOND_MS)}` : ''}
            </span>
            <Light of={resultOf(rule)} />
          </li>
        ))}
      </ul>
      <small>{notes.filter(Boolean).join(' · ')}</small>
    </li>
  );
}

/** A device's groups, with each rule's result as the gateway last reported it. */
export function RuleGroups({ device }: { device: string }): VNode {
  const live = useAnswer<{ groups: RuleGroup[] }>(ofDevice(device, 'rules'), 2 * OFTEN_MS);
  return (
    <Loaded live={live}>
      {({ groups }) =>
        groups.length === 0 ? (
          <Empty title="No rules watch this device">
            Add them to the gateway’s file, or with <code>holdfast-cloud rules apply FILE</code>
          </Empty>
        ) : (
          <ul class="list">
            {groups.map((group) => (
              <Group key={`${group.origin}/${group.name}`} group={group} />
            ))}
            <li>
              <small>Results are as the gateway last reported them.</small>
            </li>
          </ul>
        )
      }
    </Loaded>
  );
}
