// Where readings are held or left out to save data: says so, and lets an operator have them at once for a while.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../../shared/errors.ts';
import type { liveSchema } from '../../../remote/live/live.ts';
import type { Answer } from '../answers.ts';
import { ask, ofDevice } from '../api.ts';
import { formatClock, formatLength } from '../format.ts';
import { OFTEN_MS, refresh, SELDOM_MS, useAnswer } from '../live.ts';
import { Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';

export type LiveData = Answer<typeof liveSchema>;

const savesData = ({ state, held_for_ms, record_every_ms }: LiveData): boolean =>
  state === 'no_room' || held_for_ms > 0 || record_every_ms !== null;

/** Undefined unless the gateway is online, and as a rule holds this device's readings or leaves some out. */
export function useLiveData(id: string): LiveData | undefined {
  const [isHeld, setHeld] = useState(true);
  const { data } = useAnswer<LiveData>(ofDevice(id, 'live'), isHeld ? OFTEN_MS : SELDOM_MS);
  if (data && savesData(data) !== isHeld) setHeld(!isHeld);
  return data?.link === 'online' && savesData(data) ? data : undefined;
}

function wordsOf({ state, until, held_for_ms, record_every_ms }: LiveData): string {
  if (state === 'no_room')
    return 'The gateway’s data budget holds readings back, and has no room for live data. Alarms come at once.';
  if (state === 'asked') return 'Waiting for the gateway to go live…';
  if (until) return `Live until ${formatClock(Date.parse(until))}. This uses more of the site’s data.`;
  const saving = held_for_ms
    ? `holds readings for up to ${formatLength(held_for_ms)}`
    : `records a reading every ${formatLength(record_every_ms ?? 0)}`;
  return `To save data, the gateway ${saving}. Alarms come at once.`;
}

export function LiveDataNotice({ id, of }: { id: string; of: LiveData }): VNode {
  const [sending, setSending] = useState<{ isBusy?: boolean; problem?: string }>({});
  const mayAsk = useHasRole('operator');
  const isOff = of.until === null;
  const hasNoRoom = of.state === 'no_room';

  async function toggle(): Promise<void> {
    setSending({ isBusy: true });
    try {
      await ask(ofDevice(id, 'live'), isOff ? { method: 'PUT', body: {} } : { method: 'DELETE' });
      setSending({});
    } catch (error) {
      setSending({ problem: messageOf(error) });
    }
    refresh();
  }

  return (
    <>
      <Notice tone={of.state === 'live' ? 'good' : hasNoRoom ? 'warn' : 'plain'}>
        <span role="status">{wordsOf(of)}</span>
        {mayAsk && !(hasNoRoom && isOff) && (
          <button type="button" disabled={sending.isBusy} onClick={toggle}>
            {isOff ? 'Go live' : 'End live data'}
          </button>
        )}
      </Notice>
      {sending.problem && <Notice tone="bad">{sending.problem}</Notice>}
    </>
  );
}
