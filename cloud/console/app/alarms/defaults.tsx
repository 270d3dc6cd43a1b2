import type { VNode } from 'preact';
import type { defaultAlarmSchema } from '../../../alarms/defaults.ts';
import { linkTo } from '../address.ts';
import type { Answer } from '../answers.ts';
import { ask } from '../api.ts';
import { formatLength, MINUTE_MS, SECOND_MS } from '../format.ts';
import { SOMETIMES_MS, useAnswer } from '../live.ts';
import { Badge, Card, Heading, Loaded } from '../parts/basics.tsx';
import { DialogButton, type Fields } from '../parts/dialog.tsx';
import { Check, Field, TextArea } from '../parts/fields.tsx';
import { checkedRoles, RoleChecks } from '../parts/role-checks.tsx';

type DefaultAlarm = Answer<typeof defaultAlarmSchema>;

const ABOUT: Record<DefaultAlarm['kind'], string> = {
  silence:
    'Raised when nothing has been heard from a gateway, and ended when it is back. Time when the cloud itself was down does not count. ' +
    'It is raised beside any silence rule of your own.',
  loss: 'Raised when a gateway has lost records, and ended when somebody acknowledges it or marks the loss as seen.',
  rollout:
    'Raised when failures halt a rollout, at the gateway that failed last. ' +
    'It ends when the rollout is resumed, a later one takes its place, or somebody acknowledges it.',
};

function save({ kind, except_gateways }: DefaultAlarm, fields: Fields): Promise<unknown> {
  const excepted = fields.except?.split(/[\s,]+/).filter(Boolean) ?? [];
  const body = {
    enabled: fields.enabled === 'on',
    after: fields.after,
    notify: checkedRoles(fields),
    turn_off_for: excepted.filter((id) => !except_gateways.includes(id)),
    turn_on_for: except_gateways.filter((id) => !excepted.includes(id)),
  };
  return ask(`default-alarms/${kind}`, { method: 'PATCH', body });
}

function Settings({ alarm }: { alarm: DefaultAlarm }): VNode {
  const { kind, name, enabled, after_ms, notify, except_gateways } = alarm;
  const after = after_ms % MINUTE_MS === 0 ? `${after_ms / MINUTE_MS}m` : `${after_ms / SECOND_MS}s`;
  const edit = (
    <DialogButton
      needs="admin"
      label="Change…"
      title={`Change “${name}”`}
      verb="Save"
      onConfirm={(fields) => save(alarm, fields)}
    >
      <Check label="Raise this alarm" name="enabled" defaultChecked={enabled} />
      <Field label="Wait" hint="With its unit, such as 90s, 30m or 2h" type="text" name="after" required defaultValue={after} />
      <RoleChecks legend="Tell the contacts with these roles" roles={notify} />
      <TextArea
        label="Off for these gateways"
        hint="One id on each line"
        name="except"
        defaultValue={except_gateways.join('\n')}
      />
    </DialogButton>
  );
  return (
    <Card title={name} aside={edit}>
      <div class="padded">
        <p>{ABOUT[kind]}</p>
        <dl class="facts">
          <div>
            <dt>State</dt>
            <dd>
              <Badge of={enabled ? ['On', 'good'] : ['Off for the whole fleet', 'warn']} />
            </dd>
          </div>
          <div>
            <dt>Waits</dt>
            <dd>{formatLength(after_ms)}</dd>
          </div>
          <div>
            <dt>Tells</dt>
            <dd>{notify.join(', ') || 'Nobody'}</dd>
          </div>
          <div>
            <dt>Off for</dt>
            <dd>{except_gateways.join(', ') || (enabled ? 'No gateway' : 'Every gateway')}</dd>
          </div>
        </dl>
      </div>
    </Card>
  );
}

export function DefaultAlarms(): VNode {
  const live = useAnswer<{ default_alarms: DefaultAlarm[] }>('default-alarms', SOMETIMES_MS);
  return (
    <>
      <Heading title="Default alarms" trail={[['Alarms', linkTo('alarms')]]} />
      <Loaded live={live}>
        {({ default_alarms }) => default_alarms.map((alarm) => <Settings key={alarm.kind} alarm={alarm} />)}
      </Loaded>
    </>
  );
}
