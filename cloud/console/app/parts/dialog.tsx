import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../../shared/errors.ts';
import { refresh } from '../live.ts';

export type Fields = Record<string, string | undefined>;

interface Props {
  title: string;
  /** The words on the button that does it. */
  verb: string;
  isRisky?: boolean;
  /** A rejection is shown, and the dialog stays open. */
  onConfirm(fields: Fields): unknown;
  onClose(): void;
  children: ComponentChildren;
}

/** Asks before doing. The browser traps the focus, closes on Escape and gives the focus back. */
export function Dialog({ title, verb, isRisky, onConfirm, onClose, children }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState('');
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    setBusy(true);
    try {
      await onConfirm(Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Fields);
      dialog.current?.close();
      refresh();
    } catch (error) {
      setProblem(messageOf(error));
      setBusy(false);
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        {children}
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={isRisky ? 'primary risky' : 'primary'} disabled={isBusy}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
