import type { RemoteFeature, RemoteHost } from '../host.ts';

export function startDiagnosis(_host: RemoteHost): RemoteFeature {
  return {};
}
