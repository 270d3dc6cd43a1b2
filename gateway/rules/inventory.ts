// Tells the cloud what this gateway runs: the rules in its file, what became of the cloud's, and its commands.
import { sentSyntax } from '../../shared/rules/defaults.ts';
import type { InventoryBody, InventoryItems } from '../../shared/rules/events.ts';
import { shortHash } from '../../shared/rules/hash.ts';
import { outputOf } from '../../shared/site/lookup.ts';
import type { Journal } from '../outbox/journal.ts';
import type { RuleConfig } from './assigned.ts';

const RECORDED_PREFIX = 'rules/recorded/';
// One group at its limits is smaller than this, and it leaves room for the rest of a 48 kB body.
const MAX_PART_BYTES = 45_000;

function split(items: object[]): object[][] {
  const parts: object[][] = [[]];
  let bytes = 0;
  for (const item of items) {
    const itemBytes = Buffer.byteLength(JSON.stringify(item)) + 1;
    if (bytes > 0 && bytes + itemBytes > MAX_PART_BYTES) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1)?.push(item);
    bytes += itemBytes;
  }
  return parts;
}

export interface Inventory {
  /** Records each list that differs from the one last recorded, and says whether there was any. */
  record(config: RuleConfig, assignments: InventoryItems<'assignments'>): boolean;
  recordAgain(): void;
}

export function createInventory(journal: Journal): Inventory {
  const recorded = journal.loadState(RECORDED_PREFIX);
  let lists: { [What in InventoryBody['what']]?: InventoryItems<What> } = {};

  function recordList([what, items]: [string, object[]]): boolean {
    const set = shortHash(JSON.stringify(items));
    if (recorded.get(RECORDED_PREFIX + what) === set) return false;
    const parts = split(items);
    for (const [part, items] of parts.entries()) journal.record('config', { what, set, part, parts: parts.length, items });
    recorded.set(RECORDED_PREFIX + what, set);
    journal.saveState(RECORDED_PREFIX + what, set);
    return true;
  }

  return {
    record({ devices, rules }, assignments): boolean {
      const groups = rules.map(({ deviceId, hash, group }) => ({
        device: deviceId,
        name: group.name,
        hash,
        definition: sentSyntax(group),
      }));
      const commands = devices.flatMap((device) =>
        [...device.commands].map(([name, command]) => {
          const { idempotent, setpoint } = command;
          const bounds = setpoint && { min: setpoint.min, max: setpoint.max, unit: setpoint.unit };
          return { device: device.id, name, idempotent, bounds, output: outputOf(device, command) };
        }),
      );
      lists = { rules: groups, assignments, commands };
      return Object.entries(lists).map(recordList).includes(true);
    },
    recordAgain(): void {
      recorded.clear();
      Object.entries(lists).forEach(recordList);
    },
  };
}
