// The built executable with no cloud, against a simulated meter and pump.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Simulator } from '../../../../gateway/simulate/simulator.ts';
import { HOLDFAST, mustRun, run, until } from '../../../../scripts/rigs/processes.ts';
import { testScope } from '../../../support/scope.ts';

async function pumpStation() {
  const scope = testScope();
  const simulator = new Simulator();
  scope.defer(() => simulator.close());
  const [meter, pump] = [simulator.addUnit(1), simulator.addUnit(2)];
  const writes = [];
  pump.set('coil', 0, true);
  pump.onWrite = ({ values }) => writes.push(values[0] ? 'start' : 'stop');
  const setVoltage = (volts) => meter.set('input', 0, volts, 'f32');
  setVoltage(230);
  const folder = scope.folder();
  const env = { HOLDFAST_CONFIG: join(folder, 'gateway.yaml') };
  writeFileSync(
    env.HOLDFAST_CONFIG,
    `id: gw
data_dir: data
buses:
  lan: { tcp: "127.0.0.1:${await simulator.listen()}", timeout: 10s }
devices:
  - { name: main, bus: lan, unit: 1, every: 100ms, points: [{ name: VRMS_R, table: input, address: 0, type: f32, unit: V }] }
  - name: pump
    bus: lan
    unit: 2
    every: 1h
    points: [{ name: running, table: coil, address: 0, type: bool }]
    commands:
      stop-pump: { table: coil, address: 0, value: false }
      start-pump: { table: coil, address: 0, value: true }
rules:
  - name: Overvoltage
    device: main
    when: [{ type: threshold, variable: VRMS_R, operator: ">", value: 300, deadband: 5 }]
    on_trigger: { inbox: true, command: pump.stop-pump }
`,
  );
  const holdfast = (...args) => mustRun(HOLDFAST, args, { env });
  async function morePolls() {
    const requests = meter.requests;
    await until('the meter has been polled some more', () => meter.requests > requests + 3);
  }
  return {
    ...{ pump, writes, setVoltage, holdfast, morePolls, folder, env },
    alarms: async () => JSON.parse(await holdfast('alarms', '--json')),
    startDaemon: () => scope.start(HOLDFAST, ['run'], { env }),
  };
}

test('an overvoltage stops the pump, and kill -9 neither repeats nor forgets the alarm', async () => {
  const { writes, setVoltage, holdfast, alarms, morePolls, startDaemon, folder } = await pumpStation();
  const first = startDaemon();
  await morePolls();
  expect(writes).toEqual([]);
  setVoltage(312.5);
  await until('the pump is stopped', () => writes.length > 0);
  await morePolls();
  expect(await holdfast('alarms')).toMatch(/Overvoltage on gw.main: ACTIVE.*true +VRMS_R > 300 \(deadband 5\) +312.5 V/s);

  await first.stop('SIGKILL');
  const active = [{ name: 'Overvoltage', trigger_count: 1, holds: 'pump.stop-pump', causes: [{ value: 312.5 }] }];
  expect(await alarms()).toMatchObject({ daemon_running: false, active });

  setVoltage(298);
  const second = startDaemon();
  await morePolls();
  setVoltage(320);
  await morePolls();
  expect(await alarms()).toMatchObject({ daemon_running: true, active });
  setVoltage(230);
  await morePolls();
  expect(await alarms()).toMatchObject({ active: [], recent: [{ trigger_count: 1 }] });
  expect(writes).toEqual(['stop']);

  await second.stop();
  const history = join(folder, 'history.csv');
  writeFileSync(history, await holdfast('outbox', 'export'));
  expect(JSON.parse(await holdfast('rules', 'test', history, '--json')).alarms).toMatchObject([
    { transition: 'trigger', command: 'pump.stop-pump', causes: [{ value: 312.5 }] },
    { transition: 'reset', causes: [{ value: 230 }] },
  ]);
});

test('a write cut short by kill -9 is finished after the restart', async () => {
  const { pump, writes, setVoltage, alarms, morePolls, startDaemon } = await pumpStation();
  const first = startDaemon();
  await until('the pump has been polled', () => pump.requests > 0);
  await morePolls();
  pump.silent = true;
  const requests = pump.requests;
  setVoltage(400);
  await until('the write is on the wire', () => pump.requests > requests);
  await first.stop('SIGKILL');
  pump.silent = false;
  expect(writes).toEqual([]);
  startDaemon();
  await until('the pump is stopped', () => writes.length > 0);
  expect(await alarms()).toMatchObject({ active: [{ trigger_count: 1 }] });
  expect(writes).toEqual(['stop']);
});

test('holdfast command works with and without the daemon, and its exit status tells the outcome', async () => {
  const { pump, writes, setVoltage, holdfast, alarms, startDaemon, env } = await pumpStation();
  setVoltage(400);
  expect(await holdfast('command', 'pump', 'stop-pump')).toContain('done, and confirmed');
  expect(await holdfast('alarms')).toContain('No alarm is active.');
  setVoltage(230);
  expect(await run(HOLDFAST, ['command', 'pump', 'halt'], { env })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('stop-pump'),
  });
  startDaemon();
  await until('the daemon answers', async () => (await alarms()).daemon_running);
  expect(JSON.parse(await holdfast('command', 'pump', 'start-pump', '--json'))).toMatchObject({
    outcome: 'done',
    verified: true,
  });
  pump.holes.add(0);
  expect(await run(HOLDFAST, ['command', 'pump', 'stop-pump'], { env })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('failed'),
  });
  expect(writes).toEqual(['stop', 'start']);
});
