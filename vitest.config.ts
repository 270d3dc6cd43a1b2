import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

// Loading the cloud's modules takes longer than most files' tests, so a worker does it once.
const sharedModules = { isolate: false, setupFiles: ['test/support/clean-slate.ts'] };
// Node 20 reads these at each start, and only packaging goes beyond loopback.
const onLoopback = { ...sharedModules, env: { NODE_EXTRA_CA_CERTS: '' } };
const globalSetup = 'test/support/build-first.ts';

const project = (name: string, timeoutMs: number, more: object) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: timeoutMs, hookTimeout: timeoutMs, ...more },
});

/** Vitest takes a file's size for its length. These are short and slow, and would leave a core idle at the end. */
const SLOW = /\/(simulation|released-versions|campaign|replicas|demo|npm|no-wrong-value)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).sort((a, b) => Number(SLOW.test(b.moduleId)) - Number(SLOW.test(a.moduleId)));
  }
}

export default defineConfig({
  test: {
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    projects: [
      project('unit', 90_000, onLoopback),
      project('integration', 180_000, { ...onLoopback, globalSetup }),
      project('system', 180_000, { ...onLoopback, globalSetup }),
      project('packaging', 1_200_000, { globalSetup }),
    ],
  },
});
