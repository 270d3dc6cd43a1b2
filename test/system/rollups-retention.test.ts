import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { whyHeldBack } from '../../cloud/history/retention/retention.ts';
import { VALUES_PER_STEP } from '../../cloud/history/rollups/roll.ts';
import { updateHistory } from '../../cloud/history/rollups/worker.ts';
import { givenClock } from '../../demo/given-clock.ts';
import { postgresTool, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../scripts/rigs/processes.ts';
import { event, layoutOf, reading } from '../../scripts/rigs/scripted-gateway.ts';
import { packagePath } from '../../shared/package.ts';
import { startTestCloud } from '../support/cloud.ts';
import { DAY, expire, HOUR, MINUTE, meter, rollUp, T, times } from '../support/history.ts';
import { hurried } from '../support/hurried.ts';
import { suiteScope, testScope } from '../support/scope.ts';

describe.skipIf(!hasTools(postgresTool('postgres')))('rollups and retention', () => {
  const scope = suiteScope();
  let postgres: unknown;
  let cloud: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
    // Its workers have no timers, so that only a test updates history.
    cloud = await startTestCloud(scope, { databaseUrl: postgres.url, schedule: () => () => {} });
  });
  const auditOf = async ({ id }) => (await cloud.api(`gateways/${id}/audit`)).body;
  const ITS_EPOCH = 'from holdfast.epochs where id = $1';

  async function samplesOf(id, db = cloud.db) {
    return (await db.query('select coalesce(sum(samples), 0) as n from hourly_readings where device_id = $1', [id]))[0].n;
  }

  test('the widest layout is rolled up in bounded steps, and answers the same before, between and after them', async () => {
    const [width, polls] = [2000, 220];
    const m = await meter(
      cloud,
      times(width, (n) => ({ name: `E${n}`, counter: true })),
    );
    const poll = (second) => [second * 1000, times(width, (n) => second * (n + 1))];
    for (let second = 0; second < polls; second += 20) await m.send(times(20, (n) => poll(second + n)));
    await m.send([poll(polls).with(0, Date.now() - T)]);
    const variable = 'E0,E99,E100,E1799,E1800,E1999';
    const answers = () =>
      Promise.all([
        m.get('series', 0, HOUR, { variable, points: 60 }),
        m.get('series', 0, DAY, { variable, points: 24 }),
        m.get('consumption', 0, HOUR, { variable, per: 'hour' }),
        m.get('coverage', 0, HOUR),
      ]);
    const fromPolls = await answers();
    expect(fromPolls[0].series[5].max).toEqual([59, 119, 179, 219].map((second) => second * width));
    const rolled = [0];
    while ((await updateHistory(cloud.db, givenClock())) === 'worked') {
      rolled.push(await samplesOf(m.id));
      expect(rolled.at(-1) - rolled.at(-2)).toBeLessThanOrEqual(VALUES_PER_STEP);
      expect(await answers()).toEqual(fromPolls);
    }
    expect(rolled.at(-1)).toBe(width * polls);
    await expire(cloud);
    expect(await answers()).toEqual(fromPolls);
    expect((await auditOf(m.gateway)).totals).toMatchObject({ expired: polls, stored: 1, unexplained: 0 });
  });

  test('a device whose rollups fail is set aside and reported, while the fleet gets its rollups and retention', async () => {
    const own = await startTestCloud(testScope(), { databaseUrl: await postgres.createDatabase(), schedule: hurried });
    const [bad, good] = [await meter(own), await meter(own)];
    await bad.send([[0, 1]]);
    const [{ key }] = await own.db.query('select key from holdfast.devices where id = $1', [bad.id]);
    await own.db.query(`alter table holdfast.rollups add constraint broken check (device_key <> ${key}) not valid`);
    await good.send(times(3, (n) => [n * HOUR, 1]));
    await own.api('retention', { method: 'PUT', body: { keep_days: 1 } });
    const setAside = () => own.metric('holdfast_worker_items_set_aside{worker="update history"}');
    await until('it is reported', setAside);
    await until('retention has run', () => own.logged.join('').includes('Retention removed'));
    expect(await samplesOf(good.id, own.db)).toBe(3);
    expect(own.logged.join('')).toContain(`Could not update history for the rollups of ${bad.id}`);
    expect(own.logged.join('')).toContain(`Retention removed 2 polls of ${good.gateway.id}, from 2026-03-10T00:00:00.000Z`);
    await own.db.query('alter table holdfast.rollups drop constraint broken');
    await until('it is rolled up after all', async () => (await samplesOf(bad.id, own.db)) === 1 && (await setAside()) === 0);
  });

  test('retention goes only by the time that is certain, and waits for times that are being corrected', async () => {
    const m = await meter(cloud);
    await m.send(times(3, (n) => [n * HOUR, 1]));
    await rollUp(cloud);
    await cloud.api('retention', { method: 'PUT', body: { keep_days: 30 } });
    async function outcomeAt(earliestMs) {
      const clock = { ...givenClock(() => T + 400 * DAY), earliestMs: () => earliestMs };
      while ((await updateHistory(cloud.db, clock)) === 'worked');
      return [(await auditOf(m.gateway)).totals.expired, await whyHeldBack(cloud.db, clock)];
    }
    expect(await outcomeAt(null)).toEqual([0, expect.stringContaining('in doubt')]);
    expect(await outcomeAt(T + DAY)).toEqual([0, expect.stringContaining('clock confirm')]);
    await cloud.db.query(`insert into holdfast.pending_corrections select gateway_key, key, stored, 0 ${ITS_EPOCH}`, [
      m.gateway.epoch,
    ]);
    expect(await outcomeAt(T + 400 * DAY)).toEqual([0, expect.stringContaining('corrected')]);
    await cloud.db.query('delete from holdfast.pending_corrections');
    expect(await outcomeAt(T + 400 * DAY)).toEqual([2, null]);
    await cloud.api('retention', { method: 'PUT', body: { keep_days: null } });
  });

  test('a poll whose time may still be taken back is kept for the whole period after it arrived', async () => {
    const m = await meter(cloud);
    await m.send([[0, 1, { synced: false }]], { trueOffsetMs: T });
    await m.send([1, 2].map((n) => [n * HOUR, 1]));
    await cloud.api('retention', { method: 'PUT', body: { keep_days: 30 } });
    async function expiredAfter(days) {
      const clock = givenClock(() => Date.now() + days * DAY);
      while ((await updateHistory(cloud.db, clock)) === 'worked');
      return (await auditOf(m.gateway)).totals.expired;
    }
    expect([await expiredAfter(0), await expiredAfter(29), await expiredAfter(31)]).toEqual([1, 1, 2]);
    await cloud.api('retention', { method: 'PUT', body: { keep_days: null } });
  });

  test('a poll that arrives just before its hour expires is in the rollups that remain', async () => {
    const m = await meter(cloud);
    await m.send(times(2, (n) => [n * HOUR, 1]));
    await rollUp(cloud);
    await m.send([[MINUTE, 1]]);
    await cloud.api('retention', { method: 'PUT', body: { keep_days: 1 } });
    while ((await updateHistory(cloud.db, givenClock(), { restMs: HOUR })) === 'worked');
    await cloud.api('retention', { method: 'PUT', body: { keep_days: null } });
    expect([await samplesOf(m.id), (await auditOf(m.gateway)).totals.expired]).toEqual([3, 2]);
  });

  test('an epoch that was looked at by a clock a year ahead is still rolled up', async () => {
    const m = await meter(cloud);
    await m.send([[0, 1]]);
    await updateHistory(
      cloud.db,
      givenClock(() => Date.now() + 365 * DAY),
    );
    await m.send([[MINUTE, 1]]);
    await updateHistory(cloud.db, givenClock(), { restMs: MINUTE });
    expect(await samplesOf(m.id)).toBe(2);
  });

  test('the ledger stays small whatever outlives the polls beside it, and the audit finds any row that goes missing', async () => {
    const kinds = fc.array(fc.constantFrom('poll', 'poll', 'event', 'parked', 'unsynced', 'silent'), {
      minLength: 300,
      maxLength: 300,
    });
    const property = fc.asyncProperty(kinds, fc.constantFrom(1, 65_400), fc.nat(), async (stream, firstSeq, pick) => {
      const gateway = await cloud.gateway();
      const layouts = ['busy', 'inactive', 'silent'].map((name) => layoutOf(`${gateway.id}.${name}`, [{ name: 'V' }]));
      await gateway.send([reading(2, T, [1])], { layouts, firstSeq });
      await cloud.api(`devices/${gateway.id}.inactive`, { method: 'PATCH', body: { status: 'inactive' } });
      const records = stream.map((kind, n) => {
        if (kind === 'event') return event('config', T + n * MINUTE, { what: 'reload' });
        if (kind === 'silent') return reading(3, T + n, [1]);
        return reading(kind === 'parked' ? 2 : 1, T + n * MINUTE, [1], { synced: kind !== 'unsynced' });
      });
      await gateway.send([...records, reading(1, Date.now(), [1])]);
      await expire(cloud);
      const [{ ranges }] = await cloud.db.query(`select (select count(*) from unnest(expired)) as ranges ${ITS_EPOCH}`, [
        gateway.epoch,
      ]);
      expect(ranges).toBeLessThanOrEqual(32);
      const expired = stream.filter((kind) => kind === 'poll').length;
      expect((await auditOf(gateway)).totals).toMatchObject({ expired, unexplained: 0 });
      const kept = stream.flatMap((kind, n) => (kind === 'poll' ? [] : [firstSeq + 1 + n]));
      const seq = kept[pick % kept.length];
      for (const table of ['polls', 'events', 'parked_records'])
        await cloud.db.query(`delete from holdfast.${table} where epoch_key = (select key ${ITS_EPOCH}) and seq = $2`, [
          gateway.epoch,
          seq,
        ]);
      expect((await auditOf(gateway)).epochs).toMatchObject([{ expired, unexplained_ranges: [[seq, seq]] }]);
    });
    await fc.assert(property, { seed: 3, numRuns: 5, endOnFailure: true });
  });

  test('the upgrade mends a ledger that is already in pieces', async () => {
    const gateway = await cloud.gateway();
    await cloud.db.query(
      `update holdfast.epochs set (stored, expired, accepted_seq) = (
         select seqs, seqs, 200000 from (select range_agg(int8range(n, n + 9)) as seqs from generate_series(1, 200000, 10) n) pieces)
       where id = $1`,
      [gateway.epoch],
    );
    const before = await auditOf(gateway);
    const migration = readFileSync(packagePath('cloud/platform/db/migrations/008-workers.sql'), 'utf8');
    await cloud.db.transaction((tx) => tx.script(migration.slice(migration.indexOf('select holdfast.add_expired_blocks('))));
    expect(await cloud.db.query(`select expired::text ${ITS_EPOCH}`, [gateway.epoch])).toEqual([{ expired: '{}' }]);
    expect([before.totals.expired, await auditOf(gateway)]).toEqual([180_000, before]);
  });
});
