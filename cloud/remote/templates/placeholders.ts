// A site template is a site configuration with {{placeholders}}. It is parsed before they are filled, so a value is never read as YAML.
import { isPair, isScalar, parseDocument, Scalar, visit } from 'yaml';
import { InvalidFile, type Problem, YamlFile } from '../../../shared/config/yaml-file.ts';
import { TEXT_KEYS } from '../../../shared/config/yaml-values.ts';

export interface Placeholder {
  name: string;
  /** What `{{name | default}}` gives where a site has no value. */
  fallback?: string;
  line: number;
  /** It is a whole value without quotes, under a key that does not always take text. */
  mayBeNumber: boolean;
}

/** A key or a value that holds placeholders. */
interface Slot {
  start: number;
  end: number;
  isQuoted: boolean;
  parts: (string | Placeholder)[];
}

export interface ParsedTemplate {
  text: string;
  slots: Slot[];
  placeholders: Placeholder[];
}

export const GATEWAY_FACTS = ['gateway.id', 'gateway.name', 'gateway.timezone'] as const;

const PLACEHOLDER = /\{\{ *(\p{L}[\p{L}\p{N}_.-]{0,63}) *(?:\|([^{}\n]{0,256}))?\}\}/gu;
/** Private characters stand in for a placeholder, one for one, so that every offset stays true. */
const [MASK_START, MASK_REST] = ['\uE000', '\uE001'];
const MASK = /\uE000\uE001+/;
const MISSPELT = /\{\{|\$\{/;
const SYNTAX = 'Write a placeholder as {{name}} or {{name | default}}';

const NUMBER_OR_BOOLEAN = /^(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|0x[\da-f]+|true|false)$/i;
const SIMPLE_WORD = /^(?!null$|0o)[\w/](?:[\w./-]|:\w)*$/i;

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split('\n').length;

/** Throws InvalidFile. */
export function parseTemplate(name: string, given: string): ParsedTemplate {
  const text = given
    .replace(/^\uFEFF/, '')
    .replace(/\r\n?/g, '\n')
    .normalize();
  const fail = (offset: number, message: string): Problem => ({ file: name, line: lineAt(text, offset), message });
  const reserved = text.search(/[\uE000\uE001\p{Cs}]/u);
  if (reserved >= 0) throw new InvalidFile([fail(reserved, 'has a character that is not text. Remove it')]);
  const masked = text.replace(PLACEHOLDER, (found) => MASK_START.padEnd(found.length, MASK_REST));
  const problems: Problem[] = masked
    .split('\n')
    .flatMap((line, index) =>
      MISSPELT.test(line.replace(/(^|\s)#.*/, '')) ? [{ file: name, line: index + 1, message: SYNTAX }] : [],
    );
  if (problems.length > 0) throw new InvalidFile(problems);
  new YamlFile(name, masked).throwIfInvalid();

  const slots: Slot[] = [];
  let [line, counted] = [1, 0];
  visit(parseDocument(masked, { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' }), {
    Scalar(role, { range, type, source = '' }, path) {
      const literals = source.split(MASK);
      if (!range || literals.length === 1) return;
      const [start, end] = range;
      line += lineAt(text.slice(counted), start - counted) - 1;
      counted = start;
      const found = [...text.slice(start, end).matchAll(PLACEHOLDER)];
      if (text.slice(start, end).includes('\n') || found.length !== literals.length - 1) {
        problems.push({ file: name, line, message: 'a value with a placeholder must be plain text on one line' });
        return;
      }
      const [pair, isQuoted] = [path.at(-1), type !== Scalar.PLAIN];
      const takesText = role === 'key' || (isPair(pair) && isScalar(pair.key) && TEXT_KEYS.has(String(pair.key.value)));
      const mayBeNumber = !isQuoted && !takesText && found[0]?.[0].length === end - start;
      const placeholders = found.map(([, name = '', fallback]) => ({ name, fallback: fallback?.trim(), line, mayBeNumber }));
      slots.push({ start, end, isQuoted, parts: literals.flatMap((literal, index) => [literal, placeholders[index] ?? '']) });
    },
  });
  const placeholders = slots.flatMap(({ parts }) => parts.filter((part) => typeof part !== 'string'));
  for (const { name: unknown, line } of placeholders)
    if (/^gateway(\.|$)/i.test(unknown) && !isGatewayFact(unknown))
      problems.push({ file: name, line, message: `there is no {{${unknown}}}; there is ${GATEWAY_FACTS.join(', ')}` });
  if (problems.length > 0) throw new InvalidFile(problems);
  return { text, slots, placeholders };
}

export function isGatewayFact(name: string): boolean {
  return (GATEWAY_FACTS as readonly string[]).includes(name);
}

/** JSON's strings are YAML's too. */
function written(value: string, isQuoted: boolean): string {
  if (isQuoted) return JSON.stringify(value);
  return NUMBER_OR_BOOLEAN.test(value) || SIMPLE_WORD.test(value) ? value : JSON.stringify(value);
}

/** Every line keeps its number. `text` means nothing while a value is `missing`. */
export function fillTemplate(
  { text, slots }: ParsedTemplate,
  valueFor: (name: string) => string | undefined,
): { text: string; missing: Placeholder[] } {
  const missing: Placeholder[] = [];
  const fill = (part: string | Placeholder): string => {
    if (typeof part === 'string') return part;
    const value = valueFor(part.name) ?? part.fallback;
    if (value === undefined) missing.push(part);
    return value ?? '';
  };
  const pieces = slots.map(
    ({ start, parts, isQuoted }, index) =>
      text.slice(slots[index - 1]?.end ?? 0, start) + written(parts.map(fill).join(''), isQuoted),
  );
  return { text: pieces.join('') + text.slice(slots.at(-1)?.end ?? 0), missing };
}
