// Takes settings from the cloud, saves them, and replaces those that came for another gateway id or installation.
import type { Log } from '../../shared/log.ts';
import { toFlat } from '../../shared/wire/flat-settings.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../shared/wire/settings.ts';
import type { Journal } from '../outbox/journal.ts';
import { applySections } from './sections.ts';
import { CloudSettings, type Identity, type SavedSettings, SETTINGS_KEY } from './settings.ts';

export interface ReceiverParts {
  log: Log;
  journal: Journal;
  gateway: string;
  /** The id of the run before this one, which is whom 0.1.0's settings came for. */
  previousGateway: string | null;
  /** What it records is committed together with the new settings. */
  onChange(settings: Settings): void;
}

export class SettingsReceiver {
  current: CloudSettings;
  #identity: Identity;

  /** Leaves the first commit to the caller. */
  constructor(private readonly parts: ReceiverParts) {
    this.#identity = { gateway: parts.gateway, installation: null };
    this.current = CloudSettings.load((prefix) => parts.journal.loadState(prefix));
    this.#save(this.#bound());
  }

  /** Before any settings are taken on a connection. */
  welcomed(installation: string | null, hasSettings: boolean): void {
    this.#identity = { gateway: this.parts.gateway, installation };
    const bound = this.#bound();
    this.#apply(bound?.isInherited && !hasSettings ? undefined : bound);
  }

  receive(message: MessageOf<'settings'> | MessageOf<'sections'>): void {
    const { version } = message.type === 'settings' ? message.settings : message;
    if (version <= this.current.version) return;
    if (message.type === 'settings') this.#apply({ ...message.settings, cameFor: this.#identity });
    else if (this.#isComplete(message)) this.#takeSections(message);
  }

  /** False when the cloud left out content on an answer that no longer holds. It sends again once it has heard the present ones. */
  #isComplete({ sections }: MessageOf<'sections'>): boolean {
    return sections.every(
      ({ name, version, content }) =>
        content !== undefined || this.current.answers?.some((answer) => answer.name === name && answer.version === version),
    );
  }

  #takeSections({ version, sections }: MessageOf<'sections'>): void {
    const { value, saved } = this.current;
    const listed = new Set(saved?.isInherited ? [] : sections.map(({ name }) => name));
    const base = { ...DEFAULT_SETTINGS, ...Object.fromEntries(Object.entries(value).filter(([name]) => listed.has(name))) };
    const held = saved?.sections?.filter(({ name }) => listed.has(name)) ?? [];
    const { settings, toSave } = applySections(base, [...held, ...sections.filter(({ content }) => content !== undefined)]);
    this.#apply({ ...toFlat(settings, version), cameFor: this.#identity, sections: toSave });
    for (const { section, reason } of this.current.refused())
      this.parts.log.warn(`The cloud's settings for "${section}" are refused, and the earlier ones stay in force: ${reason}`);
  }

  /**
   * What stays in force for this identity. Another's settings are not dropped yet: a moment on the file's ratios, or without
   * a fleet rule, would end an alarm and run its commands.
   */
  #bound(): SavedSettings | undefined {
    const { saved } = this.current;
    const own = this.#identity;
    if (!saved) return undefined;
    const { gateway, installation } = saved.cameFor ?? { gateway: this.parts.previousGateway ?? own.gateway, installation: null };
    if (gateway !== own.gateway || (installation && own.installation && installation !== own.installation))
      return { ...toFlat(this.current.value, 0), cameFor: own, isInherited: true };
    return saved.cameFor && (installation || !own.installation) ? saved : { ...saved, cameFor: own };
  }

  #save(saved: SavedSettings | undefined): void {
    const { journal, log } = this.parts;
    const before = this.current;
    if (saved === before.saved) return;
    this.current = new CloudSettings(saved);
    journal.saveState(SETTINGS_KEY, saved);
    const { version } = this.current;
    if (version !== before.version) journal.record('config', { what: 'settings', version });
    if (saved?.isInherited && !before.saved?.isInherited)
      log.warn("The rules, ratios and policies of another gateway id or cloud stay in force until this one's are known");
  }

  #apply(saved: SavedSettings | undefined): void {
    if (saved === this.current.saved) return;
    this.#save(saved);
    this.parts.onChange(this.current.value);
    this.parts.journal.commit();
  }
}
