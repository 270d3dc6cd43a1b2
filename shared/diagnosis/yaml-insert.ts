// Adds to a YAML file by inserting text, so that every other byte stays as its author wrote it.
import {
  type Document,
  isCollection,
  isMap,
  isPair,
  isScalar,
  type Node,
  type Pair,
  parseDocument,
  stringify,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml';

/** An entry of a mapping or a list, in both of YAML's styles. */
export interface Entry {
  /** Its lines in a block, not indented. */
  block: string[];
  /** Its text between brackets. */
  flow: string;
}

export function flow(value: unknown): string {
  return stringify(value, { collectionStyle: 'flow', lineWidth: 0, blockQuote: false }).trim();
}

export function keyEntry(key: string, value: unknown): Entry {
  const text = `${flow(key)}: ${flow(value)}`;
  return { block: [text], flow: text };
}

function parse(text: string): Document {
  // With every scalar taken as text, a bus named 1 is found by its name.
  return parseDocument(text, { schema: 'failsafe', uniqueKeys: false });
}

function splice(text: string, start: number, end: number, insert: string): string {
  return text.slice(0, start) + insert.replaceAll('\n', text.includes('\r\n') ? '\r\n' : '\n') + text.slice(end);
}

function rangeOf(node: unknown): [start: number, end: number] {
  const [start = 0, end = 0] = (node as Node | null)?.range ?? [];
  return [start, end];
}

function lineEndAt(text: string, offset: number): number {
  return offset + text.slice(offset).search(/\r?\n|$/);
}

/** Puts the lines after the one that has `offset`, and after the comments that follow it further in than `indent`. */
function insertLines(text: string, offset: number, indent: number, lines: string[]): string {
  const lineEnd = lineEndAt(text, offset);
  const comments = new RegExp(`^(?:(?:\\r?\\n *)*\\r?\\n {${indent + 1},}#[^\\r\\n]*)*`).exec(text.slice(lineEnd))?.[0] ?? '';
  const at = lineEnd + comments.length;
  return splice(text, at, at, lines.map((line) => `\n${' '.repeat(indent)}${line}`).join(''));
}

function append(text: string, collection: YAMLMap | YAMLSeq, entry: Entry): string {
  const [start, end] = rangeOf(collection);
  const last = collection.items.at(-1);
  if (!collection.flow) {
    const lastCharacter = text.slice(0, end).trimEnd().length - 1;
    return insertLines(text, lastCharacter, start - text.lastIndexOf('\n', start) - 1, entry.block);
  }
  const at = last ? rangeOf(isPair(last) ? (last.value ?? last.key) : last)[1] : start + 1;
  return splice(text, at, at, `${last ? ', ' : ''}${entry.flow}`);
}

function pairIn(map: unknown, key: string): Pair | undefined {
  return isMap(map) ? map.items.find((pair) => isScalar(pair.key) && pair.key.value === key) : undefined;
}

/** Adds the entry to a top-level section, which may be missing or empty. The caller checks the result. */
export function addToSection(text: string, section: string, entry: Entry): string {
  const root = parse(text).contents;
  const pair = pairIn(root, section);
  const isList = entry.block[0]?.startsWith('- ');
  if (!pair && isMap(root) && root.flow) {
    return append(text, root, { block: [], flow: `${section}: ${isList ? `[${entry.flow}]` : `{ ${entry.flow} }`}` });
  }
  const indented = entry.block.map((line) => `  ${line}`);
  if (!pair)
    return splice(
      text,
      text.length,
      text.length,
      `${/(^|\n)$/.test(text) ? '' : '\n'}${[`${section}:`, ...indented].join('\n')}\n`,
    );
  if (isCollection(pair.value) && (pair.value.items.length > 0 || (root as YAMLMap).flow)) return append(text, pair.value, entry);
  const [start, end] = rangeOf(pair.value);
  // `[]` and `null` make way for a block. An alias stays, and the result is then refused.
  const emptied = isCollection(pair.value) || isScalar(pair.value) ? splice(text, start, end, '') : text;
  return insertLines(emptied, rangeOf(pair.key)[0], 2, entry.block);
}

/** Sets a key of the mapping at `path`. */
export function setKey(text: string, path: string[], key: string, value: unknown): string {
  const map = parse(text).getIn(path, true);
  if (!isMap(map)) return text;
  const pair = pairIn(map, key);
  return pair ? splice(text, ...rangeOf(pair.value), flow(value)) : append(text, map, keyEntry(key, value));
}
