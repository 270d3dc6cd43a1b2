// A release at one gateway: the offer, the pieces that it asks for, and what it says of its progress.
import * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { type Offer, pieceSchema, progressSchema } from '../../../shared/wire/releases.ts';
import type { Database } from '../../platform/db/database.ts';
import type { Calls } from '../calls.ts';

/** The oldest comes first, so that the end of a trial is heard before another release is offered. */
const openAttemptOf = (gatewayKey: string, columns: string): string =>
  `select ${columns} from holdfast.release_attempts
   where gateway_key = ${gatewayKey} and state in ('offered', 'downloading', 'trying') order by key limit 1`;

const WITHDRAWN = 'the release is no longer offered';

export function answerAttempts(db: Database, calls: Calls): void {
  calls.nudgeWhile('release', `(${openAttemptOf('g.key', 'id')}) <> coalesce(g.remote_state #>> '{update,attempt}', '')`);

  calls.answer('release', z.unknown(), async ({ key }) => {
    const [offer] = await db.query<Offer>(openAttemptOf('$1', 'id as attempt, manifest, signature'), [key]);
    return { body: offer };
  });

  calls.answer('release.piece', pieceSchema, async ({ key }, { part, from, bytes }) => {
    const [piece] = await db.query<{ data: Uint8Array }>(
      `select substring(data from $3::integer - start + 1 for $4::integer) as data from holdfast.release_pieces
       where release_key = (${openAttemptOf('$1', 'release_key')}) and part = $2 and start <= $3::integer
       order by start desc limit 1`,
      [key, part, from, bytes],
    );
    if (!piece) throw new UsageError(WITHDRAWN);
    return { data: Buffer.from(piece.data) };
  });

  // A gateway that was told it may try can do so at any moment, so no later word makes the offer one that can be withdrawn.
  calls.answer('release.progress', progressSchema, async ({ key }, { attempt, state, detail }) => {
    const changed = await db.query(
      `update holdfast.release_attempts set detail = $4, changed_at = holdfast.now(),
         state = case when state = 'trying' and $3 = 'downloading' then state else $3 end
       where gateway_key = $1 and id = $2 and state in ('offered', 'downloading', 'trying', $3) returning key`,
      [key, attempt, state, detail],
    );
    if (changed.length === 0) throw new UsageError(WITHDRAWN);
    return undefined;
  });
}
