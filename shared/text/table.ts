export type Cell = string | number | boolean | null | undefined;

/** Aligned columns for a terminal. Control characters in a cell cannot move the cursor or break the row. */
export function formatTable(rows: Cell[][]): string {
  const texts = rows.map((row) => row.map((cell) => String(cell ?? '-').replace(/\p{Cc}/gu, ' ')));
  const widths: number[] = [];
  for (const row of texts) {
    row.forEach((text, column) => {
      widths[column] = Math.max(widths[column] ?? 0, text.length);
    });
  }
  return texts
    .map((row) =>
      row
        .map((text, column) => text.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
