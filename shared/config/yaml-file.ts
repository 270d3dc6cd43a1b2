import {
  type Document,
  type DocumentOptions,
  isNode,
  LineCounter,
  type ParseOptions,
  parseDocument,
  type SchemaOptions,
} from 'yaml';
import type * as z from 'zod';
import { messageOf, UsageError } from '../errors.ts';
import { YamlValues } from './yaml-values.ts';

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
const PARSE_OPTIONS: DocumentOptions & ParseOptions & SchemaOptions = {
  prettyErrors: false,
  merge: true,
  // YamlValues finds duplicate keys.
  uniqueKeys: false,
  // No setting is an `!!omap`, whose own check for duplicates is quadratic.
  resolveKnownTags: false,
  customTags: (tags) => tags.filter((tag) => typeof tag === 'string' || !tag.tag.endsWith(':omap')),
};

const TAB_INDENT = /^ *\t\s*[^\s#]/;
const TAB_ADVICE = 'is indented with a tab; YAML needs spaces';
const NO_BREAK_SPACE = /^ *(?:- *)?(?:[\w.-]+: *)?\u00a0/;
const NO_BREAK_ADVICE = 'has a no-break space, as text copied from a web page may; type a plain one';

/** A YAML file being validated piece by piece, so that one run reports every problem, each with its line. */
export class YamlFile {
  readonly problems: Problem[] = [];
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #values: YamlValues;

  /** Throws InvalidFile when the text is not YAML, since nothing further can then be checked. */
  constructor(
    readonly name: string,
    readonly text: string,
  ) {
    if (text.length > MAX_CHARACTERS) throw new UsageError(`${name}: larger than the limit of 4 MiB`);
    if (text.includes('\0')) throw new UsageError(`${name}: not UTF-8 text. Save it as UTF-8.`);
    this.#document = parseDocument(text.replace(/\r\n?/g, '\n'), { ...PARSE_OPTIONS, lineCounter: this.#lines });
    for (const { pos, message } of this.#document.errors) this.#reportAt(pos[0], message);
    this.#explainInvisibles(text);
    this.throwIfInvalid();
    try {
      this.#values = new YamlValues(this.#document.contents, (offset, message) => this.#reportAt(offset, message));
    } catch (error) {
      throw new InvalidFile([{ file: name, line: 1, message: messageOf(error) }]);
    }
    this.throwIfInvalid();
  }

  valueAt(path: YamlPath): unknown {
    return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], this.#values.root);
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
    if (causes.length > 0) this.problems.length = 0;
    for (const cause of causes) this.problems.push(cause);
  }

  #reportAt(offset: number, message: string): void {
    this.problems.push({ file: this.name, line: Math.max(1, this.#lines.linePos(offset).line), message });
  }

  /** Where the deepest part of `path` that exists begins. */
  #offsetOf(path: YamlPath): number {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const key of path) {
      const child = this.#values.childOf(node, key);
      if (!isNode(child.marker)) break;
      node = child.node;
      offset = child.marker.range?.[0] ?? offset;
    }
    return offset;
  }
}
