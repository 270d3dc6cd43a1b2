// Where the configuration in force came from: the site's own file, or the cloud.
import type { SiteDocument } from '../../shared/site/document.ts';

export interface Source {
  hash: string;
  /** For the site's file, this has the whole text. A function, so that no support bundle lists it: a comment may hold a password. */
  read(): SiteDocument;
}

export interface CloudVersion extends Source {
  /** Random, so no other installation or restored database can mistake it for one of its own versions. */
  uid: string;
  version: number;
  /** The file's hash when this was taken. */
  fileHash: string;
}

export interface Origin {
  file: Source;
  /** In force in place of the file's document, if there is one. */
  cloud: CloudVersion | null;
  isTrial: boolean;
  /** Why a version from the cloud, which should be in force, is not. */
  problem: string | null;
  /** What became of the last version that was offered, if it failed. Only the daemon knows. */
  setback: string | null;
}

export interface OriginStatus {
  source: 'file' | 'cloud';
  version: number | null;
  on_trial: boolean;
  /** The file was edited after the cloud's version was taken, and the edit is not in force. */
  conflict: boolean;
}

export const SETTLE_ADVICE =
  '`holdfast config diff` shows how they differ. Keep one: `holdfast config use file` or `holdfast config use cloud`.';

export function sourceOf(hash: string, document: SiteDocument): Source {
  return { hash, read: () => document };
}

/** Whether `file` has an edit that is not what `origin` has in force. */
export function isEdited({ cloud, file: loaded }: Origin, file: Source = loaded): boolean {
  return file.hash !== (cloud ?? loaded).hash && file.hash !== cloud?.fileHash;
}

export function originStatus(origin: Origin): OriginStatus {
  const { cloud, isTrial } = origin;
  return { source: cloud ? 'cloud' : 'file', version: cloud?.version ?? null, on_trial: isTrial, conflict: isEdited(origin) };
}

export function describeOrigin({ source, version, on_trial }: OriginStatus): string {
  return source === 'file' ? 'its own file' : `version ${version} from the cloud${on_trial ? ', on trial' : ''}`;
}

export function originWarnings(origin: Origin): { code: string; message: string; remedy: string }[] {
  const { cloud, problem, setback } = origin;
  const edit = `The file was edited, but version ${cloud?.version} from the cloud stays in force`;
  const warnings: [string, string | null, string][] = [
    ['CONFIG_CONFLICT', isEdited(origin) ? edit : null, SETTLE_ADVICE],
    ['CONFIG_UNREADABLE', problem && `The file is in force, because ${problem}`, 'The cloud sends its version again.'],
    ['CONFIG_NOT_TAKEN', setback, 'See `holdfast-cloud config history`. The earlier configuration stays in force.'],
  ];
  return warnings.flatMap(([code, message, remedy]) => (message ? [{ code, message, remedy }] : []));
}
