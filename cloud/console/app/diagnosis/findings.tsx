// The devices that a scan proposes, each with a button that adds it to the configuration.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Additions } from '../../../../shared/diagnosis/proposal.ts';
import { messageOf } from '../../../../shared/errors.ts';
import type { Choices } from '../../../remote/diagnosis/choices.ts';
import { linkTo } from '../address.ts';
import type { GatewayDetail } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { OFTEN_MS, refresh, useAnswer } from '../live.ts';
import { Notice } from '../parts/basics.tsx';
import { useHasRole } from '../parts/caller.ts';
import { Table } from '../parts/table.tsx';

interface Props {
  gateway: string;
  /** The request's, in the API. */
  path: string;
  additions: Additions;
  choices: Choices;
}

export function Findings({ gateway, path, additions: { bus, devices }, choices }: Props): VNode {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState('');
  const [notes, setNotes] = useState<string[]>([]);
  const reporting = useAnswer<GatewayDetail>(ofGateway(gateway), OFTEN_MS).data?.devices ?? [];
  const isAdmin = useHasRole('admin');
  const obstacle = choices.configure_obstacle ?? (isAdmin ? null : 'it needs the admin role');
  const left = devices.filter(({ name }) => !choices.devices.includes(name) && !choices.coming.includes(name));

  function addButton(label: string, names?: string[]): VNode {
    async function add(): Promise<void> {
      setBusy(true);
      setProblem('');
      await ask<{ notes: string[] }>(`${path}/add`, { method: 'POST', body: { devices: names } }).then(
        (added) => setNotes(added.notes),
        (error) => setProblem(messageOf(error)),
      );
      setBusy(false);
      refresh();
    }
    return (
      <button type="button" class="primary" disabled={isBusy} onClick={add}>
        {label}
      </button>
    );
  }

  function outcomeOf(name: string): VNode | string | null {
    if (left.some((device) => device.name === name)) return obstacle ? null : addButton(`Add ${name}`, [name]);
    const device = reporting.find(({ id }) => id === `${gateway}.${name}`);
    const words = choices.devices.includes(name) ? 'Added.' : 'Added, and not yet confirmed by the gateway.';
    return (
      <span>
        {words} {device && <a href={linkTo('devices', device.id)}>Show its readings</a>}
      </span>
    );
  }

  return (
    <div class="preview">
      {devices.length > 0 && (
        <Table
          rows={devices}
          keyOf={({ name }) => name}
          columns={[
            ['Found', ({ unit }) => `Unit ${unit} on ${bus}`],
            ['Profile', ({ profile }) => profile],
            ['', ({ name }) => outcomeOf(name), 'actions'],
          ]}
        />
      )}
      {obstacle && left.length > 0 && <p class="faint">Adding is not possible: {obstacle}.</p>}
      {!obstacle && left.length > 1 && <p>{addButton(`Add all ${left.length}`)}</p>}
      {!obstacle && devices.length === 0 && !choices.buses.includes(bus) && <p>{addButton(`Add bus ${bus}`)}</p>}
      {notes.length > 0 && <Notice tone="warn">{notes.join(' ')}</Notice>}
      {choices.undone && left.length > 0 && <Notice tone="warn">{choices.undone}</Notice>}
      {problem && (
        <p class="notice bad" role="alert">
          {problem}
        </p>
      )}
    </div>
  );
}
