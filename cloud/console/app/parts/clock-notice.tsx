import type { VNode } from 'preact';
import type { ClockStatus } from '../answers.ts';
import { SOMETIMES_MS, useAnswer } from '../live.ts';
import { Notice } from './basics.tsx';

/** On every page, since every time and age on it depends on the cloud's clock. */
export function ClockNotice(): VNode | null {
  const status = useAnswer<ClockStatus>('clock', SOMETIMES_MS).data;
  if (!status?.problem) return null;
  return <Notice tone={status.state === 'in_doubt' ? 'bad' : 'warn'}>{status.problem.replaceAll('`', '"')}</Notice>;
}
