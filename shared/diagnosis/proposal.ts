// What a scan proposes to add to a site's configuration, and how it goes into the text.
import * as z from 'zod';
import { deviceIdSchema } from '../ids.ts';
import { plainText } from '../records/layout.ts';
import { addToSection, keyEntry, setKey } from './yaml-insert.ts';

/** `block` and `flow` are its entry, in both of YAML's styles. */
const deviceSchema = z.object({
  name: deviceIdSchema,
  unit: z.int(),
  profile: plainText(128),
  block: z.array(plainText(500)).max(32),
  flow: plainText(1000),
});

export const additionsSchema = z.object({
  bus: deviceIdSchema,
  /** Its port, or its host and port. */
  address: plainText(300),
  isNewBus: z.boolean(),
  /** All of a new bus's keys, or those that change. */
  busKeys: z.record(plainText(32), z.union([plainText(256), z.number()])),
  devices: z.array(deviceSchema).max(256),
});
export type Additions = z.infer<typeof additionsSchema>;

export function isEmpty({ busKeys, devices }: Additions): boolean {
  return Object.keys(busKeys).length + devices.length === 0;
}

export function withProposal(text: string, { bus, isNewBus, busKeys, devices }: Additions): string {
  const keys = Object.entries(busKeys);
  const withBus =
    isNewBus && keys.length > 0
      ? addToSection(text, 'buses', keyEntry(bus, busKeys))
      : keys.reduce((edited, [key, value]) => setKey(edited, ['buses', bus], key, value), text);
  return devices.reduce((edited, device) => addToSection(edited, 'devices', device), withBus);
}
