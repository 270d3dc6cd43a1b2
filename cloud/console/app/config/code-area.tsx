import type { Ref, VNode } from 'preact';

interface Props {
  label: string;
  text: string;
  /** Numbers, from 1, of the lines to mark. */
  faulty: number[];
  isReadOnly: boolean;
  area?: Ref<HTMLTextAreaElement>;
  onChange(text: string): void;
}

const LEAST_ROWS = 8;

/** Text with its lines numbered. It is as tall as the text, so the numbers need no scrolling of their own. */
export function CodeArea({ label, text, faulty, isReadOnly, area, onChange }: Props): VNode {
  const lines = text.split('\n');
  return (
    <div class="code-area">
      <div aria-hidden="true">
        {lines.map((_, index) => (
          <span key={index} class={faulty.includes(index + 1) ? 'faulty' : undefined}>
            {index + 1}
          </span>
        ))}
      </div>
      <textarea
        ref={area}
        aria-label={label}
        aria-invalid={faulty.length > 0}
        rows={Math.max(LEAST_ROWS, lines.length + 1)}
        wrap="off"
        spellcheck={false}
        autocapitalize="off"
        readOnly={isReadOnly}
        value={text}
        onInput={({ currentTarget }) => onChange(currentTarget.value)}
      />
    </div>
  );
}

export function selectLine(area: HTMLTextAreaElement, line: number): void {
  const lines = area.value.split('\n');
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
}
