import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type * as z from 'zod';
import { messageOf, UsageError } from '../errors.ts';

export type YamlPath = readonly PropertyKey[];

export interface Problem {
  file: string;
  line: number;
  message: string;
}

export class InvalidFile extends UsageError {
  constructor(readonly problems: Problem[]) {
    super(problems.map(({ file, line, message }) => `${file}:${line}: ${message}`).join('\n'));
  }
}

const MAX_CHARACTERS = 4 * 2 ** 20;
// `id: 0123` and `name: 1e3` are names, although YAML would read them as numbers.
const TEXT_KEYS = new Set(['id', 'name', 'device', 'bus', 'variable', 'command', 'template', 'description']);

const TAB_INDENT = /^ *\t\s*[^\s#]/;
const TAB_ADVICE = 'is indented with a tab; YAML needs spaces';
const NO_BREAK_SPACE = /^ *(?:- *)?(?:[\w.-]+: *)?\u00a0/;
const NO_BREAK_ADVICE = 'has a no-break space, as text copied from a web page may; type a plain one';

/** A YAML file being validated piece by piece, so that one run reports every problem, each with its line. */
export class YamlFile {
  readonly problems: Problem[] = [];
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #root: unknown;

  /** Throws InvalidFile when the text is not YAML, since nothing further can then be checked. */
  constructor(
    readonly name: string,
    text: string,
  ) {
    if (text.length > MAX_CHARACTERS) throw new UsageError(`${name}: larger than the limit of 4 MiB`);
    if (text.includes('\0')) throw new UsageError(`${name}: not UTF-8 text. Save it as UTF-8.`);
    this.#document = parseDocument(text.replace(/\r\n?/g, '\n'), { lineCounter: this.#lines, prettyErrors: false, merge: true });
    for (const { pos, message } of this.#document.errors) this.#reportAt(pos[0], message);
    this.#explainInvisibles(text);
    this.throwIfInvalid();
    try {
      visit(this.#document, {
        Pair(_, { key, value }): void {
          const isName = isScalar(key) && TEXT_KEYS.has(String(key.value));
          if (isName && isScalar(value) && value.value !== null && typeof value.value !== 'string') value.value = value.source;
        },
      });
      this.#root = this.#document.toJS({ maxAliasCount: 10_000 });
    } catch (error) {
      this.#reportAt(0, messageOf(error));
      this.throwIfInvalid();
    }
  }

  valueAt(path: YamlPath): unknown {
    return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], this.#root);
  }

  /** The value at `path` if it fits the schema. Otherwise its problems are noted and the result is undefined. */
  parse<T>(path: YamlPath, schema: z.ZodType<T>): T | undefined {
    const result = schema.safeParse(this.valueAt(path));
    for (const issue of result.error?.issues ?? []) {
      const where = [...path, ...issue.path];
      if (issue.code === 'unrecognized_keys') for (const key of issue.keys) this.report([...where, key], 'unknown key');
      else this.report(where, this.valueAt(where) === undefined && issue.code !== 'custom' ? 'is required' : issue.message);
    }
    return result.data;
  }

  report(path: YamlPath, message: string): void {
    const name = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
    this.#reportAt(this.#offsetOf(path), name ? `${name.replace(/^\./, '')}: ${message}` : message);
  }

  throwIfInvalid(): void {
    if (this.problems.length === 0) return;
    throw new InvalidFile(this.problems.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line));
  }

  /** The parser's own complaints about these point at anything but the cause. */
  #explainInvisibles(text: string): void {
    const isBroken = this.problems.length > 0;
    const causes = text.split(/\r\n?|\n/).flatMap((content, index) => {
      const message = NO_BREAK_SPACE.test(content) ? NO_BREAK_ADVICE : isBroken && TAB_INDENT.test(content) && TAB_ADVICE;
      return message ? [{ file: this.name, line: index + 1, message }] : [];
    });
    if (causes.length > 0) this.problems.splice(0, this.problems.length, ...causes);
  }

  #reportAt(offset: number, message: string): void {
    this.problems.push({ file: this.name, line: Math.max(1, this.#lines.linePos(offset).line), message });
  }

  /** Where the deepest part of `path` that exists begins. */
  #offsetOf(path: YamlPath): number {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const key of path) {
      if (isAlias(node)) node = node.resolve(this.#document);
      const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key) : undefined;
      node = isSeq(node) ? node.items[Number(key)] : pair?.value;
      const marker = pair?.key ?? node;
      if (!isNode(marker)) break;
      offset = marker.range?.[0] ?? offset;
    }
    return offset;
  }
}
