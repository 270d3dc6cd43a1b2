// How a support bundle is named and announced, at a gateway and from the cloud.

export function bundleName(stem: string, time: Date): string {
  return `${stem}-${time.toISOString().replace(/\D/g, '').slice(0, 14)}.tar.gz`;
}

export function describeBundle(path: string): string {
  return `Wrote ${path}. It holds no token and no readings.`;
}
