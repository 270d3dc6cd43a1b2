// Moves the document's sections out of a gateway's file, and into one, as they were written.
import { type Document, isMap, isNode, parseDocument, stringify, visit, type YAMLMap } from 'yaml';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { canonicalJson } from '../../shared/rules/hash.ts';
import { DOCUMENT_SECTIONS, documentValues, LOCAL_CLOUD_KEYS, type SiteDocument } from '../../shared/site/document.ts';
import type { Origin } from './origin.ts';

const valuesIn = (text: string): Record<string, unknown> => documentValues(new YamlFile('configuration', text));
const keysOf = (map: unknown): string[] => (isMap(map) ? map.items.map(({ key }) => String(key)) : []);

/** With every scalar taken as text, `id: 0123` and `0x0101` are written back as they were typed. Its keys have been checked. */
export function parseAsTyped(text: string): Document {
  return parseDocument(text.replace(/\r\n?/g, '\n'), { schema: 'failsafe', uniqueKeys: false });
}

/** Null where moving sections has changed their meaning, as it can by parting an alias from its anchor. */
function textIfTrue(document: Document, values: unknown): string | null {
  try {
    const text = document.toString({ lineWidth: 0 });
    return canonicalJson(valuesIn(text)) === canonicalJson(values) ? text : null;
  } catch {
    return null;
  }
}

/** Comments stay at the site, since people keep passwords in them. */
export function documentOfFile({ text, profiles }: SiteDocument): SiteDocument {
  const values = valuesIn(text);
  if (Object.keys(values).length === 0) return { text: 'devices: []\n', profiles };
  const document = parseAsTyped(text);
  for (const key of keysOf(document.contents)) if (!(key in values)) document.delete(key);
  if (isMap(document.get('cloud'))) for (const key of LOCAL_CLOUD_KEYS) document.deleteIn(['cloud', key]);
  document.comment = document.commentBefore = null;
  visit(document, (_, node) => {
    if (isNode(node)) node.comment = node.commentBefore = null;
  });
  return { text: (textIfTrue(document, values) ?? stringify(values, { lineWidth: 0 })).trimStart(), profiles };
}

export function documentInForce({ cloud, file }: Origin): SiteDocument {
  return cloud?.read() ?? documentOfFile(file.read());
}

function spliced(fileText: string, source: Document): Document {
  const file = parseAsTyped(fileText);
  const sections = (source.contents as YAMLMap).items.filter(({ key }) => String(key) !== 'cloud');
  for (const key of DOCUMENT_SECTIONS) if (key !== 'cloud') file.delete(key);
  (file.contents as YAMLMap).items.push(...sections);
  if (!isMap(file.get('cloud'))) return file;
  for (const key of keysOf(file.get('cloud'))) if (!LOCAL_CLOUD_KEYS.includes(key)) file.deleteIn(['cloud', key]);
  for (const key of keysOf(source.get('cloud'))) file.setIn(['cloud', key], source.getIn(['cloud', key], true));
  return file;
}

/** The file's text with the document's sections in place of its own. `renamed` gives custom profiles their paths. */
export function fileWithDocument(fileText: string, text: string, renamed: Map<string, string>): string {
  const values = valuesIn(text);
  for (const device of (values.devices ?? []) as { profile?: string }[])
    if (device.profile) device.profile = renamed.get(device.profile) ?? device.profile;
  if (!new YamlFile('file', fileText).valueAt(['cloud'])) delete values.cloud;
  const source = parseAsTyped(text);
  visit(source, {
    Scalar(key, node): void {
      if (key === 'value') node.value = renamed.get(String(node.value)) ?? node.value;
    },
  });
  const plain = (): Document => parseAsTyped(stringify(values, { lineWidth: 0, aliasDuplicateObjects: false }));
  const result = textIfTrue(spliced(fileText, source), values) ?? textIfTrue(spliced(fileText, plain()), values);
  if (result === null)
    throw new Error('Its anchors keep the file from being rewritten. Copy from `holdfast config show` by hand.');
  return result;
}
