import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { answerFrame } from '../../../../cloud/ingest/answer.ts';
import { ingestMetrics } from '../../../../cloud/ingest/metrics.ts';
import { Quota } from '../../../../cloud/ingest/quota.ts';
import { replayParked } from '../../../../cloud/registry/parked.ts';
import { givenClock } from '../../../../demo/given-clock.ts';
import { GOOD_HEALTH } from '../../../../demo/good-health.ts';
import { until } from '../../../../scripts/rigs/processes.ts';
import { event, layoutOf, reading } from '../../../../scripts/rigs/scripted-gateway.ts';
import { encodeBlock } from '../../../../shared/codec/block.ts';
import { encodeFrame } from '../../../../shared/wire/frame.ts';
import { onEachDatabase } from '../../../support/databases.ts';

const T = Date.UTC(2027, 0, 1);

// What ingest does about a bug of its own or of a hook.
onEachDatabase((cloudOf) => {
  async function site(hooks = []) {
    const { db, gateway: connect } = cloudOf();
    const { id, epoch } = await connect();
    const [registry, errors] = [new Registry(), []];
    const log = { info() {}, warn() {}, error: (line) => errors.push(line) };
    const parts = { db, log, hooks, metrics: ingestMetrics(registry), quota: new Quota(1e9), clock: givenClock(() => T) };
    const say = (message) => answerFrame(parts, id, encodeFrame({ epoch, id: 1, ...message }));
    const layouts = [[1, JSON.stringify(layoutOf(`${id}.m`, [{ name: 'V', unit: id }]))]];
    const seqs = async (view, columns = 'seq') =>
      (await db.query(`select ${columns} from ${view} where gateway_id = $1 order by seq`, [id])).flatMap(Object.values);
    return {
      errors,
      id,
      seqs,
      metrics: () => registry.metrics(),
      send: (records, firstSeq = 1) =>
        say({
          type: 'batch',
          blocks: [encodeBlock(epoch, { firstSeq, records })],
          layouts: firstSeq === 1 ? layouts : undefined,
        }),
      beat: (health = GOOD_HEALTH) =>
        say({ type: 'heartbeat', connection: 1, monoMs: 1, settingsVersion: 0, health, disowned: [], trueOffsetMs: null }),
      replay: () => replayParked(db, [], { gateway: id }),
      /** A constraint stands for a statement of ours that fails for some input. */
      async breaking(table, check, work) {
        await db.query(`alter table holdfast.${table} add constraint bug check (${check}) not valid`);
        await work().finally(() => db.query(`alter table holdfast.${table} drop constraint bug`));
      },
    };
  }
  const MIXED = [reading(1, T, [1]), event('store', T, { bad: true }), event('store', T, {}), reading(1, T, [2])];
  const failing = (bug) => [{ storeEvent: (tx, { body }) => (body.bad ? bug(tx) : undefined) }];
  const raise = (code) => (tx) => tx.script(`do $$ begin raise using errcode = '${code}'; end $$`);

  test.each([
    ['throws', () => null.length],
    ['rejects with a system error', () => Promise.reject(Object.assign(new Error('no'), { code: 'ECONNRESET' }))],
    ['rejects with nothing', () => Promise.reject()],
    ['has a mistake in its SQL', (tx) => tx.query('select from holdfast.no_such_table')],
    ['divides by zero', (tx) => tx.query('select 1 / 0')],
    ['gives too few parameters', (tx) => tx.query('select $1::text, $2::text', ['one'])],
    ['swallows an error', (tx) => tx.query('select 1 / 0').catch(() => {})],
    ['never returns', () => new Promise(() => {})],
  ])('a storeEvent hook that %s parks its event alone, is reported, and the event can be replayed', async (_, bug) => {
    const { send, seqs, errors, metrics, replay } = await site(failing(bug));
    expect(await send(MIXED)).toMatchObject({ type: 'ack', through: 4, parked: { count: 1, reason: 'hook_failed' } });
    expect(await seqs('records')).toEqual([1, 3, 4]);
    expect(errors).toEqual([expect.stringMatching(/^A bug in .*storeEvent/)]);
    expect(await metrics()).toContain('holdfast_ingest_hook_failures_total{hook="storeEvent"} 1');
    expect(await replay()).toMatchObject({ stored: 1, still_parked: 0 });
  });

  test.each(['53100', '40P01', '55P03', '25006', '42501', '57P01', 'XX001'])(
    "the database's own failure (%s) inside a hook is never acknowledged",
    async (code) => {
      const { send, seqs } = await site(failing(raise(code)));
      for (let attempt = 0; attempt < 4; attempt++) await expect(send(MIXED)).rejects.toMatchObject({ code });
      expect([await seqs('records'), await seqs('parked')]).toEqual([[], []]);
    },
  );

  test('a hook whose statement times out for one event three times is taken for a bug', async () => {
    const { send } = await site(failing(raise('57014')));
    for (let attempt = 0; attempt < 2; attempt++) await expect(send(MIXED)).rejects.toMatchObject({ code: '57014' });
    expect(await send(MIXED)).toMatchObject({ through: 4, parked: { count: 1, reason: 'hook_failed' } });
  });

  test('onStored and onHeartbeat hooks that fail cost neither the answer nor the other hooks their turn', async () => {
    const called = [];
    const { send, beat, errors, metrics } = await site([
      { onStored: () => null.length, onHeartbeat: async () => null.length },
      { onStored: () => called.push('stored'), onHeartbeat: () => called.push('beat') },
    ]);
    expect([await send(MIXED), await beat()]).toMatchObject([{ type: 'ack', through: 4 }, { type: 'pong' }]);
    await until('both are reported', () => errors.length === 2);
    expect(called).toEqual(['stored', 'beat']);
    for (const hook of ['onStored', 'onHeartbeat']) expect(await metrics()).toContain(`hook_failures_total{hook="${hook}"} 1`);
  });

  test.each([
    ['violates a constraint', 'doubles[1] <> 666'],
    ['raises a data exception', '1 / (doubles[1] - 666) <> 0'],
  ])('a reading that %s is parked alone, and never nacked', async (_, check) => {
    const { send, seqs, errors, breaking, replay, id } = await site();
    const values = Array.from({ length: 50 }, (_, n) => (n === 6 || n === 40 ? 666 : n));
    await breaking('polls', check, async () => {
      const records = values.map((value) => reading(1, T, [value]));
      expect(await send(records)).toMatchObject({ type: 'ack', through: 50, parked: { count: 2 } });
      expect(await send(records)).toMatchObject({ type: 'ack', through: 50 });
    });
    expect(await seqs('parked', 'seq, reason, device_id')).toEqual([7, 41].flatMap((seq) => [seq, 'internal_error', `${id}.m`]));
    expect(errors).toEqual([expect.stringMatching(/^A bug in /)]);
    await breaking('polls', 'seq <> 7', async () => expect(await replay()).toMatchObject({ stored: 1, still_parked: 1 }));
    await replay();
    expect(await seqs('readings', 'value')).toEqual(values);
  });

  test('when every reading of a large batch fails, all are kept', async () => {
    const { send, breaking, replay } = await site();
    await breaking('polls', 'false', async () => {
      const ack = await send(Array.from({ length: 1000 }, (_, n) => reading(1, T, [n])));
      expect(ack).toMatchObject({ through: 1000, parked: { count: 1000 } });
    });
    expect(await replay()).toMatchObject({ stored: 1000, still_parked: 0 });
  });

  test('a layout that cannot be registered is kept with its readings', async () => {
    const { send, seqs, breaking, replay, id } = await site();
    await breaking('layout_points', `unit <> '${id}'`, async () => {
      expect(await send(MIXED)).toMatchObject({ through: 4, parked: { count: 2, reason: `internal_error: ${id}.m` } });
      expect(await send([reading(1, T, [3])], 5)).toMatchObject({ through: 5, parked: { count: 1 } });
    });
    await replay();
    expect(await seqs('readings', 'value, unit')).toEqual([1, id, 2, id, 3, id]);
  });

  test('a heartbeat that cannot be stored is still answered, so that the gateway stays connected', async () => {
    const { beat, breaking, errors, metrics } = await site();
    await breaking('gateways', `health ->> 'version' <> 'odd'`, async () => {
      expect(await beat({ ...GOOD_HEALTH, version: 'odd' })).toMatchObject({ type: 'pong' });
    });
    expect(errors).toEqual([expect.stringMatching(/^A bug in /)]);
    expect(await metrics()).toContain('holdfast_ingest_internal_errors_total 1');
  });
});
