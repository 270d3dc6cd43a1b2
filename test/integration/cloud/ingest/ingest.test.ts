import { once } from 'node:events';
import { connect } from 'node:net';
import { crc32 } from 'node:zlib';
import { connectAsync } from 'mqtt';
import { expect, test } from 'vitest';
import { GOOD_HEALTH } from '../../../../demo/good-health.ts';
import { until } from '../../../../scripts/rigs/processes.ts';
import { event, layoutOf, reading, ScriptedGateway } from '../../../../scripts/rigs/scripted-gateway.ts';
import { withChecksum } from '../../../../shared/codec/envelope.ts';
import { digestOf } from '../../../../shared/records/digest.ts';
import { Quality } from '../../../../shared/records/quality.ts';
import { downTopic, upTopic } from '../../../../shared/wire/topics.ts';
import { onEachDatabase } from '../../../support/databases.ts';

const T = Date.UTC(2027, 0, 1);

// What ingest must do.
onEachDatabase((cloudOf) => {
  async function site(points = [{ name: 'V' }], rest = {}) {
    const cloud = cloudOf();
    const gateway = await cloud.gateway();
    const layouts = [layoutOf(`${gateway.id}.m`, points, rest)];
    return {
      cloud,
      gateway,
      layouts,
      send: (firstSeq, ...values) =>
        gateway.send(
          values.map((value, n) => reading(1, T + firstSeq + n, [value])),
          { firstSeq, layouts },
        ),
      rows: (columns, view, order = '1') =>
        cloud.db.query(`select ${columns} from ${view} where gateway_id = $1 order by ${order}`, [gateway.id]),
    };
  }

  test('acks the contiguous seq, and stores a resend once', async () => {
    const { send, rows } = await site();
    expect(await send(4, 4, 5)).toMatchObject({ type: 'ack', through: 0 });
    expect(await send(1, 1, 2)).toMatchObject({ through: 2 });
    expect(await send(2, 2, 3, 4)).toMatchObject({ through: 5 });
    expect(await rows('seq, value', 'readings')).toEqual([1, 2, 3, 4, 5].map((seq) => ({ seq, value: seq })));
    expect((await rows('seq, digest', 'records'))[2].digest).toBe(digestOf(reading(1, T + 3, [3])));
    expect(await rows('seq', 'conflicts')).toEqual([]);
  });

  test('stores large batches that overlap and arrive at once exactly once', async () => {
    const { gateway, send, rows } = await site();
    await send(1, 1);
    const noise = Array.from({ length: 9000 }, (_, n) => reading(1, T + n, [Math.sin(n)]));
    const starts = [1, 1, 1500, 3000, 3000, 4500, 6000];
    const acks = await Promise.all(
      starts.map((start) => gateway.send(noise.slice(start, start + 3000), { firstSeq: start + 1 })),
    );
    expect(Math.max(...acks.map(({ through }) => through))).toBe(9000);
    expect(await rows('count(*) as stored, count(distinct seq) as seqs', 'records')).toEqual([{ stored: 9000, seqs: 9000 }]);
    expect(await rows('seq', 'conflicts')).toEqual([]);
  });

  test('keeps the first of two contents under one identity, and lists the second', async () => {
    const { send, rows } = await site();
    await send(1, 10, 20);
    expect(await send(1, 10, 21, 30)).toMatchObject({ through: 3, conflicts: 1 });
    await send(2, 21);
    expect((await rows('value', 'readings')).map(({ value }) => value)).toEqual([10, 20, 30]);
    expect(await rows('seq', 'conflicts')).toEqual([{ seq: 2 }]);
  });

  test('stores two records of one millisecond', async () => {
    const { gateway, layouts, rows } = await site();
    await gateway.send([reading(1, T, [1]), reading(1, T, [1])], { layouts });
    expect(await rows('seq, event_time', 'readings')).toEqual([1, 2].map((seq) => ({ seq, event_time: new Date(T) })));
  });

  test('a declared loss moves through, and stored beats lost', async () => {
    const { gateway, send, rows } = await site();
    await send(3, 3);
    expect(await gateway.ask({ type: 'loss', range: [1, 6], reason: 'corrupt_block' })).toMatchObject({ through: 6 });
    await send(6, 6);
    expect(await rows('first_seq, last_seq, reason, records', 'losses')).toEqual([
      { first_seq: 1, last_seq: 2, reason: 'corrupt_block', records: 2 },
      { first_seq: 4, last_seq: 5, reason: 'corrupt_block', records: 2 },
    ]);
  });

  test('shows values without float noise, with qualities, and with the ratio of their time', async () => {
    const points = [
      { name: 'a', type: 'i16', scale: 0.1, ct: true },
      { name: 'b', type: 'u64' },
      { name: 'c', type: 'f32', vt: true },
    ];
    const { cloud, gateway, layouts, rows } = await site(points, { vtRatio: 3 });
    const qualities = Uint8Array.of(Quality.good, Quality.rounded, Quality.timeout);
    await gateway.send([reading(1, T, [68, 2 ** 53, Number.NaN], { qualities }), reading(1, T + 9, [1, 0, Math.fround(0.1)])], {
      layouts,
    });
    await cloud.db.query("insert into holdfast.ratios select key, 'ct', $2, 3 from holdfast.devices where id = $1", [
      layouts[0].device,
      new Date(T + 5),
    ]);
    expect((await rows('value, raw_value, quality', 'readings', 'seq, variable')).map(Object.values)).toEqual([
      [null, 6.8, 'uncalibrated'],
      [2 ** 53, 2 ** 53, 'rounded'],
      [null, null, 'timeout'],
      [0.3, 0.1, 'good'],
      [0, 0, 'good'],
      [0.3, 0.1, 'good'],
    ]);
    const names = await cloud.db.query('select holdfast.quality_name(code) from unnest($1::int[]) code', [
      Object.values(Quality),
    ]);
    expect(names.map(({ quality_name }) => quality_name)).toEqual(Object.keys(Quality));
  });

  test('shows a float32 in full, even to a session that prints floats rounded', async () => {
    const { cloud, gateway, send } = await site([{ name: 'E', type: 'f32' }]);
    await send(1, Math.fround(40482.83));
    const rows = await cloud.db.transaction(async (tx) => {
      await tx.script('set local extra_float_digits = 0');
      return tx.query('select value from readings where gateway_id = $1', [gateway.id]);
    });
    expect(rows).toEqual([{ value: 40482.83 }]);
  });

  test('corrects the times of a boot once true time is known, and keeps the originals and digests', async () => {
    const { gateway, layouts, rows } = await site();
    const stale = (monoMs) => reading(1, 1000 + monoMs, [1], { monoMs, synced: false });
    await gateway.send([stale(5), event('clock', 1006, {}, { monoMs: 6, synced: false })], { layouts });
    expect(await rows('clock', 'records')).toEqual([{ clock: 'unsynced' }, { clock: 'unsynced' }]);
    await gateway.send([stale(7)], { trueOffsetMs: T });
    expect(await gateway.send([stale(5)], { firstSeq: 1 })).not.toHaveProperty('conflicts');
    expect(await rows('event_time, original_time, clock', 'records')).toEqual(
      [5, 6, 7].map((ms) => ({ event_time: new Date(T + ms), original_time: new Date(1000 + ms), clock: 'corrected' })),
    );
  });

  test('parks what it can never store, acknowledges it, and stores the rest', async () => {
    const { gateway, layouts, rows } = await site();
    const records = [
      reading(1, T, [1, 2]),
      reading(1, T, [Number.NaN]),
      reading(1, 2 ** 50, [1]),
      reading(2, T, [1]),
      event('config', T, { text: 'a\0b' }),
      event('refused', T, { polls: 'many' }),
      reading(1, T, [7]),
    ];
    const ack = await gateway.send(records, { layouts: [...layouts, { device: 'x\0' }] });
    expect(ack).toMatchObject({ through: 7, parked: { count: 6 } });
    expect((await rows('reason', 'parked', 'seq')).map(({ reason }) => reason)).toEqual([
      'wrong_number_of_values',
      'value_out_of_range',
      'time_out_of_range',
      'invalid_layout',
      'invalid_event',
      'invalid_event',
    ]);
    expect(await rows('seq', 'records')).toEqual([{ seq: 7 }]);
  });

  test("never mixes in, or reserves, another gateway's devices", async () => {
    const [owner, other] = [await site(), await site()];
    await owner.send(1, 1);
    const layouts = [owner.layouts[0], layoutOf(`${owner.gateway.id}.unused`, [{ name: 'V' }])];
    const records = [reading(1, T, [666]), reading(2, T, [666]), event('alarm', T, { device: owner.layouts[0].device })];
    expect(await other.gateway.send(records, { layouts })).toMatchObject({ through: 3, parked: { count: 3 } });
    expect(await other.rows('distinct reason', 'parked')).toEqual([{ reason: 'device_of_other_gateway' }]);
    expect(await other.rows('seq', 'records')).toEqual([]);
  });

  test('asks for a new hello when it lacks a layout or an epoch, and refuses a layout that changes its meaning', async () => {
    const { gateway, send, layouts } = await site();
    expect(await gateway.send([reading(1, T, [1])])).toMatchObject({ type: 'greet' });
    expect(await gateway.ask({ type: 'loss', epoch: 'f'.repeat(16), range: [1, 1], reason: 'corrupt_block' })).toMatchObject({
      type: 'greet',
    });
    await send(1, 1);
    expect(await gateway.send([reading(1, T, [1])], { layouts: [{ ...layouts[0], vtRatio: 2 }] })).toMatchObject({
      type: 'nack',
    });
  });

  test("lists a wiped store's epoch as lost from what is missing, open-ended, and at least as far as its heartbeats said", async () => {
    const { cloud, gateway, send, rows } = await site();
    await send(1, 1, 2);
    await gateway.heartbeat({ health: { ...GOOD_HEALTH, outbox: { ...GOOD_HEALTH.outbox, accepted_seq: 9 } } });
    const wiped = await ScriptedGateway.connect(cloud.mqttUrl, gateway.id, gateway.token);
    expect(wiped.received[0].ledgers).toContainEqual({ epoch: gateway.epoch, through: 2, ranges: [] });
    await wiped.heartbeat({ disowned: [gateway.epoch] });
    await wiped.close();
    expect(await rows('first_seq, last_seq, reason, records', 'losses')).toEqual([
      { first_seq: 3, last_seq: null, reason: 'store_lost', records: 7 },
    ]);
  });

  test.each(['54000', '2200H', '53100'])(
    'a passing database error (%s) is neither acknowledged nor held against the batch',
    async (code) => {
      const { cloud, gateway, send, rows } = await site();
      const errors = () => cloud.metric('holdfast_ingest_database_errors_total');
      const before = await errors();
      await cloud.db.transaction((tx) =>
        tx.script(`create function fail() returns trigger language plpgsql as $$ begin raise using errcode = '${code}'; end $$;
        create trigger fail before insert on holdfast.polls execute function fail()`),
      );
      void send(1, 1);
      await until('it has failed', async () => (await errors()) > before);
      await cloud.db.query('drop function fail cascade');
      expect(await send(1, 1)).toMatchObject({ through: 1 });
      expect(gateway.received.map(({ type }) => type)).toEqual(['welcome', 'ack']);
      expect(await rows('seq', 'parked')).toEqual([]);
    },
  );

  test('refuses and counts malformed payloads, and goes on', async () => {
    const { cloud, gateway, send } = await site();
    const name = 'holdfast_ingest_refused_total{reason="malformed"}';
    const before = await cloud.metric(name);
    for (const payload of ['', '{"json":true}', Buffer.alloc(50_000, 1)]) gateway.client.publish(upTopic(gateway.id), payload);
    const block = withChecksum([Buffer.alloc(40, 0xff)], crc32(gateway.epoch));
    expect(await gateway.ask({ type: 'batch', blocks: [block] })).toMatchObject({ type: 'nack' });
    expect(await send(1, 1)).toMatchObject({ through: 1 });
    expect(await cloud.metric(name)).toBe(before + 4);
  });

  test('hangs up on an oversized packet at its header, before and after sign-in', async () => {
    const { cloud, gateway } = await site();
    const stranger = connect(cloud.mqttPort, '127.0.0.1').on('error', () => {});
    stranger.resume().write(Buffer.from([0x10, 0xff, 0xff, 0x01]));
    await once(stranger, 'close');
    gateway.client.stream.write(Buffer.from([0x30, 0xff, 0xff, 0xff, 0x01]));
    await until('the gateway is cut off', () => !gateway.client.connected);
    expect(await cloud.metric('holdfast_ingest_refused_total{reason="oversized"}')).toBe(2);
  });

  test('keeps a gateway to its own token, client id and topics', async () => {
    const [{ cloud, gateway: victim, send }, { gateway: other }] = [await site(), await site()];
    const signIn = (options) => connectAsync(cloud.mqttUrl, { reconnectPeriod: 0, clientId: victim.id, ...options }, false);
    await expect(signIn({})).rejects.toThrow('Not authorized');
    await expect(signIn({ username: victim.id, password: other.token })).rejects.toThrow('Not authorized');
    await expect(signIn({ username: other.id, password: other.token, clientId: victim.client.options.clientId })).rejects.toThrow(
      'Not authorized',
    );
    for (const topic of ['#', 'hf/+/down', downTopic(victim.id), upTopic(victim.id), '$SYS/#']) {
      await expect(other.client.subscribeAsync(topic)).rejects.toThrow('Subscribe error');
    }
    other.client.publish(upTopic(victim.id), 'x');
    await until('the intruder is cut off', () => !other.client.connected);
    expect(await send(1, 1)).toMatchObject({ through: 1 });
    expect(other.received.map(({ type }) => type)).toEqual(['welcome']);
  });
});
