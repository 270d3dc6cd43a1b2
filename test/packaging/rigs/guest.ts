import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { until } from '../../../scripts/rigs/processes.ts';
import { debianTree } from './inputs.ts';
import { enter } from './sandbox.ts';

const GUEST_PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

/** Boots a throw-away Debian under its own systemd, on the sandbox's loopback. `folder` must outlive the sandbox. */
export async function bootGuest(sandbox, folder) {
  const tree = await debianTree();
  const [upper, work, root] = ['upper', 'work', 'root'].map((name) => join(folder, name));
  for (const path of [upper, work, root]) mkdirSync(path, { recursive: true });
  await sandbox.mustRun('mount', '-t', 'overlay', 'overlay', '-o', `lowerdir=${tree},upperdir=${upper},workdir=${work}`, root);

  // systemd takes over the cgroup that it starts in.
  const cgroups = sandbox.cgroupPaths.filter((path) => /\/(cgroup|systemd|unified)$/.test(dirname(path)));
  for (const path of cgroups) mkdirSync(path);
  const joinCgroups = cgroups.map((path) => `echo 0 > ${path}/cgroup.procs`).join(' && ');
  // The guest's own systemd-nspawn: installing that package on the host could upgrade the host's systemd.
  const nspawn = `env LD_LIBRARY_PATH=${tree}/usr/lib/x86_64-linux-gnu/systemd ${tree}/usr/bin/systemd-nspawn`;
  const options = '--register=no --keep-unit --link-journal=no --resolv-conf=off --console=pipe --machine=board --boot';
  const { output } = sandbox.start('sh', '-c', `${joinCgroups} && exec ${nspawn} --directory=${root} ${options}`);

  const initPid = () => Number.parseInt(readFileSync(join(cgroups[0], 'payload/init.scope/cgroup.procs'), 'utf8'), 10);
  const pid = await until('the guest has an init', initPid).catch((error) => {
    throw new Error(`${error.message}\n${output.stdout}${output.stderr}`);
  });
  const inside = enter(pid, ['--all', 'env', '-i', GUEST_PATH]);
  const outsidePath = (path) => `/proc/${pid}/root${path}`;
  await until('the guest has booted', async () =>
    /running|degraded/.test((await inside.run('systemctl', 'is-system-running')).stdout),
  );

  return {
    try: (script) => inside.run('sh', '-ec', script),
    sh: async (script) => (await inside.mustRun('sh', '-ec', script)).trim(),
    write(path, text) {
      mkdirSync(dirname(outsidePath(path)), { recursive: true });
      writeFileSync(outsidePath(path), text);
    },
    /** Returns its path in the guest. */
    copyIn(file) {
      copyFileSync(file, outsidePath(`/root/${basename(file)}`));
      return `/root/${basename(file)}`;
    },
  };
}

export type Guest = Awaited<ReturnType<typeof bootGuest>>;
