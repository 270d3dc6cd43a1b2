// The demo's switches. This is a bundle of its own, which only the demo serves.
import { render, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { linkTo } from './address.ts';
import { formatCount } from './format.ts';
import { savedToken } from './session.ts';

const SWITCHES = { uplink_cut: 'Cut the uplink', meter_silent: 'Silence the meter', overvoltage: 'Cause an overvoltage' };
const EVERY_MS = 1000;

type State = Record<keyof typeof SWITCHES, boolean> & { connected: boolean; queued: number };

function newsOf({ connected, uplink_cut, queued }: State): string {
  if (uplink_cut) return `${formatCount(queued, 'record')} safe on the gateway`;
  return connected ? 'Uplink connected' : `Reconnecting, ${formatCount(queued)} queued`;
}

function Panel(): VNode | null {
  const [state, setState] = useState<State | null>(null);

  async function send(changes: Partial<State>): Promise<void> {
    if (!savedToken()) return setState(null);
    const headers = { authorization: `Bearer ${savedToken()}`, 'content-type': 'application/json' };
    const response = await fetch('demo/controls', { method: 'POST', headers, body: JSON.stringify(changes) }).catch(() => null);
    setState(response?.ok ? await response.json() : null);
  }

  useEffect(() => {
    void send({});
    setInterval(() => document.hidden || send({}), EVERY_MS);
  }, []);
  if (!state) return null;
  return (
    <aside class="demo" aria-label="Demo controls">
      <span>
        <strong>Demo</strong> with simulated data. Watch <a href={linkTo('devices', 'pump-07.main')}>pump-07.main</a> and:
      </span>
      {Object.entries(SWITCHES).map(([name, label]) => {
        const isOn = state[name as keyof typeof SWITCHES];
        return (
          <button key={name} type="button" role="switch" aria-checked={isOn} onClick={() => send({ [name]: !isOn })}>
            {label}
          </button>
        );
      })}
      <span class={`light ${state.connected ? 'good' : 'warn'}`}>{newsOf(state)}</span>
    </aside>
  );
}

render(<Panel />, document.body.appendChild(document.createElement('div')));
