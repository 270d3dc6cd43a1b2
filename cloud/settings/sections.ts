// Compares a gateway's settings with what it last said of them: what it must be sent, and what became of each section.
import * as z from 'zod';
import { canonicalJson, shortHash } from '../../shared/rules/hash.ts';
import type { Capability } from '../../shared/wire/capabilities.ts';
import { fitsFlat, toFlat } from '../../shared/wire/flat-settings.ts';
import { type Message, UNADDRESSED } from '../../shared/wire/messages.ts';
import { DEFAULT_SETTINGS, type SectionAnswers, type SectionName, type Settings } from '../../shared/wire/settings.ts';

/** SQL: the columns of `holdfast.gateways` that make a Recipient. */
export const RECIPIENT_COLUMNS = `settings_version as version, applied_settings_version as "heldVersion", capabilities, section_answers as answers`;

export interface Recipient {
  version: number;
  heldVersion: number;
  /** A newer gateway may name others. */
  capabilities: Capability[];
  answers: SectionAnswers;
}

export const sectionStatusSchema = z.object({
  section: z.string(),
  version: z.string().nullable().describe("Names the cloud's content. Null while nothing is set"),
  status: z.enum(['applied', 'pending', 'refused', 'needs_upgrade']),
  reason: z.string().nullable().describe('Why it is refused, or needs an upgrade of the gateway'),
});
export type SectionStatus = z.infer<typeof sectionStatusSchema>;

/** The version of a section that is at its default is null. */
function sectionsOf(settings: Settings): { name: string; version: string | null; content: unknown }[] {
  return Object.entries(settings).map(([name, content]) => {
    const text = canonicalJson(content);
    return { name, version: text === canonicalJson(DEFAULT_SETTINGS[name as SectionName]) ? null : shortHash(text), content };
  });
}

export function settingsMessage(settings: Settings, { version, capabilities, answers }: Recipient): Message {
  if (!capabilities.includes('sections')) return { type: 'settings', ...UNADDRESSED, settings: toFlat(settings, version) };
  const sections = sectionsOf(settings).flatMap(({ name, version, content }) => {
    if (version === null) return [];
    return answers?.some((answer) => answer.name === name && answer.version === version)
      ? { name, version }
      : { name, version, content };
  });
  return { type: 'sections', ...UNADDRESSED, version, sections };
}

export function sectionStatuses(settings: Settings, recipient: Recipient): SectionStatus[] {
  const { capabilities, answers } = recipient;
  return sectionsOf(settings).map(({ name, version, content }) => {
    const is = (status: SectionStatus['status'], reason: string | null = null): SectionStatus => ({
      section: name,
      version,
      status,
      reason,
    });
    // The flat form has one version for everything, and 0.1.0 reports that as applied whatever it dropped.
    if (!answers && version !== null && !fitsFlat(name, content))
      return capabilities.includes('sections') ? is('pending') : is('needs_upgrade', 'Holdfast 0.1.0 does not know all of it');
    if (!answers) return is(recipient.heldVersion === recipient.version ? 'applied' : 'pending');
    const answer = answers.find((answer) => answer.name === name);
    if ((answer?.version ?? null) !== version) return is('pending');
    return answer?.refusal === undefined ? is('applied') : is(answer.needsUpgrade ? 'needs_upgrade' : 'refused', answer.refusal);
  });
}
