import type { RemoteFeature, RemoteHost } from '../host.ts';

export function startConfig(_host: RemoteHost): RemoteFeature {
  return {};
}
