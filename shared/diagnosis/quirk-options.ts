// The settings for devices that bend the protocol, as options: each is named after its key, and holds for one command.
import type { Command } from 'commander';
import * as z from 'zod';
import { type GivenQuirks, quirkKeys } from '../modbus/quirks.ts';
import { numeric, option } from '../process/checked-option.ts';

export interface QuirkOptions {
  connectDelay?: string;
  transactionId?: 'check' | 'ignore';
  replyUnit?: number;
  padding?: number;
  wideRegisters?: string;
}

/** Checked here, and passed on as it was written. */
function asWritten(schema: z.ZodType): z.ZodType<string> {
  return z.string().superRefine((text, context) => {
    for (const { message } of schema.safeParse(text).error?.issues ?? []) context.addIssue(message);
  });
}

export function withQuirkOptions(command: Command): Command {
  return command
    .addOption(
      option('--connect-delay <duration>', 'keep silent for this long after connecting', asWritten(quirkKeys.connect_delay)),
    )
    .addOption(
      option('--transaction-id <mode>', 'ignore, for a device that does not return it', quirkKeys.transaction_id.unwrap()),
    )
    .addOption(option('--reply-unit <id>', 'the unit id that its replies carry, if another', numeric(quirkKeys.reply_unit)))
    .addOption(option('--padding <bytes>', 'how many bytes of padding follow the data of each reply', numeric(quirkKeys.padding)))
    .addOption(
      option('--wide-registers <addresses>', 'those of four bytes: enron, all or a list', asWritten(quirkKeys.wide_registers)),
    );
}

/** As keys of the configuration. */
export function quirksOf({ connectDelay, transactionId, replyUnit, padding, wideRegisters }: QuirkOptions): GivenQuirks {
  const keys = {
    connect_delay: connectDelay,
    transaction_id: transactionId,
    reply_unit: replyUnit,
    padding,
    wide_registers: wideRegisters,
  };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));
}
