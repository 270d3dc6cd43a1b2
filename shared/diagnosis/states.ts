// What becomes of a request for a diagnosis, in the words of the CLI and the console.

export const STATES = ['waiting', 'running', 'restarting', 'done', 'failed', 'cancelled', 'expired', 'interrupted'] as const;
export type State = (typeof STATES)[number];

export const OPEN_STATES: readonly State[] = ['waiting', 'running', 'restarting'];

export function isOpen({ state }: { state: State }): boolean {
  return OPEN_STATES.includes(state);
}

export function commandLine({ operation, arguments: args }: { operation: string; arguments: string[] }): string {
  return [operation, ...args].join(' ');
}
