// The gateway's end of the calls channel against the cloud's, with frames between them that a test can lose.

import { Registry } from 'prom-client';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { Workers } from '../../../../cloud/platform/workers/workers.ts';
import { startCalls, wakeGateways } from '../../../../cloud/remote/calls.ts';
import { keepStates, requirePermission } from '../../../../cloud/remote/state.ts';
import { CallRefused, Calls } from '../../../../gateway/uplink/calls.ts';
import { ScriptedGateway } from '../../../../scripts/rigs/scripted-gateway.ts';
import { UsageError } from '../../../../shared/errors.ts';
import { silentLog } from '../../../../shared/log.ts';
import { decodeFrame, encodeFrame } from '../../../../shared/wire/frame.ts';
import { startTestCloud } from '../../../support/cloud.ts';
import { suiteScope } from '../../../support/scope.ts';

const scope = suiteScope();
let cloud: Awaited<ReturnType<typeof startTestCloud>>;
let server: ReturnType<typeof startCalls>;
const sites = new Map();
const handled = [];
let handle = (body, data) => ({ body, data });
const echo = handle;
const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 5 });

beforeAll(async () => {
  cloud = await startTestCloud(scope);
  const { db } = cloud;
  const workers = new Workers({ db, log: silentLog, metrics: new Registry() });
  scope.defer(() => workers.stop());
  const gateways = {
    reaches: (id) => sites.has(id),
    send: (id, message) => sites.get(id).hear(decodeFrame(encodeFrame(message))),
  };
  server = startCalls({ db, log: silentLog, workers, gateways });
  keepStates(db, server);
  server.answer('echo', z.object({ text: z.string() }), async ({ id }, body, data) => {
    handled.push(`${id} ${body.text}`);
    return handle(body, data);
  });
  server.nudgeWhile('echo', "g.remote_state ? 'waiting'");
});

afterEach(() => {
  handle = echo;
  handled.length = 0;
});

/** A gateway that has said hello. Time moves only by `pass`. */
async function startSite(scripted = undefined) {
  const known = scripted ?? (await cloud.gateway());
  await known.hello({ capabilities: ['calls'] });
  let [nowMs, lastId] = [0, 0];
  const calls = new Calls(() => nowMs);
  const site = { id: known.id, known, calls, sent: [], heard: [], losesCalls: false, losesReplies: false };
  function deliver(call) {
    server.onCall(site.id, decodeFrame(encodeFrame({ ...call, epoch: known.epoch })));
  }
  function send(call) {
    site.sent.push({ ...structuredClone(call), atMs: nowMs });
    if (!site.losesCalls) deliver(call);
  }
  sites.set(site.id, site);
  return Object.assign(site, {
    deliver,
    connect: () => calls.attach({ nextId: () => ++lastId, send, hasBacklog: () => false, bytesPerSecond: () => null }),
    hear(message) {
      site.heard.push(message);
      if (!site.losesReplies) calls.receive(message);
    },
    pass(seconds) {
      for (let second = 0; second < seconds; second++) {
        nowMs += 1000;
        calls.tick();
      }
    },
    echoes: () => site.sent.filter(({ topic }) => topic === 'echo'),
    /** A gateway's calls are answered in order, so all earlier ones are done with after this. */
    settled: () => calls.call('echo', { text: 'settled' }),
    state: async () =>
      (await cloud.db.query('select remote_state from holdfast.gateways where id = $1', [site.id]))[0].remote_state,
  });
}

async function connectedSite(scripted = undefined) {
  const site = await startSite(scripted);
  site.connect();
  await site.settled();
  site.sent.length = site.heard.length = handled.length = 0;
  return site;
}

test('a call waits for a connection, and carries a body and bytes both ways', async () => {
  const site = await startSite();
  const data = Buffer.from([0, 255, 10]);
  const reply = site.calls.call('echo', { text: 'é "quoted"' }, { data });
  site.pass(60);
  expect(site.sent).toEqual([]);
  site.connect();
  expect(await reply).toEqual({ body: { text: 'é "quoted"' }, data });
  await site.settled();
  const sent = site.sent.length;
  site.pass(3600);
  expect(site.sent).toHaveLength(sent);
});

test('a lost call is repeated under its id ever less often, and at once under a new id on the next connection', async () => {
  const site = await connectedSite();
  site.losesCalls = true;
  const reply = site.calls.call('echo', { text: 'lost' });
  site.pass(3100);
  expect(site.echoes().map(({ atMs }) => atMs / 1000)).toEqual([0, 10, 30, 70, 150, 310, 630, 1270, 2170, 3070]);
  const [{ id }] = site.echoes();
  expect(new Set(site.echoes().map((call) => call.id))).toEqual(new Set([id]));
  site.calls.attach(null);
  site.losesCalls = false;
  site.connect();
  site.calls.receive({ type: 'reply', id, body: { text: 'of the old connection' }, blocks: [] });
  expect((await reply).body).toEqual({ text: 'lost' });
});

test('a call whose reply is lost, or whose handler fails, is handled again', async () => {
  const site = await connectedSite();
  site.losesReplies = true;
  const reply = site.calls.call('echo', { text: 'again' });
  await until(() => expect(site.heard).toHaveLength(1));
  site.losesReplies = false;
  handle = () => Promise.reject(new Error('out of order'));
  site.pass(10);
  await until(() => expect(handled).toHaveLength(2));
  handle = echo;
  site.pass(20);
  expect((await reply).body).toEqual({ text: 'again' });
  expect(handled).toHaveLength(3);
});

