import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { mustRun, run, Scope, until } from '../../../scripts/rigs/processes.ts';

function cgroupRoots() {
  const mounts = readFileSync('/proc/self/mounts', 'utf8').split('\n');
  return mounts.map((line) => line.split(' ')).flatMap(([, path, type]) => (/^cgroup2?$/.test(type) ? path : []));
}

function removeCgroup(path) {
  if (!existsSync(path)) return true;
  for (const entry of readdirSync(path, { withFileTypes: true })) if (entry.isDirectory()) removeCgroup(join(path, entry.name));
  rmdirSync(path);
  return true;
}

/** Runs commands in the namespaces of a process. */
export function enter(pid, namespaces) {
  const prefix = ['--target', String(pid), ...namespaces];
  return {
    run: (...command) => run('nsenter', [...prefix, ...command]),
    mustRun: (...command) => mustRun('nsenter', [...prefix, ...command]),
    prefix,
  };
}

/**
 * Mounts, processes, a /run and a network of its own, with only loopback in it. They all hang on one process,
 * which ends with the scope or with the test runner, so nothing can stay mounted or running.
 */
export async function startSandbox(scope) {
  const cgroup = `holdfast-test-${randomBytes(6).toString('hex')}`;
  const cgroupPaths = cgroupRoots().map((root) => join(root, cgroup));
  scope.defer(() => until('the cgroups are empty', () => cgroupPaths.every(removeCgroup)));
  // Closed after the sandbox has ended them: a killed nsenter would leave its child running, and its pipes open.
  const entered = new Scope();
  scope.defer(() => entered.close());
  const unshare = ['unshare', '--mount', '--net', '--pid', '--fork', '--kill-child', '--mount-proc'];
  // The shell stays, to reap orphans.
  const init =
    'set -e; mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /dev/shm; ip link set lo up; echo ready; sleep infinity; exit';
  const holder = scope.start('setpriv', ['--pdeathsig', 'KILL', ...unshare, 'bash', '-c', init]);
  await until('the sandbox is up', () => holder.output.stdout.includes('ready') || holder.output.status !== null);
  if (holder.output.status !== null) throw new Error(`No sandbox: ${holder.output.stderr}`);
  const pid = Number(readFileSync(`/proc/${holder.pid}/task/${holder.pid}/children`, 'utf8'));
  const inside = enter(pid, ['--mount', '--net', '--pid']);
  const start = (...command) => entered.start('nsenter', [...inside.prefix, ...command]);

  return {
    ...inside,
    /** A name for cgroups at the top of each hierarchy. They are removed with the sandbox. */
    cgroup,
    cgroupPaths,
    start,
    /** Makes a port of the real loopback reachable on the sandbox's. */
    async forward(insidePort, outsidePort) {
      const path = join(scope.folder(), 'forward.sock');
      const server = createServer((socket) => pipeline(socket, connect(outsidePort, '127.0.0.1'), socket, () => {}));
      await once(server.listen(path), 'listening');
      scope.defer(() => void server.close());
      const listen = `TCP-LISTEN:${insidePort},bind=127.0.0.1,reuseaddr,fork`;
      const { output } = start('socat', '-d', '-d', listen, `UNIX-CONNECT:${path}`);
      await until('socat listens', () => output.stderr.includes('listening'));
    },
  };
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;
