// A site template as a rollout: each gateway gets a version of its configuration.
import { Conflict } from '../../platform/errors.ts';
import { reviewDocument } from '../config/review.ts';
import { setVersion } from '../config/set.ts';
import { currentVersion, findVersion, lockSite, type Version, withdrawVersion } from '../config/versions.ts';
import type { Outcome, RolloutKind } from '../rollouts/kind.ts';
import { conflictAt, noteUse, obstacleAt } from './sites.ts';
import { storedTemplate } from './store.ts';

export interface TemplateRollout {
  name: string;
  revision: number;
}

export interface SiteText {
  text: string;
  /** The version that the operator chose to overwrite. A later one is a conflict again. */
  overwrites: number | null;
}

const OUTCOMES: Record<Version['state'], Outcome['state']> = {
  waiting: 'offered',
  trying: 'trying',
  running: 'succeeded',
  refused: 'failed',
  went_back: 'failed',
  conflict: 'skipped',
  superseded: 'skipped',
};

export const templateKind: RolloutKind<TemplateRollout, SiteText, number> = {
  permission: 'configure',
  takeWithinMs: 5 * 60_000,
  tryWithinMs: 30 * 60_000,

  async begin(tx, { gateway: { id, key }, payload, own: { text, overwrites }, actor, rollout }) {
    const { name, revision } = payload;
    const template = await storedTemplate(tx, name, revision);
    if (!template) throw new Conflict('the template was removed');
    await lockSite(tx, key);
    const obstacle = await obstacleAt(tx, key);
    if (obstacle) throw new Conflict(obstacle);
    const current = await currentVersion(tx, key);
    const proposal = { text, name, profiles: template.profiles, basedOn: current?.version };
    const { document } = await reviewDocument(tx, id, proposal);
    const conflict = await conflictAt(tx, key, current, name, text, document);
    if (conflict && overwrites !== current?.version) throw new Conflict(conflict);
    const note = `template ${name}, revision ${revision}, in rollout ${rollout}`;
    const { version } = await setVersion(tx, id, { ...proposal, author: actor, note });
    await noteUse(tx, key, version.version, payload);
    return version.version;
  },

  async outcome(tx, { gateway }, version) {
    const { state, reason, ran_at } = await findVersion(tx, gateway.key, version);
    return ran_at ? { state: 'succeeded' } : { state: OUTCOMES[state], detail: reason };
  },

  withdraw: (tx, { gateway, rollout }, version) => withdrawVersion(tx, gateway.key, version, `rollout ${rollout} took it back`),
};
