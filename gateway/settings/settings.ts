import { type Ratios, ratiosAt } from '../../shared/records/values.ts';
import type { Device } from '../../shared/site/site.ts';
import { type FlatSettings, fromFlat } from '../../shared/wire/flat-settings.ts';
import { DEFAULT_SETTINGS, type Section, type SectionAnswers, type Settings } from '../../shared/wire/settings.ts';
import { applySections } from './sections.ts';

export const SETTINGS_KEY = 'settings';

/** Whom settings came for. The installation is null until a cloud has named itself. */
export interface Identity {
  gateway: string;
  installation: string | null;
}

/** What is in force is saved flat, so that 0.1.0 can still run on the outbox. It saves neither an identity nor sections. */
export type SavedSettings = FlatSettings & {
  cameFor?: Identity;
  sections?: Section[];
  /** They came for another identity, and only stand in until this one's are known. */
  isInherited?: boolean;
};

/** What the cloud has decided for this gateway. It is saved in the outbox, so it holds with no uplink. */
export class CloudSettings {
  readonly version: number;
  readonly value: Settings;
  readonly answers: SectionAnswers;
  readonly #ratios: Map<string, Settings['ratios'][number]>;

  /** Refused sections are tried again, since this may be a newer Holdfast than the one that refused them. */
  constructor(readonly saved?: SavedSettings) {
    const { settings, answers } = applySections(saved ? fromFlat(saved) : DEFAULT_SETTINGS, saved?.sections ?? []);
    this.version = saved?.version ?? 0;
    this.value = settings;
    this.answers = saved?.sections ? answers : null;
    this.#ratios = new Map(settings.ratios.map((ratios) => [ratios.device, ratios]));
  }

  static load(loadState: (prefix: string) => Map<string, unknown>): CloudSettings {
    return new CloudSettings(loadState(SETTINGS_KEY).get(SETTINGS_KEY) as SavedSettings | undefined);
  }

  refused(): { section: string; reason: string }[] {
    return (this.answers ?? []).flatMap(({ name, refusal }) => (refusal === undefined ? [] : { section: name, reason: refusal }));
  }

  /** Only the ratios that the cloud has set for this moment. */
  cloudRatios({ id }: Pick<Device, 'id'>, nowMs: number): Partial<Ratios> {
    return ratiosAt(this.#ratios.get(id) ?? { ct: [], vt: [] }, nowMs);
  }

  ratiosOf(device: Pick<Device, 'id' | 'layout'>, nowMs: number): Ratios {
    const { ct, vt } = this.cloudRatios(device, nowMs);
    return { ct: ct ?? device.layout.ctRatio, vt: vt ?? device.layout.vtRatio };
  }
}
