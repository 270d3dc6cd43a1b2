// Starting and halting the rollouts of a release.
import type { Database } from '../../platform/db/database.ts';
import { Conflict } from '../../platform/errors.ts';
import { lockRollouts } from '../rollouts/advance.ts';
import { chooseTargets, type Plan, planOf, type RolloutRequest } from '../rollouts/plan.ts';
import { haltRollout, startRollout } from '../rollouts/rollouts.ts';
import type { RolloutDetail } from '../rollouts/status.ts';
import { gatewayBuilds } from './builds.ts';
import { architecturesOf, unfitness } from './kind.ts';
import { missingRelease, rolloutsOfSql } from './releases.ts';

/** The rollout is null on a dry run. */
export function rollRelease(
  db: Database,
  version: string,
  request: RolloutRequest,
  actor: string,
): Promise<{ plan: Plan; rollout: RolloutDetail | null }> {
  return db.transaction(async (tx) => {
    await lockRollouts(tx);
    const architectures = await architecturesOf(tx, version);
    if (architectures.length === 0) throw missingRelease(version);
    const targets = await chooseTargets(tx, 'update', request);
    const keys = targets.map(({ key }) => key);
    const builds = new Map((await gatewayBuilds(tx, keys)).map((build) => [build.gateway, build]));
    for (const target of targets) {
      const build = builds.get(target.gateway);
      if (!build) continue;
      const reason = unfitness(build, architectures);
      // One that runs it on trial may yet go back.
      if (build.version === version && build.last_update?.state !== 'trying')
        Object.assign(target, { state: 'unchanged', detail: null });
      else if (reason) Object.assign(target, { state: 'skipped', detail: reason });
    }
    const change = { kind: 'release', subject: `release ${version}`, payload: { version }, targets, request, actor };
    return { plan: planOf(targets, request), rollout: request.dry_run ? null : await startRollout(tx, change) };
  });
}

/** Every rollout of it that is under way. */
export function haltRelease(db: Database, version: string, actor: string): Promise<RolloutDetail[]> {
  return db.transaction(async (tx) => {
    await lockRollouts(tx);
    const open = await tx.query<{ key: number }>(`${rolloutsOfSql('$1')} order by 1`, [version]);
    if (open.length === 0) throw new Conflict(`No rollout of release ${version} is under way.`);
    const halted: RolloutDetail[] = [];
    for (const { key } of open) halted.push(await haltRollout(tx, key, actor));
    return halted;
  });
}
