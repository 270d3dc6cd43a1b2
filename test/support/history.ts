import { updateHistory } from '../../cloud/history/rollups/worker.ts';
import { givenClock } from '../../demo/given-clock.ts';
import { until } from '../../scripts/rigs/processes.ts';
import { layoutOf, reading } from '../../scripts/rigs/scripted-gateway.ts';

export const T = Date.UTC(2026, 2, 10);
export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

export function rollUp(cloud) {
  return until('the rollups have caught up', async () => {
    let outcome = 'worked';
    while (outcome === 'worked') outcome = await updateHistory(cloud.db, givenClock());
    return outcome === 'idle';
  });
}

/** Applies retention to everything that tests have stored, and turns it off again. */
export async function expire(cloud) {
  await rollUp(cloud);
  await cloud.api('retention', { method: 'PUT', body: { keep_days: 1 } });
  await rollUp(cloud);
  await cloud.api('retention', { method: 'PUT', body: { keep_days: null } });
}

/** A gateway with one device, whose polls are given as [milliseconds after T, values, other fields]. */
export async function meter(cloud, points = [{ name: 'V' }], layout = {}) {
  const gateway = await cloud.gateway();
  const id = `${gateway.id}.m`;
  const layouts = [layoutOf(id, points, layout)];
  return {
    gateway,
    id,
    layouts,
    async send(polls, options = {}) {
      const records = polls.map(([ms, values, rest]) => reading(1, T + ms, [values].flat(), rest));
      const answer = await gateway.send(records, { layouts, ...options });
      if (answer.type !== 'ack' || answer.parked) throw new Error(`Not stored: ${JSON.stringify(answer)}`);
      return answer;
    },
    async get(what, fromMs = undefined, toMs = undefined, query = {}) {
      const range = fromMs === undefined ? {} : { from: T + fromMs, to: T + toMs };
      const { status, body } = await cloud.api(`devices/${id}/${what}?${new URLSearchParams({ ...range, ...query })}`, {
        role: 'viewer',
      });
      if (status !== 200) throw new Error(`${status}: ${body.error} ${cloud.logged.at(-1)}`);
      return body;
    },
    setRatio: (ms, ratio) =>
      cloud.db.query(
        `insert into holdfast.ratios (device_key, kind, valid_from, ratio) select key, 'ct', $2, $3 from holdfast.devices where id = $1`,
        [id, new Date(T + ms), ratio],
      ),
  };
}
