// What `read`, `scan`, `probe` and `trace` need, whether a technician runs them or the cloud asks.
import type { Terminal } from '../../shared/diagnosis/terminal.ts';
import { askSite, type SiteToAsk, type SiteUpdate } from './ask-site.ts';
import type { TracedFrame } from './bus-access.ts';

export type AskSite = <Result>(
  site: SiteToAsk,
  method: 'read' | 'scan' | 'probe',
  params: object,
  onUpdate?: (update: SiteUpdate) => void,
) => Promise<Result>;

export interface Session extends Terminal {
  ask: AskSite;
  /** Aborted when the user has had enough. */
  signal: AbortSignal;
}

export function localSession(terminal: Terminal, signal = new AbortController().signal): Session {
  return { ...terminal, signal, ask: (site, method, params, onUpdate) => askSite(site, method, params, onUpdate, signal) };
}

export function formatFrame({ at_ms, direction, hex }: TracedFrame): string {
  return `${at_ms.toFixed(1).padStart(9)} ms ${direction === 'sent' ? '>' : '<'} ${hex}`;
}

export function noteFrames({ note }: Terminal): (update: SiteUpdate) => void {
  return ({ frame }) => frame && note(formatFrame(frame));
}

export function printFrames({ print }: Terminal, json?: boolean): (update: SiteUpdate) => void {
  return ({ frame }) => frame && print(json ? JSON.stringify(frame) : formatFrame(frame));
}
