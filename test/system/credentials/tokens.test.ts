import { mkdirSync, rmSync, statSync } from 'node:fs';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { cloudProgram } from '../../../cloud/cli/program.ts';
import { addGateway } from '../../../cloud/registry/gateways.ts';
import { loadConfig } from '../../../gateway/config/load.ts';
import { credentialsPath } from '../../../gateway/credentials/held.ts';
import { checkCloud, withDaemonLink } from '../../../gateway/doctor/cloud.ts';
import { startMosquitto } from '../../../scripts/rigs/mosquitto.ts';
import { postgresTool, startPostgres } from '../../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../../scripts/rigs/processes.ts';
import { layoutOf, reading, ScriptedGateway } from '../../../scripts/rigs/scripted-gateway.ts';
import { hashToken } from '../../../shared/secrets.ts';
import { sealHash } from '../../../shared/wire/proof.ts';
import { eventually } from '../../support/alarms/rig.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { Site } from '../../support/credentials.ts';
import { suiteScope, testScope } from '../../support/scope.ts';

function apiOf(cloudOf) {
  const post = (path, body) => cloudOf().api(path, { method: 'POST', body });
  const status = async (id) => (await cloudOf().api(`gateways/${id}/token`)).body;
  const shows = (id, expected) => eventually(() => status(id)).toMatchObject(expected);
  /** Until both ends hold one new token, and the gateway is in touch with it. */
  async function renewed(site, former) {
    await until('the gateway has a new token', () => site.held().tokens[0] && site.held().tokens[0] !== former);
    await shows(site.id, { link: 'online', renewal: null, refusal: null });
    const [token] = site.held().tokens;
    const holders = await cloudOf().db.query('select id from holdfast.gateways where token_hash = $1', [hashToken(token)]);
    expect(holders).toEqual([{ id: site.id }]);
    return token;
  }
  return { post, status, shows, renewed };
}

