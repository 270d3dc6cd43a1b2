import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../../shared/errors.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount } from '../format.ts';
import { SELDOM_MS, useLoaded } from '../live.ts';
import { Card, Loaded, Notice } from '../parts/basics.tsx';
import { Check, Field } from '../parts/fields.tsx';

interface Found {
  devices: string[];
  next: string | null;
}

const SHOWN = 30;
const PAGE = 1000;

function find(search: string, limit: number, cursor?: string | null): Promise<Found> {
  return ask(withQuery('rules/devices', { search: search.trim(), limit, cursor }));
}

async function findAll(search: string): Promise<Set<string>> {
  const all = new Set<string>();
  let cursor: string | null = null;
  do {
    const page: Found = await find(search, PAGE, cursor);
    for (const id of page.devices) all.add(id);
    cursor = page.next;
  } while (cursor);
  return all;
}

export function DevicePicker({
  chosen,
  onChange,
  children,
}: {
  children: ComponentChildren;
  chosen: string[];
  onChange(change: (chosen: string[]) => string[]): void;
}): VNode {
  const [search, setSearch] = useState('');
  const [problem, setProblem] = useState('');
  // So that a device stays in its place when it is unticked.
  const [chosenAtFirst] = useState(() => chosen.slice(0, SHOWN));
  const live = useLoaded(`devices ${search}`, () => find(search, SHOWN), SELDOM_MS, { keep: true });
  const set = (ids: Set<string>, isChosen: boolean): void =>
    onChange((before) => (isChosen ? [...new Set([...before, ...ids])] : before.filter((id) => !ids.has(id))));
  const setAll = (isChosen: boolean): void => {
    setProblem('');
    if (!isChosen && search === '') onChange(() => []);
    else
      findAll(search).then(
        (ids) => set(ids, isChosen),
        (error) => setProblem(messageOf(error)),
      );
  };
  return (
    <Card title="Devices" aside={<span role="status">{formatCount(chosen.length)} chosen</span>}>
      <div class="stack inset">
        <Field
          label="Find devices"
          type="search"
          placeholder="Part of an id, a gateway or a project"
          value={search}
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
          onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
        />
        <Loaded live={live}>
          {({ devices, next }) => (
            <>
              <div class="picks">
                {[...new Set([...(search ? [] : chosenAtFirst), ...devices])].map((id) => (
                  <Check
                    key={id}
                    label={id}
                    checked={chosen.includes(id)}
                    onInput={({ currentTarget }) => set(new Set([id]), currentTarget.checked)}
                  />
                ))}
              </div>
              {devices.length === 0 && <p class="faint">No device matches. A device appears with its first record.</p>}
              {next && <small>There are more. Search to narrow the list. The buttons apply to all that match.</small>}
            </>
          )}
        </Loaded>
        {problem && <Notice tone="bad">{problem}</Notice>}
        <p class="buttons">
          <button type="button" onClick={() => setAll(true)}>
            Choose all{search && ' that match'}
          </button>
          <button type="button" onClick={() => setAll(false)}>
            Clear all{search && ' that match'}
          </button>
        </p>
        {children}
      </div>
    </Card>
  );
}
