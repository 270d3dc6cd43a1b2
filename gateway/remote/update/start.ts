import type { RemoteFeature, RemoteHost } from '../host.ts';

export function startUpdate(_host: RemoteHost): RemoteFeature {
  return {};
}
