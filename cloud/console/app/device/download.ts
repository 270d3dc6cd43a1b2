// A device's readings as a file for a spreadsheet.
import { request, withQuery } from '../api.ts';
import { formatField, formatTime } from '../format.ts';
import { SELDOM_MS } from '../live.ts';
import type { Span } from './range.ts';

const MORE_THAN_A_HEADER = 1000;

export function saveFile(name: string, file: Blob): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SELDOM_MS);
}

/** The token goes in a header, so the file is fetched first and then handed to the browser. Returns what the user must know of it. */
export async function downloadCsv(id: string, variables: string[], { fromMs, toMs }: Span): Promise<string | undefined> {
  const [from, to] = [fromMs, toMs].map((ms) => new Date(ms).toISOString());
  const response = await request(withQuery('export', { device: id, variable: variables.join(), from, to, bom: true }));
  const file = await response.blob();
  const until = response.headers.get('holdfast-expired-until');
  const expired = until && `Retention has removed the single readings up to ${formatTime(until)}. Only their summaries are kept.`;
  if (!(await file.slice(0, MORE_THAN_A_HEADER).text()).trim().includes('\n'))
    return `No file was saved. ${expired ?? 'There are no readings in this range.'}`;
  saveFile(`${id}-${formatField(fromMs).slice(0, 10)}.csv`, file);
  return expired ? `The file is not complete. ${expired}` : undefined;
}
