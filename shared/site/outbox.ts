import * as z from 'zod';
import type { YamlFile } from '../config/yaml-file.ts';
import { durationBetween, sizeSchema } from '../text/units.ts';

export interface OutboxConfig {
  commitEveryMs: number;
  maxBytes: number;
  whenFull: 'stop' | 'thin' | 'drop_oldest';
  keepAckedMs: number;
}

const DAY_MS = 86_400_000;

const outboxSchema = z.strictObject({
  commit_every: durationBetween(10, 600_000).prefault('1s'),
  max_size: sizeSchema.refine((bytes) => bytes >= 2 ** 20, 'must be at least 1MiB').prefault('2GiB'),
  when_full: z.enum(['stop', 'thin', 'drop_oldest']).default('stop'),
  keep_acked: durationBetween(0, 3650 * DAY_MS).prefault('24h'),
});

/** Problems are noted in `file`. */
export function readOutbox(file: YamlFile): OutboxConfig {
  const given = file.parse(['outbox'], outboxSchema.nullish()) ?? outboxSchema.parse({});
  return {
    commitEveryMs: given.commit_every,
    maxBytes: given.max_size,
    whenFull: given.when_full,
    keepAckedMs: given.keep_acked,
  };
}
