// Every kind of rollout, by the name that is stored.
import type { RolloutKind } from './kind.ts';

export const KINDS: Record<string, RolloutKind> = {};
