import { afterEach, expect, test, vi } from 'vitest';
import { reportParked } from '../../../cloud/ingest/report.ts';
import { createCloudLog, REPEAT_WINDOW_MS, REPEATS_PER_WINDOW } from '../../../cloud/platform/log.ts';
import { newToken } from '../../../shared/secrets.ts';

afterEach(() => vi.useRealTimers());

function capture() {
  const lines = [];
  return { lines, log: createCloudLog({ write: (line) => lines.push(JSON.parse(line)) }) };
}

test('parking warnings from a whole fleet keep no other line out', () => {
  const { lines, log } = capture();
  for (let round = 0; round < 20; round++)
    for (let site = 0; site < 600; site++) reportParked({ log }, `site-${site}`, [{ reason: 'device_inactive', device: 'm' }]);
  log.error('Not acknowledging, because the database failed: gone');
  expect(lines.at(-1)).toEqual({
    level: 'error',
    time: expect.stringMatching(/Z$/),
    msg: expect.stringContaining('database failed'),
  });
  expect(new Set(lines.map(({ gateway }) => gateway)).size).toBe(601);
});

test('a flood from one gateway, however it is worded, costs a few lines a minute and is counted', () => {
  vi.useFakeTimers();
  const { lines, log } = capture();
  const subject = { kind: 'malformed', gateway: 'a' };
  for (let n = 0; n < 10_000; n++) log.warn(`Refused ${n.toString(36)} ${'x'.repeat(5000)}`, subject);
  log.warn('Other kind', { kind: 'clone', gateway: 'a' });
  log.warn('Other gateway', { kind: 'malformed', gateway: 'b' });
  expect(lines).toHaveLength(REPEATS_PER_WINDOW + 2);
  expect(lines[0].msg).toHaveLength(2000);
  vi.advanceTimersByTime(REPEAT_WINDOW_MS);
  expect(lines.at(-1)).toMatchObject({ ...subject, level: 'warn', repeated: 10_000 - REPEATS_PER_WINDOW });
  log.warn('Again', subject);
  expect(lines.at(-1).msg).toBe('Again');
});

test('a line without a subject is limited only by its exact repeats, and what people did never is', () => {
  const { lines, log } = capture();
  for (let n = 0; n < 10; n++) {
    log.warn('Waiting for the database');
    log.warn(`Could not roll up device ${n}`);
    log.info('maria changed device m');
  }
  expect(lines).toHaveLength(REPEATS_PER_WINDOW + 20);
});

test('secrets are taken out', () => {
  const { lines, log } = capture();
  const urls = 'postgres://u:hunter2@db:5432/x?password=hunter2 redis://:p@hunter2@cache https://hooks.test/services/hunter2';
  log.error(`${urls} password=hunter2 Bearer hunter2 ${newToken('hfg')}`);
  log.info('Serving mqtts://[::1]:8883 and https://127.0.0.1:8443');
  expect(lines.map(({ msg }) => msg)).toEqual([
    'postgres://db:5432 redis://cache https://hooks.test password=… Bearer … hfg_…',
    'Serving mqtts://[::1]:8883 and https://127.0.0.1:8443',
  ]);
});

test('journald is told the level', () => {
  const lines = [];
  createCloudLog({ write: (line) => lines.push(line) }, true).warn('Two\nlines');
  expect(lines).toEqual([expect.stringMatching(/^<4>\{"level":"warn".*\}\n$/)]);
});
