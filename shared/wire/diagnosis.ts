// The calls by which a gateway takes requests for a diagnosis, and sends what they print.
import * as z from 'zod';
import { additionsSchema } from '../diagnosis/proposal.ts';
import type { Progress } from '../diagnosis/terminal.ts';
import { plainText } from '../records/layout.ts';

export const TAKE_TOPIC = 'diagnosis.take';
export const REPORT_TOPIC = 'diagnosis.report';

export const MAX_OPEN_REQUESTS = 3;
/** Of one request's output. */
export const MAX_OUTPUT_CHARACTERS = 1_000_000;
/** A request with nothing to say still reports this often. */
export const REPORT_AT_LEAST_EVERY_MS = 30_000;

export const argumentsSchema = z.array(plainText(256)).max(40);
const id = z.int().positive();
const count = z.int().nonnegative();

/** The reply to a take. It has those that this run of the daemon was given and has not reported on. */
export const takenSchema = z.object({
  requests: z.array(z.object({ id, operation: plainText(32), arguments: argumentsSchema })).max(16),
});
export type Taken = z.infer<typeof takenSchema>['requests'][number];

export const progressSchema = z.object({ done: count, total: count, found: count, left_ms: count }) satisfies z.ZodType<Progress>;

/** `file` is the support bundle, in base64. A line may be split between parts. */
export const STREAMS = ['stdout', 'stderr', 'file'] as const;
export const partSchema = z.object({ stream: z.enum(STREAMS), text: z.string().min(1) });
export type Part = z.infer<typeof partSchema>;

export const reportSchema = z.object({
  id,
  /** How many parts came before these, which makes a repeated report harmless. */
  after: count.max(MAX_OUTPUT_CHARACTERS),
  parts: z.array(partSchema).max(1000),
  progress: progressSchema.optional(),
  /** Only in the last report. */
  exit_status: z.literal([0, 1, 2]).optional(),
  additions: additionsSchema.optional(),
});
export type Report = z.infer<typeof reportSchema>;

/** `finish`: it was cancelled, so send what there is. `drop`: nobody waits for it any more. */
export const reportReplySchema = z.object({ next: z.enum(['continue', 'finish', 'drop']) });
export type ReportReply = z.infer<typeof reportReplySchema>;
