// Every kind of rollout, by the name that is stored.
import { releaseKind } from '../releases/kind.ts';
import type { RolloutKind } from './kind.ts';

export const KINDS: Record<string, RolloutKind> = {
  release: releaseKind,
};
