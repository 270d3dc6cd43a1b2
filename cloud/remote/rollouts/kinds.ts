// Every kind of rollout, by the name that is stored.
import { releaseKind } from '../releases/kind.ts';
import { templateKind } from '../templates/kind.ts';
import type { RolloutKind } from './kind.ts';

export const KINDS: Record<string, RolloutKind> = {
  config: templateKind,
  release: releaseKind,
};
