import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    globalSetup: 'test/support/build-first.ts',
    // Most tests wait on other processes, so more workers than cores pays.
    maxWorkers: 3,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 90_000, hookTimeout: 90_000 } },
      { test: { name: 'system', include: ['test/system/**/*.test.ts'], testTimeout: 180_000, hookTimeout: 180_000 } },
      { test: { name: 'packaging', include: ['test/packaging/**/*.test.ts'], testTimeout: 480_000, hookTimeout: 480_000 } },
    ],
  },
});
