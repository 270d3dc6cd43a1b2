// A worker runs one file after another and keeps its modules, so each file must leave the process as it found it.
import { afterAll, vi } from 'vitest';

afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs();
});
