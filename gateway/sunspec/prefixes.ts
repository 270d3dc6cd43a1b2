// One unit may hold several inverters, meters and batteries. Each gets a prefix for its variables, and keeps it.
import { COMMON_MODEL, MODELS, type ModelDefinition } from '../../shared/site/sunspec/models.ts';
import type { SeenModel } from './survey.ts';

/** An inverter, meter or battery. */
interface Part {
  kind: ModelDefinition['part'];
  /** Recognises it wherever it is in the chain. */
  key: string;
  /** Each common model begins a section. */
  section: number;
  models: SeenModel[];
}

export interface Named {
  key: string;
  prefix: string;
}

function partsOf(models: SeenModel[]): Part[] {
  const parts: Part[] = [];
  let section = 0;
  let serial = '';
  for (const model of models) {
    const definition = MODELS.get(model.id);
    if (!definition) continue;
    if (model.id === COMMON_MODEL) {
      if (parts.length > 0) section++;
      serial = model.texts.SERIAL ?? '';
    }
    const { part: kind, family } = definition;
    const hasRoom = (part: Part): boolean => part.models.every(({ id }) => MODELS.get(id)?.family !== family);
    const part = parts.find((other) => other.section === section && other.kind === kind && hasRoom(other));
    const stem = `${kind} ${serial} `;
    if (part) part.models.push(model);
    else parts.push({ kind, key: stem + parts.filter(({ key }) => key.startsWith(stem)).length, section, models: [model] });
  }
  return parts;
}

const numbered = (kind: string, number: number): string => `${kind.toUpperCase()}_${number}_`;

/** The first inverter and battery need no prefix. Nor does a meter that is a unit of its own. */
function firstPrefix({ kind, section }: Part, hasInverter: boolean): string {
  return kind === 'meter' && (hasInverter || section > 0) ? numbered(kind, 1) : '';
}

/** `before` are the models that were known. Those that we have no definition of get no name. */
export function namesOf(models: SeenModel[], before: (Named & { id: number })[]): Map<SeenModel, Named> {
  const parts = partsOf(models);
  const hasInverter = [...models, ...before].some(({ id }) => MODELS.get(id)?.part === 'inverter');
  const prefixes = new Map<Part, string>();
  const devices = parts.filter(({ kind }) => kind !== 'common');
  for (const part of devices) {
    const prefix = before.find(({ key }) => key === part.key)?.prefix;
    if (prefix || prefix === firstPrefix(part, hasInverter)) prefixes.set(part, prefix);
  }
  for (const part of devices.filter((other) => !prefixes.has(other))) {
    const taken = [...prefixes].flatMap(([{ kind }, prefix]) => (kind === part.kind ? [prefix || numbered(kind, 1)] : []));
    let number = 1;
    while (taken.includes(numbered(part.kind, number))) number++;
    prefixes.set(part, number === 1 ? firstPrefix(part, hasInverter) : numbered(part.kind, number));
  }
  for (const part of parts.filter(({ kind }) => kind === 'common')) {
    const described = devices.find(({ section }) => section === part.section);
    if (part.section === 0) prefixes.set(part, '');
    else if (described) prefixes.set(part, prefixes.get(described) || numbered(described.kind, 1));
  }
  return new Map([...prefixes].flatMap(([{ key, models }, prefix]) => models.map((model) => [model, { key, prefix }] as const)));
}
