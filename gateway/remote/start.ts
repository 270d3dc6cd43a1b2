// Starts each part of remote management.
import { startConfig } from './config/start.ts';
import { startCredentials } from './credentials/start.ts';
import { startDiagnosis } from './diagnosis/start.ts';
import type { RemoteFeature, RemoteHost } from './host.ts';
import { startUpdate } from './update/start.ts';

export function startRemote(host: RemoteHost): Required<RemoteFeature> {
  const reportPermissions = (): void => host.calls.report('allows', host.config().remote);
  reportPermissions();
  const features = [startConfig(host), startDiagnosis(host), startCredentials(host), startUpdate(host)];
  return {
    onReload(): void {
      reportPermissions();
      for (const feature of features) feature.onReload?.();
    },
  };
}
