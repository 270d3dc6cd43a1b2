// What is known of a unit, as it is saved. Points are gained and not lost, since a sleeping inverter shows few or none.
import { MAX_POINTS } from '../../shared/records/layout.ts';
import { type Header, pointsOf } from '../../shared/site/sunspec/model-points.ts';
import { COMMON_MODEL } from '../../shared/site/sunspec/models.ts';
import { type Named, namesOf } from './prefixes.ts';
import type { SeenModel, Survey } from './survey.ts';

export interface KnownModel extends Header, Named {
  /** The points that are recorded from it. */
  variables: string[];
  /** Of a common model. */
  serial?: string;
  /** It was not in the chain when that was last walked. Its points stay, without values. */
  isMissing?: true;
}

export interface UnitMap {
  base: number;
  /** Tells a unit that was replaced from one that is asleep. Empty until the unit has given one. */
  serial: string;
  models: KnownModel[];
}

/** Half, to leave room for a device's own points. */
const MAX_VARIABLES = MAX_POINTS / 2;

export function variablesOf({ models }: Pick<UnitMap, 'models'>): Set<string> {
  return new Set(models.flatMap(({ variables }) => variables));
}

/** Gives the model those of the names that no model has yet. Returns whether there were any. */
export function addVariables(map: Pick<UnitMap, 'models'>, model: KnownModel, names: string[]): boolean {
  const taken = variablesOf(map);
  const added = names.filter((name) => !taken.has(name)).slice(0, Math.max(0, MAX_VARIABLES - taken.size));
  model.variables.push(...added);
  return added.length > 0;
}

export function mapAfter(survey: Survey, earlier: UnitMap | null): UnitMap {
  const serial = survey.models.find(({ id }) => id === COMMON_MODEL)?.texts.SERIAL ?? '';
  const isReplaced = serial !== '' && Boolean(earlier?.serial) && serial !== earlier?.serial;
  const before = isReplaced ? [] : (earlier?.models ?? []);
  const names = namesOf(survey.models, before);
  const present = survey.models.flatMap((seen): [KnownModel, SeenModel][] => {
    const { id, address, length, texts } = seen;
    const named = names.get(seen);
    return named ? [[{ id, address, length, ...named, variables: [], ...(texts.SERIAL && { serial: texts.SERIAL }) }, seen]] : [];
  });
  const map = { base: survey.base, serial: serial || (earlier?.serial ?? ''), models: present.map(([model]) => model) };
  const offered = (model: KnownModel, wanted: Set<string>): string[] =>
    pointsOf(model, model.prefix).flatMap(({ name }) => (wanted.has(name) ? name : []));
  // A variable stays with its model. Failing that, it goes to one that shows it, and then to one that may.
  for (const [model] of present) {
    const same = before.filter(({ id, prefix }) => id === model.id && prefix === model.prefix);
    addVariables(map, model, offered(model, variablesOf({ models: same })));
  }
  for (const [model, { shown }] of present)
    addVariables(
      map,
      model,
      shown.map((name) => model.prefix + name),
    );
  for (const [model] of present) addVariables(map, model, offered(model, variablesOf({ models: before })));
  for (const model of before) {
    const missing: KnownModel = { ...model, variables: [], isMissing: true };
    if (addVariables(map, missing, model.variables)) map.models.push(missing);
  }
  return map;
}
