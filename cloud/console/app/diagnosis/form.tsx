// Asks a gateway for a diagnosis. Each field stands for an option of the command of that name.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Operation } from '../../../../shared/diagnosis/operations.ts';
import { messageOf } from '../../../../shared/errors.ts';
import type { Choices } from '../../../remote/diagnosis/choices.ts';
import { change } from '../address.ts';
import { ask, ofGateway } from '../api.ts';
import { refresh } from '../live.ts';
import { useHasRole } from '../parts/caller.ts';
import { DialogButton, type Fields } from '../parts/dialog.tsx';
import { Check, Field, Select } from '../parts/fields.tsx';

type Looking = Exclude<Operation, 'restart'>;

const LOOKING: [Looking, string][] = [
  ['doctor', 'Check everything'],
  ['status', 'Show its status'],
  ['scan', 'Scan for devices'],
  ['read', 'Read a device now'],
  ['probe', 'Read raw registers'],
  ['trace', 'Trace the frames on a bus'],
  ['logs', 'Show its recent log'],
  ['bundle', 'Fetch a support bundle'],
];
const ELSEWHERE = [
  ['--tcp', 'Another Modbus TCP address'],
  ['--rtu-over-tcp', 'Another converter (RTU over TCP)'],
  ['--rtu', 'Another serial port'],
] as const;
const TABLES = ['holding', 'input', 'coil', 'discrete'];

/** A field is named after its option. `operand` and `more` go as they are. */
function argumentsOf({ operand, bus, address, more = '', ...options }: Fields): string[] {
  const where = bus?.startsWith('--') ? { [bus]: address } : { '--bus': bus };
  const given = Object.entries({ ...where, ...options }).filter(([name, value]) => name.startsWith('--') && value?.trim());
  return [
    ...(operand ? [operand] : []),
    ...given.flatMap(([name, value = '']) => (name === '--trace' ? [name] : [name, value.trim()])),
    ...more.split(/\s+/).filter(Boolean),
  ];
}

async function send(gateway: string, operation: Operation, args: string[]): Promise<void> {
  const body = { operation, arguments: args };
  const { id } = await ask<{ id: number }>(ofGateway(gateway, 'diagnoses'), { method: 'POST', body });
  change({ request: id });
  refresh();
}

/** A list where the cloud knows the gateway's configuration, and otherwise a name to type. */
function Named({ label, name, of }: { label: string; name: string; of: string[] }): VNode {
  return of.length > 0 ? (
    <Select label={label} name={name} options={of} defaultValue={of[0]} />
  ) : (
    <Field label={label} name={name} />
  );
}

function BusFields({ buses, configure_obstacle }: Choices): VNode {
  const mayLookElsewhere = useHasRole('admin') && configure_obstacle === null;
  const [bus, setBus] = useState(buses[0] ?? ELSEWHERE[0][0]);
  if (!mayLookElsewhere) return <Named label="Bus" name="bus" of={buses} />;
  return (
    <>
      <Select
        label="Bus"
        name="bus"
        options={[...buses, ...ELSEWHERE]}
        value={bus}
        onInput={(event) => setBus(event.currentTarget.value)}
      />
      {bus === '--rtu' && <Field label="Port" name="address" required placeholder="/dev/ttyUSB0" />}
      {bus.endsWith('tcp') && bus.startsWith('--') && (
        <Field label="Host and port" name="address" required placeholder="192.0.2.10:502" />
      )}
    </>
  );
}

const More = ({ example }: { example: string }): VNode => <Field label="More options" name="more" placeholder={example} />;

const FIELDS: Partial<Record<Looking, (choices: Choices) => VNode>> = {
  scan: (choices) => (
    <>
      <BusFields {...choices} />
      <Field label="Unit ids" name="--units" placeholder="All, or 1-20" />
      <More example="--baud all --parity all" />
    </>
  ),
  read: ({ devices }) => (
    <>
      <Named label="Device" name="operand" of={devices} />
      <Check label="Show the frames" name="--trace" />
    </>
  ),
  probe: (choices) => (
    <>
      <BusFields {...choices} />
      <Field label="Unit id" name="--unit" inputMode="numeric" defaultValue="1" />
      <Select label="Table" name="--table" options={TABLES} defaultValue="holding" />
      <Field label="First address" name="--address" defaultValue="0" />
      <Field label="Count" name="--count" inputMode="numeric" defaultValue="4" />
      <More example="--expect 230.1" />
    </>
  ),
  trace: ({ buses }) => (
    <>
      <Named label="Bus" name="operand" of={buses} />
      <Field label="Frames" name="--frames" inputMode="numeric" defaultValue="100" />
    </>
  ),
  logs: () => <Field label="Lines" name="--lines" inputMode="numeric" defaultValue="100" />,
};

export function RequestForm({ gateway, choices }: { gateway: string; choices: Choices }): VNode {
  const [operation, setOperation] = useState<Looking>('doctor');
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState('');
  const OwnFields = FIELDS[operation];

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Fields;
    setBusy(true);
    setProblem('');
    await send(gateway, operation, argumentsOf(fields)).catch((error) => setProblem(messageOf(error)));
    setBusy(false);
  }

  return (
    <form class="filters" onSubmit={submit}>
      <Select
        label="Ask it to"
        options={LOOKING}
        value={operation}
        onInput={(event) => setOperation(event.currentTarget.value as Looking)}
      />
      {OwnFields && <OwnFields {...choices} />}
      <button type="submit" class="primary" disabled={isBusy}>
        Run
      </button>
      {problem && (
        <p class="notice bad" role="alert">
          {problem}
        </p>
      )}
    </form>
  );
}

export function RestartButton({ gateway }: { gateway: string }): VNode {
  return (
    <DialogButton
      needs="admin"
      label="Restart…"
      title={`Restart Holdfast on ${gateway}?`}
      verb="Restart"
      isRisky
      onConfirm={() => send(gateway, 'restart', [])}
    >
      <p>It keeps all that it has measured. For a few seconds it reads no meter and judges no rule.</p>
    </DialogButton>
  );
}
