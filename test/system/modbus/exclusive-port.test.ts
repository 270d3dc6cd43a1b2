// Root may open any port, so both the owner and the other program run as an ordinary user.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, realpathSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hasTools, until } from '../../../scripts/rigs/processes.ts';
import { startSerialLine } from '../../../scripts/rigs/serial.ts';
import { testScope } from '../../support/scope.ts';

const NOBODY = 65_534;
const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

const OWNER = `
  const { openSerialPort } = await import(${JSON.stringify(new URL('../../../gateway/modbus/serial-port.ts', import.meta.url).href)});
  if (process.getuid() === 0) process.setuid(${NOBODY});
  const link = await openSerialPort(process.argv[1], { baud: 9600, parity: 'none', stopBits: 1 }, { onBytes() {}, onLost() {} });
  process.on('message', () => link.close().then(() => process.send('closed')));
  process.send('open');`;

async function ownedPort() {
  const scope = testScope();
  const path = realpathSync((await startSerialLine(scope)).master);
  chmodSync(path, 0o666);
  async function own(env = {}) {
    const options = { stdio: ['ignore', 'ignore', 'inherit', 'ipc'], detached: true, env: { ...process.env, ...env } };
    const owner = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', OWNER, path], options);
    scope.defer(() => owner.kill('SIGKILL'));
    expect((await Promise.race([once(owner, 'message'), once(owner, 'exit')]))[0]).toBe('open');
    return owner;
  }
  const refusal = () =>
    spawnSync('stty', ['-F', path], { ...user, encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } }).stderr;
  return { own, refusal };
}

describe.skipIf(!hasTools('socat', 'perl'))('a serial port', () => {
  test('cannot be opened by another program, until we close it', async () => {
    const { own, refusal } = await ownedPort();
    const owner = await own();
    expect(refusal()).toContain('busy');
    owner.send('close');
    await once(owner, 'message');
    expect(refusal()).toBe('');
  });

  test('is ours again after a crash, though a pty keeps its flags', async () => {
    const { own, refusal } = await ownedPort();
    process.kill(-(await own()).pid, 'SIGKILL');
    await until('the port is free', () => refusal() === '');
    await own();
    expect(refusal()).toContain('busy');
  });

  test('opens where there is no perl', async () => {
    const { own, refusal } = await ownedPort();
    await own({ PATH: '/nonexistent' });
    expect(refusal()).toBe('');
  });
});
