import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { HOLDFAST, HOLDFAST_CLOUD, run } from '../../scripts/rigs/processes.ts';
import { packagePath } from '../../shared/package.ts';

const { engines } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
const oldestAdmitted = [...engines.node.matchAll(/(\d+)\.(\d+)/g)].map(([, major, minor]) => [Number(major), Number(minor)]);

function startOn(version, program) {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,"node",{value:"${version}"})`;
  return run(process.execPath, ['--import', pretend, program, '--version']);
}

test.each(oldestAdmitted)('`engines` and the cloud both draw a line at Node %i.%i', async (major, minor) => {
  for (const program of [HOLDFAST, HOLDFAST_CLOUD]) expect((await startOn(`${major}.${minor}.0`, program)).status).toBe(0);
  expect(await startOn(`${major}.${minor - 1}.0`, HOLDFAST_CLOUD)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`needs Node ${major}.${minor} or later`),
  });
});

test('the gateway turns away a Node without zlib.crc32, and keeps running on the first with it', async () => {
  const results = await Promise.all(['21.7.3', '22.1.0', '22.2.0'].map((version) => startOn(version, HOLDFAST)));
  expect(results.map(({ status }) => status)).toEqual([1, 1, 0]);
});

test('`engines` admits no Node 22 that a library of ours excludes', () => {
  const { packages } = JSON.parse(readFileSync(packagePath('package-lock.json'), 'utf8'));
  const needed = Object.values(packages).flatMap(({ dev, engines }) =>
    dev ? [] : (/[>=^ ]22\.(\d+)/.exec(engines?.node)?.[1] ?? []),
  );
  expect(oldestAdmitted.find(([major]) => major === 22)?.[1]).toBeGreaterThanOrEqual(Math.max(...needed));
});
