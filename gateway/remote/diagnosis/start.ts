import { messageOf } from '../../../shared/errors.ts';
import type { RemoteFeature, RemoteHost } from '../host.ts';
import type { Requests } from './requests.ts';

export function startDiagnosis(host: RemoteHost): RemoteFeature {
  let requests: Requests | undefined;
  // The topic is written out, as importing it would load its schemas into every daemon.
  host.calls.onNudge('diagnosis.take', async () => {
    try {
      const { Requests } = await import('./requests.ts');
      requests ??= new Requests(host);
      await requests.onNudge();
    } catch (error) {
      if (!host.stopping.aborted) host.log.warn(`Could not take the cloud's requests for a diagnosis: ${messageOf(error)}`);
    }
  });
  return { onReload: () => requests?.onReload() };
}