describe.skipIf(!hasTools(postgresTool('postgres')))("gateways' tokens", () => {
  const scope = suiteScope();
  let postgres: unknown;
  beforeAll(async () => {
    postgres = await startPostgres(scope, { fsync: 'off' });
  });

  describe('on two replicas', () => {
    let [cloud, other, databaseUrl] = [];
    const { post, status, shows, renewed } = apiOf(() => cloud);
    beforeAll(async () => {
      databaseUrl = await postgres.createDatabase();
      [cloud, other] = [await startTestCloud(scope, { databaseUrl }), await startTestCloud(scope, { databaseUrl })];
    });

    async function siteOf(id, more = {}) {
      const token = await addGateway(cloud.db, id);
      return Object.assign(new Site(testScope(), { id, urls: [cloud.mqttUrl, other.mqttUrl], token, ...more }), { token });
    }
    const refuses = (id, token) => expect(ScriptedGateway.connect(other.mqttUrl, id, token)).rejects.toThrow('Not authorized');

    test('a renewal ends on another replica with no wait, and the old token is refused without harm to the gateway', async () => {
      const site = await (await siteOf('plain')).start();
      site.replica = 1;
      expect((await post('gateways/plain/renew')).body).toMatchObject({ renewal: 'waiting' });
      const token = await renewed(site, site.token);
      expect(site.logged.filter((line) => line.includes('No uplink') || line.includes(token))).toEqual([]);
      expect(statSync(credentialsPath(site.dataDir)).mode & 0o777).toBe(0o600);
      const findings = await checkCloud('plain', loadConfig(site.path).cloud, site.dataDir);
      expect(findings.map(({ level }) => level)).toEqual(['ok']);

      await refuses('plain', 'guessed');
      expect(await status('plain')).toMatchObject({ link: 'online', refusal: null });
      await refuses('plain', site.token);
      expect(await status('plain')).toMatchObject({ link: 'online', refusal: { reason: 'renewed' } });
      expect((await post('gateways/plain/readmit')).status).toBe(409);
      await site.restart();
      await site.stop();
      await shows('plain', { link: 'offline', refusal: null });

      // As after a restore. The daemon would get in, so `doctor` must not call for a new token.
      await cloud.db.query("update holdfast.gateways set token_hash = $1 where id = 'plain'", [hashToken(site.token)]);
      expect(await checkCloud('plain', loadConfig(site.path).cloud, site.dataDir)).toMatchObject([{ level: 'ok' }]);
    });

    test.each([
      ['before the new token is used', () => {}, 'changing'],
      ['after the cloud has changed to it', (open) => open(), null],
    ])('a gateway that stops %s carries on', async (when, goSoFar, renewal) => {
      const site = await (await siteOf(when.split(' ')[0])).start();
      const { intercept } = site;
      let isCut = false;
      site.intercept = async (_, open) => {
        if (!isCut) await goSoFar(open);
        isCut = true;
        throw new Error('cut');
      };
      await post(`gateways/${site.id}/renew`);
      await until('it is cut', () => isCut);
      await site.stop();
      expect([(await status(site.id)).renewal, site.held().tokens]).toEqual([renewal, [site.token]]);
      site.intercept = intercept;
      await site.start();
      await renewed(site, site.token);
    });

    test('a rotation cancels a renewal at any step, and no renewal starts unasked', async () => {
      const thief = await cloud.gateway('stolen');
      await thief.hello({ capabilities: ['calls'] });
      const offer = (next) =>
        thief.ask({ type: 'call', topic: 'token', body: {}, blocks: [sealHash(hashToken(thief.token), hashToken(next))] });
      expect((await offer('unasked')).body).toBe('unwanted');
      await refuses('stolen', 'unasked');
      await post('gateways/stolen/renew');
      expect([(await offer(thief.token)).body, (await offer('mine')).body]).toEqual(['spent', 'taken']);

      const { token } = (await post('gateways/stolen/rotate')).body;
      await until('the old connection ends', () => !thief.client.connected);
      await cloud.db.query("update holdfast.gateways set disconnected_at = now() where id = 'stolen'");
      for (const old of ['mine', thief.token]) await refuses('stolen', old);
      expect(await status('stolen')).toMatchObject({ link: 'token_refused', renewal: null, refusal: { reason: 'rotated' } });
      const { gateways } = (await cloud.api('gateways?link=token_refused&search=stolen')).body;
      expect(gateways).toMatchObject([{ problems: ['token_refused', 'out_of_touch'] }]);
      expect((await post('gateways/stolen/readmit')).status).toBe(409);

      const site = await new Site(testScope(), { id: 'stolen', urls: [cloud.mqttUrl], token }).start();
      await refuses('stolen', thief.token);
      expect([(await status('stolen')).link, site.daemon.status().link.state]).toEqual(['online', 'connected']);
    });

    test('`renew --wait` ends when a rotation or a revocation overtakes it, and does not call that done', async () => {
      for (const id of ['overtaken', 'shut']) await (await cloud.gateway(id)).hello({ capabilities: ['calls'] });
      const log = vi.spyOn(console, 'log').mockImplementation(() => {});
      testScope().defer(() => {
        log.mockRestore();
        process.exitCode = undefined;
      });
      const command = ['gateway', 'renew', 'overtaken', 'shut', '--wait', '--database-url', databaseUrl];
      const waiting = cloudProgram().parseAsync(command, { from: 'user' });
      await shows('shut', { link: 'online', renewal: 'waiting' });
      await Promise.all([post('gateways/overtaken/rotate'), post('gateways/shut/revoke'), waiting]);
      expect(log.mock.calls.join()).toMatch(/not done: its token was rotated meanwhile\n.*not possible: it is revoked/);
      expect(process.exitCode).toBe(1);
    });

    test('a gateway that has lost its renewed token shows as refused, and is readmitted without a visit', async () => {
      const site = await (await siteOf('wiped')).start();
      await post('gateways/wiped/renew');
      const lost = await renewed(site, site.token);
      await site.stop();
      site.loseCredentials();
      await site.launch().reports('refused the token');
      await shows('wiped', { link: 'token_refused', refusal: { reason: 'renewed' } });
      expect((await post('gateways/wiped/readmit')).status).toBe(200);
      await site.restart();
      await renewed(site, site.token);
      for (const old of [lost, site.token]) await refuses('wiped', old);
    });

    test('by tag, an offline gateway renews on its return, and those that cannot say why', async () => {
      const [away, closed, full] = [await siteOf('away'), await siteOf('closed', { configure: false }), await siteOf('full')];
      const old = await cloud.gateway('old');
      await Promise.all([closed.start(), full.start()]);
      await shows('closed', { cannot_renew: expect.stringContaining('remote.configure') });
      await cloud.db.query("update holdfast.gateways set tags = '{north}' where id in ('away', 'closed', 'full', 'old')");
      const draft = `${credentialsPath(full.dataDir)}.new`;
      mkdirSync(draft);

      expect((await post('gateway-tokens/renew', { tags: ['North'] })).body.tokens).toMatchObject([
        { gateway: 'away', renewal: 'waiting' },
        { gateway: 'closed', renewal: null },
        { gateway: 'full', renewal: 'waiting' },
        { gateway: old.id, renewal: null, cannot_renew: expect.stringContaining('0.1.0') },
      ]);
      await shows('full', { link: 'online', renewal: 'failed', renewal_failure: expect.stringContaining('EISDIR') });
      rmSync(draft, { recursive: true });
      await post('gateways/full/renew');
      await renewed(full, full.token);
      await renewed(await away.start(), away.token);
      const refused = [post('gateways/old/renew'), post('gateways/nobody/renew'), post('gateway-tokens/renew', {})];
      expect((await Promise.all(refused)).map((answer) => answer.status)).toEqual([409, 404, 400]);
      expect((await cloud.api('gateway-tokens?tag=north&limit=3')).body.next).toBe('full');
    });
  });

  describe.skipIf(!hasTools('mosquitto'))('behind Mosquitto', () => {
    let cloud: unknown;
    let broker: unknown;
    const tokens = {};
    const { post, status, shows, renewed } = apiOf(() => cloud);
    beforeAll(async () => {
      const databaseUrl = await postgres.createDatabase();
      const { db } = await startTestCloud(scope, { databaseUrl });
      for (const id of ['renewing', 'rotated', 'downgraded']) tokens[id] = await addGateway(db, id);
      broker = await startMosquitto(scope, tokens);
      const options = { databaseUrl, broker: { url: broker.cloudUrl } };
      const replicas = [await startTestCloud(scope, options), await startTestCloud(scope, options)];
      for (const replica of replicas) await until('it has joined', () => replica.metric('holdfast_mqtt_ready'));
      [cloud] = replicas;
    });
    const siteOf = (id) => new Site(testScope(), { id, urls: [broker.url], token: tokens[id] });
    const records = async (id) => (await cloud.db.query('select from records where gateway_id = $1', [id])).length;

    /** As 0.1.0, which signs nothing. */
    async function unsigned(id) {
      const gateway = await ScriptedGateway.connect(broker.url, id, tokens[id]);
      testScope().defer(() => gateway.close());
      return gateway;
    }

    test("a renewal leaves the broker's password as it is, and the password alone is then not enough", async () => {
      const site = await siteOf('renewing').start();
      await post('gateways/renewing/renew');
      await renewed(site, tokens.renewing);
      await site.restart();
      const copy = siteOf('renewing').launch();
      await copy.reports('refused the token');
      const refused = copy.daemon.status();
      const findings = await checkCloud('renewing', loadConfig(copy.path).cloud, copy.dataDir);
      expect(withDaemonLink(findings, refused)).toMatchObject([{ check: 'token', level: 'problem' }]);
      expect(withDaemonLink(findings, site.daemon.status())).toMatchObject([{ check: 'token', level: 'ok' }]);
      await shows('renewing', { link: 'online', signs_frames: true, refusal: { reason: 'renewed' } });
      expect(site.daemon.status().link.state).toBe('connected');
    });

    test('a rotated token stops working at once, and what was measured meanwhile comes with the new one', async () => {
      const site = await siteOf('rotated').start();
      await until('all is stored', () => site.daemon.status().outbox.pending === 0);
      const { token } = (await post('gateways/rotated/rotate')).body;
      // A replica hears of it a moment after the commit.
      await until('it is refused', () =>
        site.allow(true).then(() => site.daemon.status().link.problem?.includes('refused the token')),
      );
      await shows('rotated', { link: 'token_refused', refusal: { reason: 'rotated' } });
      const before = await records('rotated');
      expect(site.daemon.status().outbox.pending).toBeGreaterThan(0);

      // The broker's password has yet to be changed.
      site.enrol(token);
      site.intercept = (credentials, open) => Object.assign(credentials, { token: tokens.rotated }) && open();
      await until('the backlog is stored', async () => (await records('rotated')) > before);
      await shows('rotated', { link: 'online', refusal: null });
    });

    test('0.1.0 works until the gateway has signed, and after that only once it is readmitted', async () => {
      const layouts = [layoutOf('m', [{ name: 'V' }])];
      const old = await unsigned('downgraded');
      expect(await old.send([reading(1, Date.now(), [1])], { layouts })).toMatchObject({ through: 1 });
      expect(await status('downgraded')).toMatchObject({ link: 'online', signs_frames: false });
      await old.close();
      await (await siteOf('downgraded').start()).stop();
      await shows('downgraded', { link: 'offline', signs_frames: true });

      const back = await unsigned('downgraded');
      expect(back.received).toMatchObject([{ type: 'nack', reason: expect.stringContaining('gateway readmit') }]);
      await shows('downgraded', { link: 'token_refused', refusal: { reason: 'unproved' } });
      await post('gateways/downgraded/readmit');
      await until('it is welcomed', async () => (await back.hello()).type === 'welcome');
    });
  });
});
