import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CommandRun, DeclaredCommand } from '../answers.ts';
import { ask, ofDevice } from '../api.ts';
import { formatTime } from '../format.ts';
import { OFTEN_MS, SELDOM_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Loaded } from '../parts/basics.tsx';
import { useMayOperate } from '../parts/caller.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Table } from '../parts/table.tsx';
import type { Worded } from '../words.ts';

const EXPIRY_SECONDS = 60;
const OUTCOMES: Record<CommandRun['outcome'], Worded> = {
  pending: ['Waiting for the gateway', 'info'],
  done: ['Done', 'good'],
  failed: ['Failed', 'bad'],
  expired: ['Expired, not run', 'plain'],
  unknown: ['May have run', 'warn'],
};

function askerOf({ source, alarm_name, requested_by }: CommandRun): string | null {
  return source === 'rule' ? `Rule “${alarm_name}”` : source === 'cli' ? 'A technician on site' : requested_by;
}

function Results({ id }: { id: string }): VNode {
  const live = useAnswer<{ results: CommandRun[] }>(ofDevice(id, 'command-results?limit=10'), OFTEN_MS);
  return (
    <Loaded live={live}>
      {({ results }) =>
        results.length === 0 ? (
          <Empty title="No command has been run" />
        ) : (
          <Table
            rows={results}
            columns={[
              ['Command', ({ name }) => name],
              [
                'Outcome',
                ({ outcome, detail }) => (
                  <>
                    <Badge of={OUTCOMES[outcome]} />
                    {outcome !== 'done' && <small>{detail}</small>}
                  </>
                ),
                'wide',
              ],
              ['When', ({ finished_at, requested_at }) => [finished_at ?? requested_at].map((at) => at && formatTime(at))],
              ['Asked by', askerOf],
            ]}
          />
        )
      }
    </Loaded>
  );
}

/** Nothing, for a device whose gateway declares no commands. */
export function CommandCard({ id }: { id: string }): VNode | null {
  const path = ofDevice(id, 'commands');
  const commands = useAnswer<{ commands: DeclaredCommand[] }>(path, SELDOM_MS).data?.commands ?? [];
  const mayOperate = useMayOperate();
  const [asked, setAsked] = useState<{ name: string; id: string } | null>(null);
  if (commands.length === 0) return null;

  // The id stays with the dialog, so confirming again after a lost answer cannot run the command twice.
  const open = (name: string): void => setAsked({ name, id: crypto.getRandomValues(new Uint32Array(3)).join('-') });
  const buttons = (
    <span class="badges">
      {mayOperate ? (
        commands.map(({ name }) => (
          <button key={name} type="button" onClick={() => open(name)}>
            {name}…
          </button>
        ))
      ) : (
        <span class="faint">Running one needs the operator role</span>
      )}
    </span>
  );
  return (
    <Card title="Commands" aside={buttons}>
      <Results id={id} />
      {asked && (
        <Dialog
          title={`Run ${asked.name} on ${id}?`}
          verb={`Run ${asked.name}`}
          isRisky
          onConfirm={() => ask(path, { method: 'POST', body: { ...asked, expires_in: `${EXPIRY_SECONDS}s` } })}
          onClose={() => setAsked(null)}
        >
          <p>
            This writes to the device. It runs at most once, and not at all unless it reaches the gateway within {EXPIRY_SECONDS}{' '}
            seconds.
          </p>
        </Dialog>
      )}
    </Card>
  );
}
