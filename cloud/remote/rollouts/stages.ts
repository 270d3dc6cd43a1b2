// How fast a rollout goes, and when it halts.
import * as z from 'zod';
import { DEFAULT_STAGES } from './words.ts';

const STAGE = String.raw`\s*([1-9]\d{0,5}|([1-9]\d?|100)%)\s*`;

export const paceSchema = z.object({
  stages: z
    .string()
    .max(100)
    .regex(new RegExp(`^${STAGE}(,${STAGE})*$`), 'must be counts or percentages, such as 1,10%,50%')
    .default(DEFAULT_STAGES)
    .describe('How many gateways have it by the end of each stage. The rest follow in a last stage'),
  max_failures: z
    .number('must be a whole number')
    .int('must be a whole number')
    .min(0)
    .max(1e6)
    .default(0)
    .describe('It halts when more gateways than this have failed'),
});
export type Pace = z.infer<typeof paceSchema>;

/** The successes that end each stage but the last. A stage that would add no gateway is left out. */
export function stageEnds(stages: string, gateways: number): number[] {
  const ends: number[] = [];
  for (const stage of stages.split(',')) {
    const amount = Number.parseInt(stage, 10);
    const end = stage.includes('%') ? Math.ceil((amount * gateways) / 100) : amount;
    if (end >= gateways) break;
    if (end > (ends.at(-1) ?? 0)) ends.push(end);
  }
  return ends;
}

/** From 0. Only a success is proof: a gateway that is away, skipped or has it already moves no stage on. */
export function stageAfter(ends: number[], successes: number): number {
  return ends.filter((end) => end <= successes).length;
}
