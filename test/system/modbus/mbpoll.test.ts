import { describe, expect, test } from 'vitest';
import { Simulator } from '../../../gateway/simulate/simulator.ts';
import { hasTools, mustRun, run, until } from '../../../scripts/rigs/processes.ts';
import { PYTHON, startPymodbusTcp } from '../../../scripts/rigs/pymodbus.ts';
import { startSerialLine } from '../../../scripts/rigs/serial.ts';
import { testScope } from '../../support/scope.ts';
import { startSite } from '../../support/site.ts';

const COMMON = ['-0', '-1', '-o', '5'];

async function mbpoll(where, flags, ...values) {
  const output = await mustRun('mbpoll', [...COMMON, ...flags.split(' '), ...where, ...values]);
  return [...output.matchAll(/^\[\d+\]:\s+(\S+)/gm)].map(([, value]) => Number(value));
}

describe.skipIf(!hasTools('mbpoll', 'socat', PYTHON))('mbpoll', () => {
  test('reads the same values from an independent slave as we do', async () => {
    const scope = testScope();
    const words = [0x4366, 0x8000, 0x8000, 0xc2f6, 0xfffe, 0x1dc0, 0x1dc0, 0xfffe, 0x9c40];
    const { port } = await startPymodbusTcp(scope, {
      1: { holding: { 0: words }, input: { 0: words }, coil: { 2: [1] }, discrete: { 3: [1] } },
    });
    const reads = [
      ['-t 4:float -B', { table: 'holding', address: 0, type: 'f32' }],
      ['-t 3:float', { table: 'input', address: 2, type: 'f32', order: 'CDAB' }],
      ['-t 3:int -B', { table: 'input', address: 4, type: 'i32' }],
      ['-t 4:int', { table: 'holding', address: 6, type: 'i32', order: 'CDAB' }],
      ['-t 4', { table: 'holding', address: 8, type: 'u16' }],
      ['-t 0', { table: 'coil', address: 2 }],
      ['-t 1', { table: 'discrete', address: 3 }],
    ];
    const points = reads.map(([, point], index) => ({ name: `p${index}`, ...point }));
    const { polls, latest } = startSite(scope, {
      buses: { b: { tcp: `127.0.0.1:${port}`, timeout: '5s' } },
      devices: [{ name: 'd', bus: 'b', unit: 1, points }],
    });
    await until('a poll', () => polls.length > 0);
    const theirs = [];
    for (const [flags, { address }] of reads)
      theirs.push(...(await mbpoll(['-p', String(port), '127.0.0.1'], `${flags} -r ${address}`)));
    expect(theirs).toEqual([230.5, -123.25, -123_456, -123_456, 40_000, 1, 1]);
    expect(Object.values(latest())).toEqual(theirs);
  });

  test.each(['tcp', 'rtu'])('reads and writes our simulator over %s', async (kind) => {
    const scope = testScope();
    const simulator = new Simulator();
    simulator.addMeter(1, 'eastron-sdm630').override('VRMS_S', 231.5);
    const pump = simulator.addUnit(2);
    const line = kind === 'rtu' ? await startSerialLine(scope) : null;
    scope.defer(() => simulator.close());
    if (line) await simulator.openSerial(line.slave, { baud: 9600 });
    const where = line
      ? ['-m', 'rtu', '-b', '9600', '-P', 'none', line.master]
      : ['-p', String(await simulator.listen()), '127.0.0.1'];
    expect(await mbpoll(where, '-a 1 -t 3:float -B -r 0 -c 2')).toEqual([expect.closeTo(230, -1), 231.5]);
    expect((await run('mbpoll', [...COMMON, '-a', '1', '-t', '3', '-r', '1', ...where])).stderr).toContain(
      'Illegal data address',
    );
    await mbpoll(where, '-a 2 -t 4 -r 5', '7');
    await mbpoll(where, '-a 2 -t 4 -r 6', '8', '9');
    await mbpoll(where, '-a 2 -t 0 -r 1', '1');
    await mbpoll(where, '-a 2 -t 0 -r 8', '1', '0', '1');
    expect([5, 6, 7].map((address) => pump.get('holding', address))).toEqual([7, 8, 9]);
    expect(await mbpoll(where, '-a 2 -t 0 -r 0 -c 11')).toEqual([0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1]);
  });
});
