import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { change, linkWith } from '../address.ts';
import { formatField, formatZone } from '../format.ts';
import { Choices } from '../parts/basics.tsx';
import { Dialog, type Fields } from '../parts/dialog.tsx';
import { fixedRange, moved, PRESETS, type Range, type Span } from './range.ts';

const MOVES = [
  { label: 'Earlier', path: 'M10 3 5 8l5 5', scale: 1, shift: -0.5 },
  { label: 'Zoom out', path: 'M3 8h10', scale: 2, shift: 0 },
  { label: 'Zoom in', path: 'M3 8h10M8 3v10', scale: 0.5, shift: 0 },
  { label: 'Later', path: 'm6 3 5 5-5 5', scale: 1, shift: 0.5 },
];

function choose({ from = '', to = '' }: Fields): void {
  if (!(Date.parse(from) < Date.parse(to))) throw new Error('The start must be before the end.');
  change(fixedRange(Date.parse(from), Date.parse(to)));
}

export function RangeBar({ range }: { range: Range }): VNode {
  const [editing, setEditing] = useState<Span | null>(null);
  const presets = [...PRESETS.keys()].map((name) => ({
    name,
    href: linkWith({ range: name, from: null, to: null }),
    isChosen: name === range.preset,
  }));
  return (
    <>
      <Choices label="Range" of={presets} />
      <span class="joined">
        {MOVES.map(({ label, path, scale, shift }) => (
          <button
            key={label}
            type="button"
            title={label}
            aria-label={label}
            disabled={shift > 0 && range.preset !== null}
            onClick={() => change(moved(range.span(), scale, shift))}
          >
            <svg viewBox="0 0 16 16" aria-hidden="true">
              <path d={path} />
            </svg>
          </button>
        ))}
      </span>
      <button type="button" onClick={() => setEditing(range.span())}>
        Dates…
      </button>
      {editing && (
        <Dialog title="Choose a range" verb="Show" onConfirm={choose} onClose={() => setEditing(null)}>
          <label>
            From
            <input type="datetime-local" name="from" step="1" defaultValue={formatField(editing.fromMs)} required />
          </label>
          <label>
            To
            <input type="datetime-local" name="to" step="1" defaultValue={formatField(editing.toMs)} required />
          </label>
          <p class="faint">In {formatZone()}.</p>
        </Dialog>
      )}
    </>
  );
}
