// For a gateway that holds its readings to save data: says so, and lets an operator have them at once for a while.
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

/** Undefined unless the gateway is online and holds its readings as a rule. */
export function useLiveData(id: string): LiveData | undefined {
  const [isHeld, setHeld] = useState(true);
  const { data } = useAnswer<LiveData>(ofDevice(id, 'live'), isHeld ? OFTEN_MS : SELDOM_MS);
  if (data && Boolean(data.held_for_ms) !== isHeld) setHeld(!isHeld);
  return data?.link === 'online' && data.held_for_ms > 0 ? data : undefined;
}

function wordsOf({ state, until, held_for_ms }: LiveData): string {
  if (state === 'asked') return 'Waiting for the gateway to go live…';
  if (until) return `Live until ${formatClock(Date.parse(until))}. This uses more of the site’s data.`;
  return `To save data, the gateway holds readings for up to ${formatLength(held_for_ms)}. Alarms come at once.`;
}

export function LiveDataNotice({ id, of }: { id: string; of: LiveData }): VNode {
  const [sending, setSending] = useState<{ isBusy?: boolean; problem?: string }>({});
  const mayAsk = useHasRole('operator');
  const isOff = of.state === 'off';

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
      <Notice tone={of.state === 'live' ? 'good' : 'plain'}>
        <span role="status">{wordsOf(of)}</span>
        {mayAsk && (
          <button type="button" disabled={sending.isBusy} onClick={toggle}>
            {isOff ? 'Go live' : 'End live data'}
          </button>
        )}
      </Notice>
      {sending.problem && <Notice tone="bad">{sending.problem}</Notice>}
    </>
  );
}
