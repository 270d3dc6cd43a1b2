/** Text of many lines for a terminal: no control character in it can move the cursor or change the screen. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}
