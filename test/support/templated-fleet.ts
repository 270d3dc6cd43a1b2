import { expect } from 'vitest';
import { currentVersion, insertVersion, lockSite, moveVersions } from '../../cloud/remote/config/versions.ts';
import { advance } from '../../cloud/remote/rollouts/advance.ts';
import { unique } from './alarms/rig.ts';

export const templateOf = (every = '5s', more = '') => `buses:
  lan: { tcp: "127.0.0.1:502" }
devices:
  - name: main
    bus: lan
    unit: {{unit}}
    every: ${every}
    points: [{ name: V, table: input, address: 0, type: u16 }]
${more}`;

export const SECOND_METER =
  '  - { name: second, bus: lan, unit: 99, points: [{ name: V, table: input, address: 0, type: u16 }] }\n';

/** Gateways under one tag that exist only in the database, where a test says what each does with a version. */
export async function templatedFleet(cloud, count) {
  const { db } = cloud;
  const name = unique('pumps');
  const ids = Array.from({ length: count }, (_, index) => `${name}-${index}`);
  const keys = new Map();
  const change = (id, work) => db.transaction((tx) => lockSite(tx, keys.get(id)).then(() => work(tx, keys.get(id))));
  const fleet = {
    name,
    ids,
    values: `gateway,unit\n${ids.map((id, index) => `${id},${index + 1}\n`).join('')}`,
    setOnline: (id, isOnline) =>
      db.query(
        'update holdfast.gateways set last_seen_at = now(), disconnected_at = case when not $2 then now() end where id = $1',
        [id, isOnline],
      ),
    current: (id) => currentVersion(db, keys.get(id)),
    /** As when its own file is first reported, or edited. */
    report: (id, text, origin = 'edit') =>
      change(id, async (tx, key) => {
        await moveVersions(tx, key, ['superseded', null], `state = 'running'`);
        await insertVersion(tx, key, { document: { text, profiles: {} }, hash: unique('hash'), origin, state: 'running' });
      }),
    /** Moves its pending version on, if it has one. */
    answer: (id, state, reason = null) =>
      change(id, async (tx, key) => {
        const { state: now } = await currentVersion(tx, key);
        if (state === 'running' && now !== 'running') await moveVersions(tx, key, ['superseded', null], `state = 'running'`);
        return (await moveVersions(tx, key, [state, reason], `state in ('waiting', 'trying')`)).length > 0;
      }),
    post: (body, role = 'admin') => cloud.api(`site-templates/${name}/apply`, { method: 'POST', body, role }),
    async apply(body = {}) {
      const answer = await fleet.post(body);
      expect(answer.status, answer.body.error).toBe(200);
      return answer.body;
    },
    first: (body = {}) => fleet.apply({ text: templateOf(), values_csv: fleet.values, tags: [name], ...body }),
    /** Takes one step, as the worker does, and gives the states in the order of `ids`. */
    async step({ id }) {
      await db.transaction((tx) => advance(tx, id));
      const { body } = await cloud.api(`rollouts/${id}`, { role: 'viewer' });
      const targets = ids.map((gateway) => body.targets.find((target) => target.gateway === gateway));
      return { ...body, targets, states: targets.map((target) => target?.state).join(' ') };
    },
    /** Every gateway that is offered it takes it, until none is. */
    async finish(rollout) {
      for (;;) {
        const seen = await fleet.step(rollout);
        const offered = seen.targets.filter((target) => target?.state === 'offered');
        if (offered.length === 0) return seen;
        for (const { gateway } of offered) await fleet.answer(gateway, 'running');
      }
    },
    detail: async () => (await cloud.api(`site-templates/${name}`, { role: 'viewer' })).body,
  };
  for (const [index, id] of ids.entries()) {
    await cloud.api('gateways', { method: 'POST', body: { id, tags: [name] } });
    const [{ key }] = await db.query(`update holdfast.gateways set capabilities = '["calls"]' where id = $1 returning key`, [id]);
    keys.set(id, key);
    await fleet.setOnline(id, true);
    await fleet.report(id, templateOf('1s').replace('{{unit}}', index + 1), 'found');
  }
  return fleet;
}
