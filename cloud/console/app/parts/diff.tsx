import type { VNode } from 'preact';

function kindOf(line: string): string | undefined {
  if (/^(--- |\+\+\+ |@@ |\\ )/.test(line)) return 'faint';
  return line.startsWith('+') ? 'added' : line.startsWith('-') ? 'removed' : undefined;
}

/** A difference in unified format. */
export function Diff({ text }: { text: string }): VNode {
  if (!text) return <p class="faint">There is no difference.</p>;
  return (
    <pre class="diff">
      {text
        .trimEnd()
        .split('\n')
        .map((line, index) => (
          <span key={index} class={kindOf(line)}>
            {`${line}\n`}
          </span>
        ))}
    </pre>
  );
}
