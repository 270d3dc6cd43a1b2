import { isLoopback } from '../../shared/loopback.ts';
import type { CloudContext } from '../platform/feature.ts';
import { orAfter } from '../platform/http/deadline.ts';
import { bearerTokenOf } from '../platform/http/roles.ts';
import { hashToken } from '../platform/secrets.ts';
import { callerOf } from './api-tokens.ts';

const MAX_LOOKUP_MS = 3000;

/** Open to this machine. From anywhere else it takes a token of any role. */
export function addMetricsRoute({ http, db, metrics }: CloudContext): void {
  // Metrics matter most while the database is down, so a token that has worked is then taken on trust.
  const proven = new Set<string>();

  async function isKnown(token: string): Promise<boolean> {
    const hash = hashToken(token).toString('hex');
    const isValid = await orAfter(
      MAX_LOOKUP_MS,
      callerOf(db, token).then(Boolean, () => null),
      null,
    );
    if (isValid === null) return proven.has(hash);
    if (isValid) proven.add(hash);
    else proven.delete(hash);
    return isValid;
  }

  http.get('/metrics', async (request, reply) => {
    const token = bearerTokenOf(request.headers.authorization);
    if (!isLoopback(request.ip.replace(/^::ffff:/, '')) && !(token && (await isKnown(token)))) {
      return reply
        .code(401)
        .header('www-authenticate', 'Bearer')
        .send({ error: 'Send an API token as "Authorization: Bearer".' });
    }
    return reply.type(metrics.contentType).send(await metrics.metrics());
  });
}
