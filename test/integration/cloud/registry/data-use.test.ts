// What the operator is told of a real daemon's data plan.
import { expect, test } from 'vitest';
import { describeLive } from '../../../../cloud/cli/device-live.ts';
import { describeGateway } from '../../../../cloud/cli/gateway-text.ts';
import { gatewayDetail } from '../../../../cloud/registry/gateway-status.ts';
import { liveOf } from '../../../../cloud/remote/live/live.ts';
import { formatStatus } from '../../../../gateway/status/format.ts';
import { testScope } from '../../../support/scope.ts';
import { polled, startVirtualFleet } from '../../../support/virtual-fleet.ts';

test('use is shown with or without a budget, a site that does not fit is a problem, and last month is not shown as this one', async () => {
  const fleet = await startVirtualFleet(testScope());
  await fleet.api('gateways', 'POST', { id: 'sim' });
  const gateway = fleet.start('sim', [polled('main', 3, { every: '250ms' }, 250)], { max_size: '1GiB' });
  await fleet.pass(4);
  const { data_use } = await fleet.api('gateways/sim');
  expect(data_use).toEqual({ used_bytes: expect.toSatisfy((bytes) => bytes > 0), forecast_bytes: null, renews_on: '2031-02-01' });

  gateway.site.cloud = { url: 'mqtt://127.0.0.1:1883', token_file: 'token', data_budget: '1MB' };
  await Promise.all([gateway.reload(), fleet.pass(3)]);
  await fleet.pass(45);
  const { gateways } = await fleet.api('gateways?problem=over_budget');
  expect(gateways).toMatchObject([{ id: 'sim', data_use: { budget: { bytes: 1e6, state: 'holding' } } }]);
  const live = await liveOf(fleet.db, 'sim.main', new Date(fleet.nowMs()));
  expect(describeLive(live)).toBe('The data budget of sim holds its readings back.');
  await expect(fleet.api('devices/sim.main/live', 'PUT', {})).rejects.toThrow(/409.*no room/);
  // The heartbeat is then the only news of a meter that has stopped.
  await fleet.db.query(
    `update holdfast.gateways set health_at = health_at + interval '1 minute',
       health = jsonb_set(health, '{troubled_devices}', '[{"id": "sim.main", "state": "silent"}]')`,
  );
  expect((await fleet.api('gateways/sim')).devices).toMatchObject([{ state: 'not_answering' }]);
  const status = gateway.daemon.status();
  expect(status.warnings.map(({ code }) => code)).toContain('BUDGET_HOLDING');
  expect(formatStatus(status)).toMatch(/Data +[\d.]+kB of 1MB used/);
  const link = { ...status.link, drain_seconds: 31, sending: { every_ms: 60_000, next_in_ms: null, waiting: 0 } };
  expect(formatStatus({ ...status, link })).toContain('data_budget has no room for live data');
  const overrun = { ...status.data, budget: { ...status.data.budget, state: 'overrun' } };
  expect(formatStatus({ ...status, link, data: overrun })).toContain('at once just now');
  expect(formatStatus({ ...status, link, outbox: { ...status.outbox, pending: 0 } })).not.toContain('drained');
  const textAt = async (date) => describeGateway(await gatewayDetail(fleet.db, 'sim', new Date(date)), new Date(date));
  expect(await textAt('2031-01-01T00:01Z')).toContain('Not all readings fit in 1MB');
  expect(await textAt('2031-02-01T00:01Z')).not.toContain('1MB');

  const text = JSON.stringify({ ...gateway.site, devices: [polled('main', 3)], cloud: { data_budget: '30MB' } });
  const { budget_notes } = await fleet.api('gateways/sim/config/check', 'POST', { text });
  expect(budget_notes).toEqual([expect.stringMatching(/does not fit data_budget.*send_every/s)]);
  await fleet.stopAll();
});
