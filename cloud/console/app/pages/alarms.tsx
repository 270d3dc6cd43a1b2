import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Address, change, linkTo, linkWith } from '../address.ts';
import type { Alarm, Device } from '../answers.ts';
import { ask, withQuery } from '../api.ts';
import { rangeAround } from '../device/range.ts';
import { formatCount, formatLength, formatTime } from '../format.ts';
import { OFTEN_MS, SELDOM_MS, useAnswer } from '../live.ts';
import { Badge, Card, Choices, Empty, Heading, Loaded } from '../parts/basics.tsx';
import { useMayOperate } from '../parts/caller.ts';
import { Dialog } from '../parts/dialog.tsx';
import { RuleGroups } from '../parts/rule-groups.tsx';
import type { Worded } from '../words.ts';

const PAGE_SIZE = 50;
const VIEWS = [
  { show: undefined, name: 'All', filter: {}, empty: 'The inbox is empty' },
  { show: 'active', name: 'Active', filter: { active: true }, empty: 'No alarm is active' },
  { show: 'new', name: 'Unacknowledged', filter: { acknowledged: false }, empty: 'Everything is acknowledged' },
] as const;

function kindOf({ active, transition, repeat }: Alarm): Worded {
  if (active) return ['Active', 'bad'];
  return transition === 'reset' ? ['Reset', 'good'] : [repeat ? 'Repeated' : 'Triggered', 'plain'];
}

function Entry({ alarm, onAcknowledge }: { alarm: Alarm; onAcknowledge?: () => void }): VNode {
  const { name, summary, device_id, event_time, received_time, acknowledged_at, acknowledged_by, note } = alarm;
  const eventMs = Date.parse(event_time);
  const variable = [...new Set(alarm.causes.flatMap((cause) => cause.variable ?? []))].join();
  const lateMs = Date.parse(received_time) - eventMs;
  return (
    <li class={alarm.active ? 'alarm active' : 'alarm'}>
      <div>
        <div class="badges">
          <h3>{name}</h3>
          <Badge of={kindOf(alarm)} />
          {alarm.historical && <Badge of={[`Historical${lateMs > 0 ? `: arrived ${formatLength(lateMs)} late` : ''}`, 'info']} />}
          {alarm.clock === 'unsynced' && <Badge of={['Time uncertain', 'warn']} />}
        </div>
        <p>{summary}</p>
        <small>
          {formatTime(event_time)} ·{' '}
          <a href={linkTo('devices', device_id, { variable, ...(!alarm.active && rangeAround(eventMs, eventMs)) })}>
            {device_id}
          </a>{' '}
          · <a href={linkWith({ rules: device_id })}>Rules</a>
        </small>
        {acknowledged_at && (
          <small class="acknowledged">
            Acknowledged by {acknowledged_by} on {formatTime(acknowledged_at)}
            {note && <q>{note}</q>}
          </small>
        )}
      </div>
      {!acknowledged_at && onAcknowledge && (
        <button type="button" onClick={onAcknowledge}>
          Acknowledge…
        </button>
      )}
    </li>
  );
}

function Rules({ device }: { device?: string }): VNode {
  const devices = useAnswer<{ devices: Device[] }>('devices?limit=200', 10 * SELDOM_MS).data?.devices ?? [];
  const shown = device ?? devices[0]?.device_id;
  const picker = (
    <>
      <input
        key={shown}
        type="text"
        list="devices"
        aria-label="Show the rules of this device"
        placeholder="Device id"
        defaultValue={shown}
        onChange={({ currentTarget }) => change({ rules: currentTarget.value.trim() })}
      />
      <datalist id="devices">
        {devices.map(({ device_id }) => (
          <option key={device_id} value={device_id} />
        ))}
      </datalist>
    </>
  );
  return (
    <Card title="Rules" aside={picker}>
      {shown ? <RuleGroups device={shown} /> : <Empty title="No devices yet" />}
    </Card>
  );
}

export function AlarmsPage({ query }: Pick<Address, 'query'>): VNode {
  const { gateway, device, before } = query;
  const view = VIEWS.find(({ show }) => show === query.show) ?? VIEWS[0];
  // An alarm is active whether or not its rule sends it to the inbox.
  const list = view.show === 'active' ? 'transitions' : 'alarms';
  const live = useAnswer<Partial<Record<typeof list, Alarm[]>> & { next: number | null }>(
    withQuery(list, { ...view.filter, gateway, device, cursor: before, limit: PAGE_SIZE }),
    OFTEN_MS,
  );
  const alarms = live.data?.[list] ?? [];
  const open = useMayOperate() ? alarms.filter(({ inbox, acknowledged_at }) => inbox && !acknowledged_at) : [];
  const [asked, setAsked] = useState<Alarm[]>([]);
  const views = VIEWS.map(({ show, name }) => ({ name, href: linkWith({ show, before: null }), isChosen: show === view.show }));
  const acknowledgeAll = open.length > 1 && (
    <button type="button" onClick={() => setAsked(open)}>
      Acknowledge these {open.length}…
    </button>
  );
  return (
    <>
      <Heading title="Alarms">
        {(gateway ?? device) && (
          <span>
            Only those of <strong>{device ?? gateway}</strong>.{' '}
            <a href={linkWith({ gateway: null, device: null, before: null })}>Show the whole fleet</a>
          </span>
        )}
        <Choices label="Filter the inbox" of={views} />
      </Heading>
      <div class="pair uneven">
        <Card title="Inbox" aside={acknowledgeAll}>
          <Loaded live={live}>
            {() =>
              alarms.length === 0 ? (
                <Empty title={view.empty}>
                  A rule’s alarms come here when its action has <code>inbox: true</code>
                </Empty>
              ) : (
                <ul class="list">
                  {alarms.map((alarm) => (
                    <Entry
                      key={alarm.id}
                      alarm={alarm}
                      onAcknowledge={open.includes(alarm) ? () => setAsked([alarm]) : undefined}
                    />
                  ))}
                </ul>
              )
            }
          </Loaded>
          {(before || live.data?.next) && (
            <footer class="pager">
              <button type="button" disabled={!before} onClick={() => change({ before: null })}>
                Newest
              </button>
              <button type="button" disabled={!live.data?.next} onClick={() => change({ before: live.data?.next })}>
                Older
              </button>
            </footer>
          )}
        </Card>
        <Rules device={query.rules ?? device ?? alarms[0]?.device_id} />
      </div>
      {asked[0] && (
        <Dialog
          title={`Acknowledge ${asked.length > 1 ? formatCount(asked.length, 'alarm') : `“${asked[0].name}”`}?`}
          verb="Acknowledge"
          onConfirm={({ note }) => ask('alarms/acknowledge', { method: 'POST', body: { ids: asked.map(({ id }) => id), note } })}
          onClose={() => setAsked([])}
        >
          <p>This tells others that it has been seen. An alarm stays active until its rule resets.</p>
          <label>
            Note (optional)
            <input type="text" name="note" maxLength={1000} autocomplete="off" />
          </label>
        </Dialog>
      )}
    </>
  );
}
