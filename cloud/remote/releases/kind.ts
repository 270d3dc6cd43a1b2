// A release as something to roll out.
import { randomBytes } from 'node:crypto';
import type { Sql } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { wakeGateways } from '../calls.ts';
import type { Outcome, RolloutKind } from '../rollouts/kind.ts';
import { type GatewayBuild, gatewayBuilds } from './builds.ts';

const HOUR_MS = 3_600_000;
const STATES: Record<string, Outcome['state']> = {
  offered: 'offered',
  downloading: 'offered',
  trying: 'trying',
  installed: 'succeeded',
  refused: 'failed',
  failed: 'failed',
};

export async function architecturesOf(sql: Sql, version: string): Promise<string[]> {
  const text = 'select architecture from holdfast.releases where version = $1 and bytes is not null order by 1';
  return (await sql.query<{ architecture: string }>(text, [version])).map(({ architecture }) => architecture);
}

/** Why a release that is held for these architectures is not for this gateway, or null. */
export function unfitness({ architecture, obstacle }: GatewayBuild, architectures: string[]): string | null {
  if (architectures.length === 0) return 'the release was removed';
  if (obstacle || architecture === null || architectures.includes(architecture)) return obstacle;
  return `it is ${architecture}, and the release is only for ${architectures.join(' and ')}`;
}

export const releaseKind: RolloutKind<{ version: string }, unknown, string> = {
  permission: 'update',
  takeWithinMs: HOUR_MS,
  // The longest trial, with time to unpack and to go back.
  tryWithinMs: 1.5 * HOUR_MS,

  async begin(tx, { gateway, payload: { version } }): Promise<string> {
    const [build] = await gatewayBuilds(tx, [gateway.key]);
    const reason = build ? unfitness(build, await architecturesOf(tx, version)) : 'it is revoked';
    if (reason) throw new Conflict(reason);
    const attempt = randomBytes(8).toString('hex');
    // One that has only just connected has yet to say its architecture, and refuses a release for another.
    await tx.query(
      `insert into holdfast.release_attempts (id, gateway_key, release_key, version, manifest, signature)
       select $1, $2, key, version, manifest, signature from holdfast.releases where version = $3 and bytes is not null
       order by architecture = $4 desc, architecture desc limit 1`,
      [attempt, gateway.key, version, build?.architecture ?? ''],
    );
    await wakeGateways(tx, [gateway.id]);
    return attempt;
  },

  async outcome(tx, _target, attempt): Promise<Outcome> {
    const [row] = await tx.query<{ state: string; detail: string | null }>(
      'select state, detail from holdfast.release_attempts where id = $1',
      [attempt],
    );
    const state = row && STATES[row.state];
    if (!state) return { state: 'skipped', detail: 'the release was withdrawn' };
    return { state, detail: row.state === 'refused' ? `refused: ${row.detail}` : row.detail };
  },

  async withdraw(tx, _target, attempt): Promise<boolean> {
    const withdrawn = await tx.query(
      `update holdfast.release_attempts set state = 'withdrawn', changed_at = holdfast.now()
       where id = $1 and state in ('offered', 'downloading') returning key`,
      [attempt],
    );
    return withdrawn.length > 0;
  },
};
