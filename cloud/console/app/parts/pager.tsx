import type { VNode } from 'preact';
import { change } from '../address.ts';
import { formatCount } from '../format.ts';

/** The page, from 0, that a part of the address names. */
export function pageOf(text: string | undefined): number {
  return /^[1-9]\d{0,5}$/.test(text ?? '') ? Number(text) - 1 : 0;
}

/** `name` is the part of the address that holds the page. */
export function Pager({ name, page, size, total }: { name: string; page: number; size: number; total: number }): VNode | null {
  if (page === 0 && total <= size) return null;
  const turnTo = (next: number): void => change({ [name]: next > 0 ? next + 1 : null });
  return (
    <footer class="pager">
      <span>
        {formatCount(Math.min(total, page * size + 1))} to {formatCount(Math.min(total, (page + 1) * size))} of{' '}
        {formatCount(total)}
      </span>
      <button type="button" disabled={page === 0} onClick={() => turnTo(Math.min(page, Math.ceil(total / size)) - 1)}>
        Previous
      </button>
      <button type="button" disabled={(page + 1) * size >= total} onClick={() => turnTo(page + 1)}>
        Next
      </button>
    </footer>
  );
}
