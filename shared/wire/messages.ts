import * as z from 'zod';
import { MAX_SEQ } from '../codec/block.ts';
import { epochIdSchema } from '../ids.ts';
import { LOSS_REASONS } from '../records/events.ts';
import { plainText } from '../records/layout.ts';
import { cadenceSchema, type SignOfLife } from './cadence.ts';
import { callSchema, nudgeSchema, replySchema } from './calls.ts';
import { capabilitiesSchema } from './capabilities.ts';
import { gatewayClocks, milliseconds, timeCheck, timelineSchema } from './clocks.ts';
import { flatSettingsSchema } from './flat-settings.ts';
import { healthSchema } from './health.ts';
import { commandRequestSchema, sectionAnswersSchema, sectionsMessageSchema } from './settings.ts';

export const MAX_EPOCHS_PER_MESSAGE = 200;

const seq = z.number().int().min(0).max(MAX_SEQ);
const count = z.number().int().nonnegative();
const range = z
  .tuple([seq.min(1), seq])
  .refine(([first, last]) => first <= last)
  .readonly();

const epochFactsSchema = z.object({
  id: epochIdSchema,
  /** The start counter, which orders a gateway's epochs. */
  number: count.max(2 ** 31 - 1),
  bootId: plainText(64),
  lastSeq: seq,
  /** Whether `lastSeq` is certainly the last. False while it runs, and when its end went down with a damaged store. */
  endKnown: z.boolean(),
  /** Only in epochs that 0.1.0 wrote: true time minus monotonic time in its boot, once known. */
  trueOffsetMs: milliseconds.nullable(),
});

/** What the cloud has of an epoch. `ranges` lie above `through`, and only spare a resend. */
const ledgerSchema = z.object({ epoch: epochIdSchema, through: seq, ranges: z.array(range).readonly() });

const startNumbers = z
  .array(range.refine(([, last]) => last < 2 ** 31))
  .max(MAX_EPOCHS_PER_MESSAGE)
  .readonly();

/** Lets a gateway list its running epoch first, and the others in any order. */
const cardSchema = z.object({
  /** The start numbers of all the epochs that it can list. */
  holds: startNumbers,
  /** The newest earlier epoch of which anything was acknowledged. */
  newestAcked: epochIdSchema.nullable(),
});

const presence = { connection: count, monoMs: milliseconds, settingsVersion: count, ...gatewayClocks };

/**
 * The fields of each message besides those of the frame. Order is part of the wire format: append only.
 * The frame's `epoch` is the one the records belong to in a batch, a loss and their answers, and else the running one.
 */
