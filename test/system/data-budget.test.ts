import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { addGateway } from '../../cloud/registry/gateways.ts';
import { auditGateways } from '../../cloud/reports/audit.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools } from '../../scripts/rigs/processes.ts';
import { suiteScope } from '../support/scope.ts';
import { freshGateway } from '../support/virtual-link.ts';
import { VirtualPlan } from '../support/virtual-plan.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('a data budget on virtual time', () => {
  const scope = suiteScope();
  let db = null;
  beforeAll(async () => {
    db = connectPostgres((await startPostgres(scope, { fsync: 'off' })).url);
    scope.defer(() => db.close());
    await migrate(db);
  });

  /** From the first of February. Its outbox is in memory, where a month of commits waits for no disk. */
  async function siteOn(id, budgetBytes, outbox = {}) {
    vi.stubEnv('TMPDIR', existsSync('/dev/shm') ? '/dev/shm' : tmpdir());
    onTestFinished(() => vi.unstubAllEnvs());
    const gateway = freshGateway(id, outbox, 12);
    gateway.wallOffsetMs = Date.UTC(2027, 1, 1);
    await addGateway(db, id);
    return new VirtualPlan(gateway, db, { budget: { bytes: budgetBytes, renewsOn: 1 } });
  }

  async function expectAllStoredOnALargerPlan(plan) {
    const { gateway } = plan;
    plan.cloudKeys.budget = { bytes: 1e9, renewsOn: 1 };
    plan.pollsPerStep = 0;
    gateway.recorder.commit();
    await plan.run(8, () => gateway.outbox.catalogue.pending() === 0);
    const { totals } = await auditGateways(db, gateway.id);
    expect(totals).toMatchObject({ stored: totals.accepted, pending: 0, lost: 0, unexplained: 0, refused: 0, doubled: 0 });
    const [{ polls }] = await db.query(
      "select count(distinct value)::int as polls from readings where device_id = $1 and variable = 'v0'",
      [gateway.layout.device],
    );
    expect(polls).toBe(gateway.polls);
  }

  test('a month with outages, power cuts and too many readings stays within it, delays no alarm and loses nothing', async () => {
    const plan = await siteOn('month', 3.2e6);
    const days = (count, conditions) => Object.assign(plan, conditions).run(24 * count);
    await days(0.25);
    expect(plan.budget.status().budget.state).toBe('at_risk');
    await days(6.75);
    expect(plan.budget.status().budget.state).toBe('spacing');
    plan.restart();
    await days(3, { link: 'down' });
    await days(2, { link: 'up' });
    expect(plan.budget.status().budget.state).not.toBe('holding');
    await days(3, { pollsPerStep: 20 });
    expect(plan.budget.status().budget.state).toBe('holding');
    await plan.raiseAlarm();
    await days(5, { link: 'flapping', pollsPerStep: 1 });
    plan.restart();
    await days(7.9, { link: 'up' });
    await plan.raiseAlarm();
    const { used_bytes, forecast_bytes } = plan.budget.status();
    const billedSoFar = plan.bills['2027-02'];
    await days(0.2);

    expect(plan.bills['2027-02']).toBeGreaterThan(2.9e6);
    expect(plan.bills['2027-02']).toBeLessThanOrEqual(3.2e6);
    expect(Math.abs(used_bytes / billedSoFar - 1)).toBeLessThan(0.05);
    expect(forecast_bytes).toBeLessThanOrEqual(3.2e6);
    expect(plan.budget.status()).toMatchObject({ renews_on: '2027-04-01', used_bytes: expect.toSatisfy((bytes) => bytes < 4e5) });
    expect(plan.alarmDelaysMs).toHaveLength(2);
    expect(Math.max(...plan.alarmDelaysMs)).toBeLessThan(1000);
    // A NAT would have kept the connection, so a command would always have come through.
    expect(plan.longestSilenceMs).toBeLessThan(300_000);
    await expectAllStoredOnALargerPlan(plan);
  });

  test.each(['drop_oldest', 'thin'])('it gives way before an outbox under %s loses readings for its sake', async (whenFull) => {
    const plan = await siteOn(`full-${whenFull.slice(0, 4)}`, 1e6, { maxBytes: 2 ** 20, whenFull });
    Object.assign(plan, { pollsPerStep: 200, stepsPerTick: 1 });
    await plan.run(12);
    expect([...plan.states]).toEqual(expect.arrayContaining(['holding', 'overrun']));
    await expectAllStoredOnALargerPlan(plan);
  });
});
