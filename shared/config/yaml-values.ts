// From a parsed YAML document to plain values, in one pass. The library's own check for duplicate keys and its
// resolution of aliases both take quadratic time.
import { type Alias, isAlias, isMap, isNode, isPair, isScalar, isSeq, type Node, type Pair } from 'yaml';

/** Whatever validates the values visits an alias's at each use, so those count too. */
const MAX_ALIASED_VALUES = 2_000_000;
// `id: 0123` and `name: 1e3` are names, although YAML would read them as numbers.
export const TEXT_KEYS = new Set(['id', 'name', 'device', 'bus', 'variable', 'command', 'template', 'description']);

type Mapping = Record<string, unknown>;

interface Anchor {
  node: Node;
  /** Null until the end of its node. */
  content: { value: unknown; size: number } | null;
}

const offsetOf = (node: unknown): number => (isNode(node) ? (node.range?.[0] ?? 0) : 0);
const isMapping = (value: unknown): value is Mapping => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Plain assignment would take `__proto__` for the prototype. */
function define(mapping: Mapping, key: string, value: unknown): void {
  Object.defineProperty(mapping, key, { value, writable: true, enumerable: true, configurable: true });
}

export class YamlValues {
  readonly root: unknown;
  readonly #anchors = new Map<string, Anchor>();
  readonly #targets = new Map<Alias, Node>();
  readonly #pairs = new Map<Node, Map<string, Pair>>();
  /** Values so far, with aliases expanded. */
  #size = 0;
  #aliasedSize = 0;

  constructor(
    contents: Node | null,
    private readonly report: (offset: number, message: string) => void,
  ) {
    this.root = this.#valueOf(contents);
  }

  /** The node under `key`, and the node that marks its place in the text. */
  childOf(parent: unknown, key: PropertyKey): { node: unknown; marker: unknown } {
    const collection = isAlias(parent) ? this.#targets.get(parent) : parent;
    if (isSeq(collection)) return { node: collection.items[Number(key)], marker: collection.items[Number(key)] };
    const pair = isMap(collection) ? this.#pairs.get(collection)?.get(String(key)) : undefined;
    return { node: pair?.value, marker: pair?.key };
  }

  #valueOf(node: unknown): unknown {
    if (isAlias(node)) return this.#follow(node);
    if (!isNode(node)) return null;
    const anchor: Anchor = { node, content: null };
    if (node.anchor) this.#anchors.set(node.anchor, anchor);
    const sizeBefore = this.#size++;
    let value: unknown;
    if (isMap(node)) value = this.#mappingOf(node, node.items);
    else if (isSeq(node)) value = node.items.map((item) => (isPair(item) ? this.#mappingOf(node, [item]) : this.#valueOf(item)));
    else if (isScalar(node)) value = node.value;
    anchor.content = { value, size: this.#size - sizeBefore };
    return value;
  }

  #follow(alias: Alias): unknown {
    const anchor = this.#anchors.get(alias.source);
    if (!anchor?.content) {
      this.report(offsetOf(alias), `*${alias.source} ${anchor ? 'is inside its own anchor' : 'names no anchor above it'}`);
      return null;
    }
    this.#targets.set(alias, anchor.node);
    this.#size += anchor.content.size;
    this.#aliasedSize += anchor.content.size;
    if (this.#aliasedSize > MAX_ALIASED_VALUES) throw new Error(`its aliases expand to more than ${MAX_ALIASED_VALUES} values`);
    return anchor.content.value;
  }

  #mappingOf(node: Node, items: Pair[]): Mapping {
    const mapping: Mapping = {};
    const pairs = new Map<string, Pair>();
    this.#pairs.set(node, pairs);
    for (const pair of items) {
      const key = this.#valueOf(pair.key);
      // The parser gives the merge key `<<` as a symbol.
      if (typeof key === 'symbol') {
        this.#merge(mapping, pair);
        continue;
      }
      if (typeof key === 'object' && key !== null) {
        this.report(offsetOf(pair.key), 'a key must be a word or a number');
        continue;
      }
      const name = String(key ?? '');
      if (pairs.has(name)) this.report(offsetOf(pair.key), `${JSON.stringify(name)} is given twice in this map`);
      pairs.set(name, pair);
      const { value } = pair;
      if (TEXT_KEYS.has(name) && isScalar(value) && value.value !== null && typeof value.value !== 'string')
        value.value = value.source;
      define(mapping, name, this.#valueOf(value));
    }
    return mapping;
  }

  /** A map's own keys win over merged ones, and an earlier source over a later. */
  #merge(mapping: Mapping, pair: Pair): void {
    for (const source of [this.#valueOf(pair.value)].flat()) {
      if (!isMapping(source)) this.report(offsetOf(pair.key), '<< takes a map, or a list of maps');
      else for (const [key, value] of Object.entries(source)) if (!Object.hasOwn(mapping, key)) define(mapping, key, value);
    }
  }
}