export const BODY_SCHEMAS = {
  hello: z.object({
    ...presence,
    /** The epoch before the first one listed, which the gateway believes the cloud has whole. */
    after: epochIdSchema.nullable(),
    epochs: z.array(epochFactsSchema).min(1).max(MAX_EPOCHS_PER_MESSAGE),
    card: cardSchema.optional(),
    /** A 0.1.0 gateway sends neither. */
    capabilities: capabilitiesSchema.optional(),
    sections: sectionAnswersSchema.optional(),
    /** By the boot ids of those epochs. */
    timelines: z
      .array(z.tuple([plainText(64), timelineSchema]))
      .max(MAX_EPOCHS_PER_MESSAGE)
      .optional(),
  }),
  batch: z.object({
    /** JSON texts by layout number, for those the cloud has not yet acknowledged on this connection. */
    layouts: z.array(z.tuple([count.max(2 ** 30), z.string()])).optional(),
    trueOffsetMs: milliseconds.optional(),
  }),
  loss: z.object({ range, reason: z.enum(LOSS_REASONS) }),
  heartbeat: z.object({
    ...presence,
    health: healthSchema,
    /** Epochs that the cloud is waiting for and this gateway has never heard of. */
    disowned: z.array(epochIdSchema).max(MAX_EPOCHS_PER_MESSAGE),
    /** From a 0.1.0 gateway. */
    trueOffsetMs: milliseconds.nullable(),
    /** Of the running boot, until a heartbeat with it has been answered. */
    timeline: timelineSchema.optional(),
    rules: z.unknown().optional(),
    /** After a change since the hello, until a heartbeat with them has been answered. */
    sections: sectionAnswersSchema.optional(),
    /** To a cloud with the capability `quiet`. Without it, a heartbeat comes each minute. */
    cadence: cadenceSchema.optional(),
  }),
  bye: z.object({ connection: count }),
  welcome: z.object({
    ...timeCheck,
    /** False when the hello was not taken, and every epoch has to be listed, oldest first. */
    knowsAfter: z.boolean(),
    ledgers: z.array(ledgerSchema),
    /** For a hello with `card`: the epochs that the cloud has yet to hear of or to hear the end of, and those it lacks records of. */
    wanted: z.object({ facts: startNumbers, records: startNumbers }).optional(),
    /** Names the cloud, and stays the same through a restore. A 0.1.0 cloud sends none. */
    installation: plainText(64).optional(),
    /** Something has been set for this gateway, so one that holds no settings of its own is about to be sent them. */
    hasSettings: z.boolean().optional(),
    /** The cloud's own. A 0.1.0 cloud sends none. */
    capabilities: capabilitiesSchema.optional(),
  }),
  ack: z.object({
    conflicts: count.optional(),
    parked: z.object({ count, reason: z.string() }).optional(),
    /** The gateway is over its quota, and holds its backlog for this long. */
    waitMs: count.optional(),
    /** After a sign of life: the cloud lacks the heartbeat that it names, or wants to compare clocks. */
    wantsHeartbeat: z.boolean().optional(),
  }),
  nack: z.object({ reason: z.string() }),
  pong: z.object({ ...timeCheck, cloned: z.boolean() }),
  /** Asks for a new hello: the cloud lacks something the gateway takes for granted, or its database is back. */
  greet: z.object({}),
  /** To a gateway without the capability `sections`, and from a 0.1.0 cloud. */
  settings: z.object({ settings: flatSettingsSchema }),
  /** Only for this `connection`: one that comes late may find a later run, which may have lost its record of it. */
  command: z.object({ request: commandRequestSchema, connection: count.optional() }),
  sections: sectionsMessageSchema,
  call: callSchema,
  reply: replySchema,
  nudge: nudgeSchema,
  /** A sign of life with no batch to carry it. Its answer is an ack. */
  alive: z.object({}),
};

export type MessageType = keyof typeof BODY_SCHEMAS;
export type EpochFacts = z.infer<typeof epochFactsSchema>;
export type Card = z.infer<typeof cardSchema>;
export type Ledger = z.infer<typeof ledgerSchema>;

interface FrameFields {
  epoch: string;
  /** Pairs a request with its answer. */
  id: number;
}

/** Only for a cloud with the capability `quiet`. */
export interface QuietFields {
  /** The cloud answers only if it has something to add. A later ack covers this frame too. */
  isOneWay?: boolean;
  life?: SignOfLife;
}

interface BinaryFields {
  batch: { blocks: Buffer[] } & QuietFields;
  alive: QuietFields;
  ack: { through: number };
  call: { blocks: Buffer[] };
  reply: { blocks: Buffer[] };
}

export type MessageOf<Type extends MessageType> = { type: Type } & FrameFields &
  (Type extends 'greet' | 'alive' ? unknown : z.infer<(typeof BODY_SCHEMAS)[Type]>) &
  (Type extends keyof BinaryFields ? BinaryFields[Type] : unknown);

export type Message = { [Type in MessageType]: MessageOf<Type> }[MessageType];

/** The frame fields of a message that answers nothing and concerns no one epoch. */
export const UNADDRESSED: FrameFields = { epoch: '0000000000000000', id: 0 };
