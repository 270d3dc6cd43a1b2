import { beforeEach, describe, expect, test } from 'vitest';
import { noteRefusal } from '../../../../cloud/access/token-use.ts';
import { judgeLosses } from '../../../../cloud/alarms/default-loss.ts';
import { judgeSilences } from '../../../../cloud/alarms/silence.ts';
import { addGateway } from '../../../../cloud/registry/gateways.ts';
import { eventually, startSite, unique } from '../../../support/alarms/rig.ts';
import { passTimeAt } from '../../../support/alarms/time-passing.ts';
import { onEachDatabaseWithReplicas } from '../../../support/databases.ts';

const MINUTE = 60_000;

onEachDatabaseWithReplicas((cloudOf) => {
  /** Has two replicas judge at once, before and after that time has passed for these sites. */
  async function pass(minutes, ...sites) {
    const { db } = cloudOf();
    const judge = () => Promise.all([1, 2].flatMap(() => [judgeSilences(db, new Date(), false), judgeLosses(db, new Date())]));
    await judge();
    await passTimeAt(
      db,
      sites.map(({ id }) => id),
      minutes * MINUTE,
    );
    await judge();
  }
  const story = async (site) => (await site.history()).reverse().map(({ name, reason }) => `${name}: ${reason}`);
  const patch = (kind, body, role = 'admin') => cloudOf().api(`default-alarms/${kind}`, { method: 'PATCH', body, role });
  const titlesOf = async (contact, count) => (await contact.got(count)).map(({ body }) => body.title);
  const lose = (site, range) => site.gateway.ask({ type: 'loss', range, reason: 'dropped_oldest' });
  const SILENT = 'Gateway silent: gateway_silent';

  beforeEach(async () => {
    await judgeSilences(cloudOf().db, new Date(), false);
    await cloudOf().db.query('delete from holdfast.cloud_outages');
  });

  describe('a silent gateway', () => {
    test('is one alarm after 15 minutes, which names a refused token, and ends when it is back', async () => {
      const site = await startSite(cloudOf(), ['a', 'b']);
      const contact = await site.contact({ roles: ['technician'] });
      await site.disconnect();
      await pass(14, site);
      expect(await story(site)).toEqual([]);
      await noteRefusal(cloudOf().db, site.id, Buffer.alloc(32));
      await pass(1, site);
      await pass(45, site);
      const summary = expect.stringMatching(/^Nothing had been heard .*, and a token had been refused in its name$/);
      await eventually(site.alarms).toMatchObject([
        { name: 'Gateway silent', device_id: null, active: true, repeats: 0, summary },
      ]);
      await contact.got(1);
      await site.connect();
      await pass(0, site);
      await eventually(site.alarms).toMatchObject([{ active: false, end_summary: 'The gateway is back after 1 h' }]);
      expect(await titlesOf(contact, 2)).toEqual([`Gateway silent: ${site.id}`, `Cleared: Gateway silent: ${site.id}`]);
    });

    test('is no alarm while it keeps to the cadence that it has promised', async () => {
      const site = await startSite(cloudOf());
      await site.gateway.heartbeat({ cadence: { sendEveryMs: 60 * MINUTE, aliveEveryMs: 20 * MINUTE } });
      await pass(35, site);
      expect(await story(site)).toEqual([]);
      await pass(10, site);
      expect(await story(site)).toEqual([SILENT]);
      await eventually(site.alarms).toMatchObject([{ summary: expect.stringMatching(/^Nothing had been heard .* min$/) }]);
    });

    test('is no alarm when it never connected, is revoked or has no active device, or while the cloud was down', async () => {
      const cloud = cloudOf();
      const [revoked, idle, unheard] = [await startSite(cloud), await startSite(cloud), await startSite(cloud)];
      const never = { id: unique('never') };
      await addGateway(cloud.db, never.id, 'test');
      await cloud.api(`gateways/${revoked.id}/revoke`, { method: 'POST' });
      await cloud.api(`devices/${idle.device}`, { method: 'PATCH', body: { status: 'inactive' } });
      await cloud.db.query("insert into holdfast.cloud_outages values (now() - interval '1 hour', now())");
      await pass(70, unheard);
      await pass(600, never, revoked, idle);
      const raised = 'select from alarms where gateway_id = any($1::text[])';
      expect(await cloud.db.query(raised, [[never, revoked, idle, unheard].map(({ id }) => id)])).toEqual([]);
      await pass(10, unheard);
      expect(await story(unheard)).toEqual([SILENT]);
    });

    test.each([
      ['10m', ['Silent: gateway_silent', SILENT]],
      ['1d', [SILENT]],
    ])("is raised beside a meter's rule for %s without a good reading", async (duration, expected) => {
      const site = await startSite(cloudOf());
      const group = site.fileGroup({ name: 'Silent', when: [{ type: 'stream_gap', duration }], on_trigger: { notify: 'owner' } });
      await site.gateway.send([site.list('rules', [group])]);
      await pass(60, site);
      expect(await story(site)).toEqual(expected);
    });

    test('is one message with the others that fall silent at the same time, and so are their losses', async () => {
      const sites = [await startSite(cloudOf()), await startSite(cloudOf()), await startSite(cloudOf())];
      const contact = await sites[0].contact({ gateways: sites.map(({ id }) => id) });
      for (const site of sites) await lose(site, [2, 10]);
      await pass(60, ...sites);
      expect((await titlesOf(contact, 2)).sort()).toEqual(['3 gateways have lost records', '3 gateways went silent']);
      expect(await contact.deliveries()).toHaveLength(2);
      for (const site of sites) expect(await story(site)).toContain(SILENT);
    });

    test('can be turned off for it, or for the fleet, by an admin', async () => {
      const site = await startSite(cloudOf());
      expect((await patch('silence', { enabled: false }, 'operator')).status).toBe(403);
      expect((await patch('silence', { after: '1s' })).status).toBe(400);
      expect((await patch('silence', { turn_off_for: ['nowhere'] })).status).toBe(404);
      const contact = await site.contact();
      await pass(60, site);
      await contact.got(1);
      expect((await patch('silence', { turn_off_for: [site.id] })).body).toMatchObject({
        enabled: true,
        except_gateways: [site.id],
      });
      await pass(60, site);
      await patch('silence', { enabled: false, turn_on_for: [site.id] });
      await pass(60, site);
      expect(await story(site)).toEqual([SILENT, 'Gateway silent: disabled']);
      expect((await titlesOf(contact, 2))[1]).toContain(`No longer watched: Gateway silent: ${site.id}`);
      await patch('silence', { enabled: true });
      await pass(0, site);
      await eventually(() => site.alarms('active=true')).toHaveLength(1);
    });
  });

  describe('a loss', () => {
    const isUnseen = async (site) => (await site.get(`gateways/${site.id}`)).problems.includes('lost');

    test('is one alarm that keeps count, and acknowledging it marks the loss as seen', async () => {
      const site = await startSite(cloudOf());
      const contact = await site.contact();
      await lose(site, [2, 10]);
      await pass(0, site);
      expect(await story(site)).toEqual([]);
      await pass(1, site);
      expect((await contact.got(1))[0].body).toMatchObject({
        title: `Records lost: ${site.id}`,
        text: expect.stringContaining('9 records'),
      });
      await lose(site, [11, 10_260]);
      await pass(1, site);
      await eventually(site.alarms).toMatchObject([{ active: true, summary: '10,259 records were lost (dropped oldest)' }]);
      expect(await isUnseen(site)).toBe(true);
      await cloudOf().api('inbox/acknowledge', { method: 'POST', body: { ids: [(await site.alarms())[0].id] } });
      expect(await isUnseen(site)).toBe(false);
      await eventually(site.alarms).toMatchObject([{ active: false, end_reason: 'loss_seen' }]);
      expect(await contact.deliveries()).toHaveLength(1);
    });

    test('that is marked as seen ends and acknowledges its alarm, and the next is a new one unless that is turned off', async () => {
      const site = await startSite(cloudOf());
      await lose(site, [2, 10]);
      await pass(1, site);
      await cloudOf().api(`gateways/${site.id}/losses/seen`, { method: 'POST', role: 'operator' });
      await eventually(site.alarms).toMatchObject([
        { end_reason: 'loss_seen', acknowledged_by: expect.stringMatching(/^operator/) },
      ]);
      await patch('loss', { turn_off_for: [site.id] });
      await lose(site, [11, 11]);
      await pass(1, site);
      expect(await site.history()).toHaveLength(2);
      await patch('loss', { turn_on_for: [site.id] });
      await pass(1, site);
      await eventually(() => site.alarms('active=true')).toMatchObject([{ summary: '1 record was lost (dropped oldest)' }]);
    });
  });
});