test('a refusal says why, and ends the call', async () => {
  const site = await connectedSite();
  const refusalOf = (...call) => site.calls.call(...call).catch((error) => error instanceof CallRefused && error.message);
  expect(await refusalOf('unheard.of')).toBe('this cloud does not know "unheard.of"; upgrade it');
  expect(await refusalOf('echo', { text: 5 })).toMatch(/^echo\.text: /);
  expect(await refusalOf('echo', { text: '' }, { data: Buffer.alloc(65_536) })).toMatch(/at most 65536 bytes/);
  expect(handled).toEqual([]);
  handle = () => Promise.reject(new UsageError(`no\n${'o'.repeat(2000)}`));
  expect(await refusalOf('echo', { text: '' })).toBe(`no ${'o'.repeat(997)}`);
  site.pass(60);
  expect(site.sent).toHaveLength(4);
});

test('a call that is given up is not sent again', async () => {
  const site = await connectedSite();
  site.losesCalls = true;
  const giving = new AbortController();
  const reply = site.calls.call('echo', { text: '' }, giving);
  giving.abort(new Error('given up'));
  await expect(reply).rejects.toThrow('given up');
  await expect(site.calls.call('echo', { text: '' }, giving)).rejects.toThrow('given up');
  site.pass(60);
  expect(site.sent).toHaveLength(1);
});

test('a flood of calls is cut short and answered when it comes again, and another gateway has its turn meanwhile', async () => {
  const [busy, other] = [await connectedSite(), await connectedSite()];
  const replies = Array.from({ length: 30 }, (_, n) => busy.calls.call('echo', { text: `${n}` }));
  await other.settled();
  expect(handled.indexOf(`${other.id} settled`)).toBeLessThan(3);
  await replies[15];
  // Each of these gives the first gateway a turn too.
  for (let turn = 0; turn < 3; turn++) await other.settled();
  expect(busy.heard.length).toBeLessThanOrEqual(17);
  busy.pass(10);
  expect((await Promise.all(replies)).map(({ body }) => Number(body.text))).toEqual(replies.map((_, n) => n));
});

test("a revoked gateway, and one that names another's epoch, get no reply and run no handler", async () => {
  const [revoked, borrower, other] = [await connectedSite(), await connectedSite(), await connectedSite()];
  await cloud.db.query('update holdfast.gateways set revoked_at = now() where id = $1', [revoked.id]);
  const call = { type: 'call', id: 99, topic: 'echo', body: { text: 'refused' }, blocks: [] };
  revoked.deliver(call);
  server.onCall(borrower.id, { ...call, epoch: other.known.epoch });
  await other.settled();
  expect(handled).toEqual([`${other.id} settled`]);
  expect([...revoked.heard, ...borrower.heard]).toEqual([]);
  await expect(requirePermission(cloud.db, revoked.id, 'diagnose')).rejects.toThrow('it is revoked');
});

test('state is sent when it changes and on each connection, and an older one never replaces a newer', async () => {
  const site = await connectedSite();
  for (const diagnose of [true, false, false]) site.calls.report('allows', { diagnose });
  const [older] = site.sent;
  expect(site.sent).toHaveLength(2);
  site.deliver(older);
  await site.settled();
  expect(await site.state()).toEqual({ allows: { diagnose: false } });
  await expect(requirePermission(cloud.db, site.id, 'diagnose')).rejects.toThrow('does not have remote.diagnose: true');

  await cloud.db.query("update holdfast.gateways set remote_state = '{}', remote_revision = 0 where id = $1", [site.id]);
  site.connect();
  await site.settled();
  expect(await site.state()).toEqual({ allows: { diagnose: false } });

  const next = await ScriptedGateway.connect(cloud.mqttUrl, site.id, site.known.token);
  scope.defer(() => next.close());
  const restarted = await connectedSite(next);
  restarted.calls.report('allows', { diagnose: true });
  site.deliver({ ...older, id: 1000, body: { revision: 1000, parts: {} } });
  await restarted.settled();
  expect(await site.state()).toEqual({ allows: { diagnose: true } });
});

test('state that cannot be stored is refused, and the last one stays', async () => {
  const site = await connectedSite();
  site.calls.report('note', 'kept');
  site.calls.report('note', 'a\u0000b');
  await site.settled();
  expect(site.heard.flatMap(({ refusal }) => refusal ?? [])).toEqual(['its state holds a character that cannot be stored']);
  expect(await site.state()).toEqual({ note: 'kept' });
  site.calls.report('note', 'C:\\udev');
  await site.settled();
  expect(await site.state()).toEqual({ note: 'C:\\udev' });
});

test('a gateway is nudged while something waits for it, unless it is revoked or cannot call', async () => {
  const all = [await connectedSite(), await connectedSite(), await connectedSite(), await connectedSite()];
  const [idle, revoked, old, waiting] = all;
  const set = (site, change) => cloud.db.query(`update holdfast.gateways set ${change} where id = $1`, [site.id]);
  await set(revoked, 'revoked_at = now()');
  await set(old, "capabilities = '[]'");
  for (const site of [revoked, old, waiting]) await set(site, `remote_state = '{"waiting": true}'`);
  const nudged = vi.fn();
  waiting.calls.onNudge('echo', nudged);
  await wakeGateways(
    cloud.db,
    all.map(({ id }) => id),
  );
  await until(() => expect(nudged).toHaveBeenCalled());
  nudged.mockClear();
  for (const { id } of all) server.onHeartbeat(id);
  await until(() => expect(nudged).toHaveBeenCalled());
  expect([idle, revoked, old].flatMap(({ heard }) => heard)).toEqual([]);
  await expect(requirePermission(cloud.db, old.id, 'diagnose')).rejects.toThrow('needs an upgrade by hand');
});
