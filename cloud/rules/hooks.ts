// What rules and commands do inside ingest's transaction: a few quick statements, and no network.
import * as z from 'zod';
import { alarmBodySchema, commandBodySchema, inventoryBodySchema } from '../../shared/rules/events.ts';
import { storeAlarm } from '../alarms/store-alarm.ts';
import { storeCommandResult } from '../commands/store-result.ts';
import { type IngestHooks, Unstorable } from '../platform/hooks.ts';
import { storeInventory } from './store-inventory.ts';

const isInventorySchema = z.object({ what: z.enum(inventoryBodySchema.options.map(({ shape }) => shape.what.value)) });

function parsed<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (!result.success) throw new Unstorable('invalid_event');
  return result.data;
}

/** Needs no running server: whichever replicas run learn of the commit by NOTIFY. */
export const ruleIngestHooks: IngestHooks = {
  async storeEvent(tx, event): Promise<void> {
    const { kind, body, deviceKey } = event;
    if (kind === 'alarm' && deviceKey !== null) await storeAlarm(tx, event, deviceKey, parsed(alarmBodySchema, body));
    if (kind === 'command' && deviceKey !== null) await storeCommandResult(tx, event, deviceKey, parsed(commandBodySchema, body));
    if (kind === 'config' && isInventorySchema.safeParse(body).success)
      await storeInventory(tx, event, parsed(inventoryBodySchema, body));
  },
};
