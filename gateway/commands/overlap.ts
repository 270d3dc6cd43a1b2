import { outputsOverlap } from '../../shared/rules/outputs.ts';
import type { Target } from '../../shared/site/lookup.ts';
import { outputOf } from '../../shared/site/lookup.ts';

export function shareRegister(a: Target, b: Target): boolean {
  return outputsOverlap(outputOf(a.device, a.write), outputOf(b.device, b.write));
}

/** Whether two writes that share a register leave it the same. */
export function sameWrite({ write: a }: Target, { write: b }: Target): boolean {
  return a.address === b.address && a.type === b.type && a.order === b.order && Number(a.value) === Number(b.value);
}
