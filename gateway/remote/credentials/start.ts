import type { RemoteFeature, RemoteHost } from '../host.ts';

export function startCredentials(_host: RemoteHost): RemoteFeature {
  return {};
}
