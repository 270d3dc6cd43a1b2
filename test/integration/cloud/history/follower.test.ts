import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { acknowledge, addFollower, readChanges, releaseQuietEpochs } from '../../../../cloud/history/follower.ts';
import { staleHours } from '../../../../cloud/history/rollups/stale.ts';
import { updateHistory } from '../../../../cloud/history/rollups/worker.ts';
import { migrate } from '../../../../cloud/platform/db/migrate.ts';
import { formatMultirange } from '../../../../cloud/platform/db/multirange.ts';
import { givenClock } from '../../../../demo/given-clock.ts';
import { event, layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { packagePath } from '../../../../shared/package.ts';
import { countOf } from '../../../../shared/ranges.ts';
import { onEachDatabase } from '../../../support/databases.ts';
import { DAY, HOUR, MINUTE, meter, rollUp, T, times } from '../../../support/history.ts';
import { emptyPGlite } from '../../../support/pglite.ts';
import { testScope } from '../../../support/scope.ts';

const [BATCHES, BATCH_SIZE] = [6, 5];
const following = (follower) => ({ follower, now: new Date(), restMs: 0 });
const tomorrow = () => new Date(Date.now() + DAY);

/** What the rollups say of each hour, and what they should. */
async function hoursOf(db, gateway) {
  const query = (view, hour, count) =>
    db.query(`select device_id, ${hour} as hour, ${count} as n from ${view} gateway_id = $1 group by 1, 2 order by 1, 2`, [
      gateway,
    ]);
  return {
    rolled: await query('hourly_readings where', 'hour', 'sum(samples)'),
    polled: await query(`readings where clock <> 'unsynced' and`, 'holdfast.hour_of(event_time)', 'count(*)'),
  };
}

/** A follower that keeps a copy of one gateway's records, as a warehouse would. */
function copier(db, name, gateway) {
  const copy = new Map();
  let unacknowledged = [];
  const rowsWhere = (condition, values = []) =>
    db.query(
      `select r.seq, r.kind, r.event_time, r.clock, v.value from records r left join readings v using (gateway_id, epoch, seq)
       where gateway_id = $1 and ${condition} order by seq`,
      [gateway, ...values],
    );
  const rowsOf = ({ kind, seqs, deviceKey, newTimes }) =>
    kind === 'ratio_correction'
      ? rowsWhere('device_id = (select id from holdfast.devices where key = $2) and $3::text::tstzrange @> r.event_time', [
          deviceKey,
          newTimes,
        ])
      : rowsWhere('$2::text::int8multirange @> seq', [formatMultirange(seqs)]);
  return {
    async read(maxSeqs) {
      unacknowledged = await readChanges(db, following(name), [gateway], maxSeqs);
      expect(countOf(unacknowledged.flatMap(({ seqs }) => seqs))).toBeLessThanOrEqual(maxSeqs);
      return unacknowledged.length;
    },
    async copyAndAcknowledge(between = async () => {}) {
      for (const change of unacknowledged) for (const row of await rowsOf(change)) copy.set(row.seq, row);
      await between();
      await acknowledge(db, following(name), unacknowledged);
    },
    copied: () => [...copy.values()].sort((a, b) => a.seq - b.seq),
    stored: () => rowsWhere('true'),
  };
}

onEachDatabase((cloudOf) => {
  const change = fc.oneof(
    { weight: 3, arbitrary: fc.tuple(fc.constant('deliver'), fc.nat(BATCHES - 1)) },
    { weight: 1, arbitrary: fc.tuple(fc.constantFrom('park', 'replay', 'correctTime', 'setRatio', 'removeRatio'), fc.nat(3)) },
    { weight: 2, arbitrary: fc.tuple(fc.constantFrom('park', 'replay', 'correctTime', 'setRatio', 'release'), fc.nat(3)) },
  );
  // Each change comes between a follower's look at the rows and its acknowledgement, which is the worst moment for it.
  const turn = fc.record({
    change,
    maxSeqs: fc.constantFrom(1, 4, 100),
    follower: fc.constantFrom('works', 'works', 'crashes', 'sleeps'),
    rollups: fc.constantFrom('work', 'crash', 'sleep'),
  });

  test('a follower and the rollups get every record, whatever the order of arrival, replays, corrections and crashes', async () => {
    const cloud = cloudOf();
    const { db } = cloud;
    const crash = new Error('killed before COMMIT');
    const crashing = { ...db, transaction: (work) => db.transaction((tx) => work(tx).then(() => Promise.reject(crash))) };

    async function run(turns, addedAt) {
      const gateway = await cloud.gateway();
      const [busy, parkable] = [`${gateway.id}.busy`, `${gateway.id}.parkable`];
      const layouts = [busy, parkable].map((id) => layoutOf(id, [{ name: 'I', ct: true }], { ctRatio: 2 }));
      function recordAt(seq) {
        const stamp = { synced: false, monoMs: seq * 10 * MINUTE };
        return seq % 7 === 0 ? event('config', 0, { what: 'reload' }, stamp) : reading(1 + (seq % 2), 0, [seq], stamp);
      }
      const setStatus = (status) => cloud.api(`devices/${parkable}`, { method: 'PATCH', body: { status } });
      let revision = 0;
      const changes = {
        deliver: (n) =>
          gateway.send(
            times(BATCH_SIZE, (index) => recordAt(n * BATCH_SIZE + index + 1)),
            { firstSeq: n * BATCH_SIZE + 1, layouts },
          ),
        park: () => setStatus('inactive'),
        replay: () =>
          setStatus('active').then(() => cloud.api('parked/replay', { method: 'POST', body: { gateway: gateway.id } })),
        correctTime: (n) => gateway.heartbeat({ timeline: { revision: ++revision, confirmations: [[0, T + n * 50 * MINUTE]] } }),
        setRatio: (n) =>
          cloud.api(`devices/${busy}/ratios`, {
            method: 'PUT',
            body: { kind: 'ct', ratio: 10 + ++revision, valid_from: new Date(T + n * HOUR).toISOString() },
          }),
        removeRatio: (n) =>
          cloud.api(`devices/${busy}/ratios?kind=ct&valid_from=${new Date(T + n * HOUR).toISOString()}`, { method: 'DELETE' }),
        release: () => rollUp(cloud).then(() => releaseQuietEpochs(db, tomorrow())),
      };
      const follower = copier(db, gateway.id, gateway.id);
      for (const [index, { change, maxSeqs, ...fate }] of turns.entries()) {
        const happen = () => changes[change[0]](change[1]);
        if (index === addedAt) await addFollower(db, gateway.id, 'beginning');
        if (index >= addedAt && fate.follower !== 'sleeps') await follower.read(maxSeqs);
        await (index >= addedAt && fate.follower === 'works' ? follower.copyAndAcknowledge(happen) : happen());
        if (fate.rollups !== 'sleep')
          await updateHistory(fate.rollups === 'crash' ? crashing : db, givenClock()).catch((error) => expect(error).toBe(crash));
      }
      while ((await follower.read(100)) > 0) await follower.copyAndAcknowledge();
      expect(follower.copied()).toEqual(await follower.stored());
      await rollUp(cloud);
      const { rolled, polled } = await hoursOf(db, gateway.id);
      expect(rolled).toEqual(polled);
      await db.query('delete from holdfast.followers where name = $1', [gateway.id]);
      return polled.length;
    }

    let hours = 0;
    const property = fc.asyncProperty(fc.array(turn, { minLength: 25, maxLength: 25 }), fc.nat(15), async (turns, addedAt) => {
      hours += await run(turns, addedAt);
    });
    await fc.assert(property, { seed: 13, numRuns: 10, endOnFailure: true });
    expect(hours).toBeGreaterThan(30);
  });

  test('a quiet epoch is looked at only until all have caught up, and again when a late record comes', async () => {
    const { db } = cloudOf();
    const m = await meter(cloudOf());
    await m.send([[0, 1]]);
    await addFollower(db, 'from now', 'now');
    await m.send([[MINUTE, 2]], { firstSeq: 3 });
    const follower = copier(db, 'from now', m.gateway.id);
    async function isFollowedAt(now) {
      await rollUp(cloudOf());
      await releaseQuietEpochs(db, now);
      return (await db.query('select is_followed from holdfast.epochs where id = $1', [m.gateway.epoch]))[0].is_followed;
    }
    const catchUp = () => follower.read(100).then(() => follower.copyAndAcknowledge());
    expect(await isFollowedAt(tomorrow())).toBe(true);
    await catchUp();
    expect([await isFollowedAt(new Date()), await isFollowedAt(tomorrow())]).toEqual([true, false]);
    await m.send([[2 * MINUTE, 3]], { firstSeq: 2 });
    await catchUp();
    expect(follower.copied().map(({ seq }) => seq)).toEqual([2, 3]);
  });
});

test('a 0.1.0 database is migrated with every hour that it had yet to roll up', async () => {
  const db = await emptyPGlite();
  testScope().defer(() => db.close());
  const folder = packagePath('cloud/platform/db/migrations');
  const hour = (n) => `holdfast.from_ms(${T} + ${n}::bigint * ${HOUR})`;
  await db.transaction(async (tx) => {
    await tx.script('create schema holdfast; create table holdfast.migrations (name text primary key, applied_at timestamptz)');
    for (const name of readdirSync(folder).sort().slice(0, 5))
      await tx.script(`${readFileSync(`${folder}/${name}`, 'utf8')}; insert into holdfast.migrations values ('${name}')`);
    // Epoch 1 has a poll in each of the hours 1 to 4: rolled up, stale, moved there from hour 9, and not noticed. Epoch 2 was never looked at.
    await tx.script(`
      insert into holdfast.gateways (id, token_hash) values ('old', '');
      insert into holdfast.epochs (gateway_key, id, number, boot_id, stored) values (1, 'a', 1, 'a', '{[1,4]}'), (1, 'b', 2, 'b', '{[1,1]}');
      insert into holdfast.layouts (hash, body, device_id, every_ms, width, vt_ratio) values ('', '', 'old.m', 60000, 1, 1);
      insert into holdfast.layout_points values (1, 1, 'V', '', false, false, false);
      insert into holdfast.epoch_layouts values (1, 1, 1), (2, 1, 1);
      insert into holdfast.devices (id, gateway_key, layout_key) values ('old.m', 1, 1);
      insert into holdfast.polls (seq, event_time, received_time, digest, gateway_key, epoch_key, device_key, layout_key, singles)
      select (n - 1) % 4 + 1, ${hour('n')}, now(), n, 1, (n + 3) / 4, 1, 1, '{1}' from generate_series(1, 5) n;
      insert into holdfast.rollups (start, first_time, last_time, device_key, layout_key, hourly, sealed, counts, lows, highs, sums, polls)
      select start, start, start, 1, 1, true, false, '{1}', '{1}', '{1}', '{1}', 1 from unnest(array[${hour(1)}, ${hour(9)}]) start;
      insert into holdfast.noticed values (1, '{[1,3]}', now());
      insert into holdfast.stale_hours values (1, ${hour(2)});
      insert into holdfast.time_corrections (epoch_key, old_times, new_times)
      values (1, tstzrange(${hour(9)}, ${hour(9)}, '[]'), tstzrange(${hour(3)}, ${hour(3)}, '[]'))`);
    // What a newer gateway sent it meanwhile: a regular, a slow and an extra layout, of which it took the last for the device's own.
    const thinned = layoutOf('old.n', [{ name: 'V', scale: 0.5, resolution: 0.5 }], { everyMs: 60_000, pollEveryMs: 1000 });
    for (const [n, layout] of [thinned, { ...thinned, slowEveryMs: 5000 }, { ...thinned, extra: true }].entries()) {
      await tx.script(`
        insert into holdfast.layouts (hash, body, device_id, every_ms, width, vt_ratio) values ('${n}', '${JSON.stringify(layout)}', 'old.n', 60000, 1, 1);
        insert into holdfast.layout_points values (${n + 2}, 1, 'V', '', false, false, false);
        insert into holdfast.epoch_layouts values (2, ${n + 2}, ${n + 2})`);
    }
    await tx.script("insert into holdfast.devices (id, gateway_key, layout_key) values ('old.n', 1, 4)");
  });
  await migrate(db);
  const layouts = await db.query(`select l.every_ms, poll_every_ms, extra, resolution, l.key = d.layout_key as is_own
    from holdfast.layouts l join holdfast.devices d on d.id = l.device_id join holdfast.layout_points p on p.layout_key = l.key
    where d.id = 'old.n' order by l.key`);
  expect(layouts.map(Object.values)).toEqual([
    [60_000, 1000, false, 0.5, true],
    [60_000, 5000, false, 0.5, false],
    [60_000, 1000, true, 0.5, false],
  ]);
  expect((await staleHours(db, 1)).map((range) => range.map((n) => n - T / HOUR))).toEqual([
    [2, 5],
    [9, 9],
  ]);
  await rollUp({ db });
  const { rolled, polled } = await hoursOf(db, 'old');
  expect([rolled, polled.length]).toEqual([polled, 5]);
});
