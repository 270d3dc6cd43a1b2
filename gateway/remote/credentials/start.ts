import { messageOf } from '../../../shared/errors.ts';
import { CA_TOPIC, type CaState, certificateIds, TOKEN_TOPIC } from '../../../shared/wire/credentials.ts';
import { sleep } from '../../clock/timers.ts';
import type { RemoteFeature, RemoteHost } from '../host.ts';

const FIRST_RETRY_MS = 30_000;
const MAX_RETRY_MS = 3_600_000;

/**
 * Makes a function that runs `step`, and again until it returns true. Each try breaks the connection, so they grow further apart.
 * `isNews` ends such a wait.
 */
function repeating(host: RemoteHost, what: string, step: () => Promise<boolean>): (isNews: boolean) => void {
  let isRunning = false;
  let waiting = new AbortController();
  host.stopping.addEventListener('abort', () => waiting.abort());

  async function run(): Promise<void> {
    for (let failures = 0; !host.stopping.aborted && !(await step()); failures++) {
      waiting = new AbortController();
      if (!host.stopping.aborted)
        await sleep(host.timers, Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** failures), waiting.signal);
    }
  }

  return (isNews) => {
    if (isNews) waiting.abort();
    if (isRunning) return;
    isRunning = true;
    run()
      .catch((error: unknown) => host.stopping.aborted || host.log.warn(`Cannot ${what}: ${messageOf(error)}`))
      .finally(() => {
        isRunning = false;
      });
  };
}

export function startCredentials(host: RemoteHost): RemoteFeature {
  const { calls, credentials } = host;
  const state: CaState = { trusts: [] };
  const report = (change: Partial<CaState>): void =>
    calls.report(CA_TOPIC, host.config().cloud?.url.startsWith('mqtts:') ? Object.assign(state, change) : undefined);
  credentials.onTrust = (ca) => report({ trusts: certificateIds(ca ?? '') });
  const renew = repeating(host, 'renew the token', async () => (await import('./renew.ts')).renewToken(host));
  const replace = repeating(host, 'replace the CA', async () => (await import('./renew.ts')).replaceCa(host, report));
  calls.onNudge(TOKEN_TOPIC, () => renew(false));
  // The cloud stops nudging once the gateway has heard what it wants, so each nudge is for something new.
  calls.onNudge(CA_TOPIC, () => replace(true));
  return { onReload: () => state.heard && replace(true) };
}
