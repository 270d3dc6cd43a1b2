/** The items of a field in which they are typed with commas. */
export function listIn(text = ''): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}
