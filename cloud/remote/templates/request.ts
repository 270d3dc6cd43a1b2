// What applying a site template takes, and what it answers.
import * as z from 'zod';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import { planSchema, rolloutRequestSchema } from '../rollouts/plan.ts';
import { rolloutDetailSchema } from '../rollouts/status.ts';

export const templateNameSchema = gatewayIdSchema;

export const applySchema = z.strictObject({
  ...rolloutRequestSchema.shape,
  text: z.string().optional().describe('A site configuration with {{placeholders}}. By default, the one that is stored'),
  profiles: z.record(z.string(), z.string()).optional().describe('The text of custom profiles, beside those that are stored'),
  values_csv: z.string().optional().describe('A column "gateway" and one for each placeholder. Other stored values stay'),
  revision: z.int().positive().optional().describe('Start from this earlier revision, with its values'),
  based_on: z
    .int()
    .nonnegative()
    .optional()
    .describe('The answer is 409 unless this is the newest revision. 0 for a new template'),
  force: z.boolean().default(false).describe('Overwrite what was changed at a site apart from the template'),
  skip_invalid: z.boolean().default(false).describe('Leave out the sites that have problems. Otherwise they stop it all'),
});
export type ApplyRequest = z.infer<typeof applySchema>;

const siteReviewSchema = z.object({
  gateway: z.string(),
  problems: z.array(z.object({ file: z.string(), line: z.int(), message: z.string() })),
  diff: z.string().describe('From its current configuration, in unified format'),
});
export type SiteReview = z.infer<typeof siteReviewSchema>;

export const appliedSchema = z.object({
  plan: planSchema,
  sites: z.array(siteReviewSchema),
  warnings: z.array(z.string()),
  refusal: z.string().nullable().describe('Why it would not start, on a dry run'),
  rollout: rolloutDetailSchema.nullable().describe('Null on a dry run'),
});
export type Applied = z.infer<typeof appliedSchema>;
