// Remote management. The gateway calls and the cloud replies, so any replica can serve any step, and the gateway sets the pace.
import * as z from 'zod';
import { plainText } from '../records/layout.ts';

const topic = z.string().regex(/^[a-z][\w.]{0,31}$/);

/** Repeated under its id until it is answered, so handling it twice must do no harm. Its topic says what `body` is. */
export const callSchema = z.object({ topic, body: z.unknown().optional() });
export const replySchema = z.object({ body: z.unknown().optional(), refusal: plainText(1000).optional() });
/** The cloud has something for these topics, and asks to be called. */
export const nudgeSchema = z.object({ topics: z.array(topic).max(32) });

export const STATE_TOPIC = 'state';

/** What a gateway says of itself on each connection and after each change. Each feature has a part, and checks it when it reads it. */
export const stateSchema = z.object({
  revision: z
    .int()
    .nonnegative()
    .max(2 ** 31 - 1),
  parts: z.record(topic, z.unknown()),
});
