// Applies or refuses each section of the cloud's settings as a whole.
import type * as z from 'zod';
import { fitText } from '../../shared/rules/events.ts';
import { fitsFlat } from '../../shared/wire/flat-settings.ts';
import {
  SECTION_SCHEMAS,
  type Section,
  type SectionAnswers,
  type SectionName,
  type Settings,
} from '../../shared/wire/settings.ts';

export interface Applied {
  settings: Settings;
  answers: NonNullable<SectionAnswers>;
  /** What must be saved beside the flat form: the sections in force, then those refused, which an upgrade may yet apply. */
  toSave: Section[];
}

class SectionRefused extends Error {
  constructor(
    message: string,
    readonly needsUpgrade: boolean,
  ) {
    super(message);
  }
}

const isKnown = (name: string): name is SectionName => Object.hasOwn(SECTION_SCHEMAS, name);

function contentOf({ name, content }: Section, base: Settings): unknown {
  if (!isKnown(name)) throw new SectionRefused('this version of Holdfast does not know the section', true);
  const { data, error } = SECTION_SCHEMAS[name].safeParse(content === undefined ? base[name] : content);
  if (!error) return data;
  const unknownKeys = error.issues.find((issue) => issue.code === 'unrecognized_keys');
  if (unknownKeys) throw new SectionRefused(`this version of Holdfast does not know ${unknownKeys.keys.join(', ')}`, true);
  const { path, message } = error.issues[0] as z.core.$ZodIssue;
  throw new SectionRefused(`${[name, ...path].join('.')}: ${message}`, false);
}

/** In order. A section without content is as `base` has it, and one that is refused leaves what was in force before it. */
export function applySections(base: Settings, sections: Section[]): Applied {
  const settings: Record<string, unknown> = { ...base };
  const answers = new Map<string, Applied['answers'][number]>();
  const inForce = new Map<string, Section>();
  const refused = new Map<string, Section>();
  for (const section of sections) {
    const { name, version, content } = section;
    try {
      settings[name] = contentOf(section, base);
      inForce.set(name, content === undefined || fitsFlat(name, content) ? { name, version } : section);
      refused.delete(name);
      answers.set(name, { name, version });
    } catch (error) {
      if (!(error instanceof SectionRefused)) throw error;
      refused.set(name, section);
      answers.set(name, { name, version, refusal: fitText(error.message), needsUpgrade: error.needsUpgrade });
    }
  }
  return { settings: settings as Settings, answers: [...answers.values()], toSave: [...inForce.values(), ...refused.values()] };
}
