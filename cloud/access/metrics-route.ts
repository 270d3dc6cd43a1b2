import { isLoopback } from '../../shared/loopback.ts';
import { hashToken } from '../../shared/secrets.ts';
import { withDeadline } from '../platform/deadline.ts';
import { Unauthenticated } from '../platform/errors.ts';
import type { CloudContext } from '../platform/feature.ts';
import { errorHandler } from '../platform/http/api.ts';
import { bearerTokenOf } from '../platform/http/roles.ts';
import { callerOf } from './api-tokens.ts';

const MAX_LOOKUP_MS = 3000;

/** Open to this machine. From anywhere else it takes a token of any role. */
export function addMetricsRoute({ http, db, log, metrics }: CloudContext): void {
  // Metrics matter most while the database is down, so a token that has worked is then taken on trust.
  const proven = new Set<string>();

  async function isKnown(token: string): Promise<boolean> {
    const hash = hashToken(token).toString('hex');
    await withDeadline(MAX_LOOKUP_MS, callerOf(db, token)).then(
      (caller) => (caller ? proven.add(hash) : proven.delete(hash)),
      () => {},
    );
    return proven.has(hash);
  }

  http.get('/metrics', { errorHandler: errorHandler(log) }, async (request, reply) => {
    const token = bearerTokenOf(request.headers.authorization);
    if (!isLoopback(request.ip.replace(/^::ffff:/, '')) && !(token && (await isKnown(token))))
      throw new Unauthenticated('Send an API token as "Authorization: Bearer".');
    return reply.type(metrics.contentType).send(await metrics.metrics());
  });
}
