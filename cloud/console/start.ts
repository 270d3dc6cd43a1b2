// Serves the console's files. They hold no data: the browser gets all of that from the API, with the operator's token.

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { packagePath } from '../../shared/package.ts';
import type { CloudContext } from '../platform/feature.ts';

const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
];

const SECURITY_HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'permissions-policy': 'camera=(), geolocation=(), microphone=()',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

const ASSET_TYPES = { 'main.js': 'text/javascript', 'main.css': 'text/css', 'icon.svg': 'image/svg+xml' };

function read(name: string): Buffer {
  return readFileSync(packagePath(`dist/console/${name}`));
}

function loadAsset(name: string): { plain: Buffer; packed: Buffer; etag: string } {
  const plain = read(name);
  return { plain, packed: gzipSync(plain), etag: `W/"${createHash('sha256').update(plain).digest('base64url')}"` };
}

export function startConsole({ http }: CloudContext): void {
  // On sending, so that the API's refusals have them too.
  http.addHook('onSend', async (_, reply) => void reply.headers(SECURITY_HEADERS));
  let page: Buffer | undefined;
  http.get('/', (_, reply) => {
    page ??= read('index.html');
    return reply.type('text/html; charset=utf-8').header('cache-control', 'no-cache').send(page);
  });
  for (const [name, type] of Object.entries(ASSET_TYPES)) {
    let asset: ReturnType<typeof loadAsset> | undefined;
    http.get(`/console/${name}`, ({ headers }, reply) => {
      asset ??= loadAsset(name);
      reply.type(`${type}; charset=utf-8`).headers({ 'cache-control': 'no-cache', etag: asset.etag, vary: 'accept-encoding' });
      if (headers['if-none-match'] === asset.etag) return reply.code(304).send();
      if (!headers['accept-encoding']?.includes('gzip')) return reply.send(asset.plain);
      return reply.header('content-encoding', 'gzip').send(asset.packed);
    });
  }
}
