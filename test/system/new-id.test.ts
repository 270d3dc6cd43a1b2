import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Simulator } from '../../gateway/simulate/simulator.ts';
import { postgresTool, queryOnce, startPostgres } from '../../scripts/rigs/postgres.ts';
import { hasTools, until } from '../../scripts/rigs/processes.ts';
import { CloudRig, GatewayRig } from '../../scripts/rigs/site.ts';
import { testScope } from '../support/scope.ts';

test.skipIf(!hasTools(postgresTool('postgres')))(
  'active alarms stay active through a new id, and write nothing again',
  async () => {
    const scope = testScope();
    const { url } = await startPostgres(scope, { fsync: 'off' });
    const cloud = await CloudRig.start(scope, { DATABASE_URL: url });
    const count = async (from) => Number((await queryOnce(url, `select count(*) from ${from}`))[0].count);
    const simulator = new Simulator();
    const [unit, written] = [simulator.addUnit(1), []];
    unit.set('holding', 0, 3);
    unit.onWrite = ({ address }) => written.push(address);
    const buses = { lan: { tcp: `127.0.0.1:${await simulator.listen()}` } };
    scope.defer(() => simulator.close());

    // 30 A by the file's ratio, and 600 A by the cloud's.
    const when = [{ type: 'threshold', variable: 'I', operator: '>', value: 100 }];
    const points = [{ name: 'I', table: 'holding', address: 0, type: 'u16', ct: true }];
    const commands = {
      start: { table: 'holding', address: 10, value: 1 },
      pulse: { table: 'holding', address: 11, value: 1, idempotent: false },
    };
    const config = {
      buses,
      devices: [{ name: 'm', id: 'METER', bus: 'lan', unit: 1, every: '50ms', ct_ratio: 10, points, commands }],
      rules: [{ name: 'File', device: 'm', when, on_reset: { command: 'm.start' } }],
    };
    const dataDir = join(scope.folder(), 'data');
    const gatewayAs = async (id) =>
      new GatewayRig(scope, { id, dataDir, config, cloud: { port: cloud.mqttPort, token: await cloud.addGateway(id) } });

    const first = await (await gatewayAs('a')).start();
    await until('the device is known', () => count('readings'));
    await cloud.cli('device', 'set', 'METER', '--ct-ratio', '200');
    const fleetFile = join(scope.folder(), 'fleet.yaml');
    writeFileSync(
      fleetFile,
      JSON.stringify({ rules: [{ name: 'Fleet', devices: ['METER'], when, on_trigger: { command: 'pulse' } }] }),
    );
    expect(await cloud.cli('rules', 'apply', fleetFile)).toMatchObject({ status: 0 });
    await until('the pulse is reported', () => count("records where kind = 'command'"));
    await first.process.stop('SIGKILL');

    const second = await gatewayAs('b');
    await cloud.cli('device', 'move', 'METER', 'b');
    await second.start();
    await until('it has its own settings', () => count("holdfast.gateways where id = 'b' and applied_settings_version > 0"));
    await until('both are active in the cloud', async () => (await count('holdfast.active_alarms')) === 2);
    await second.accepts(10);
    expect(await count("alarms where transition = 'reset'")).toBe(0);
    expect(written).toEqual([11]);
  },
);
