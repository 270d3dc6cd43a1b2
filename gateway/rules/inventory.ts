// Tells the cloud what this gateway runs: the rules in its file, what became of the cloud's, and its commands.
import { groupSyntax } from '../../shared/rules/definition.ts';
import type { InventoryBody, InventoryItems } from '../../shared/rules/events.ts';
import { shortHash } from '../../shared/rules/hash.ts';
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

/** The function it returns records each list that differs from the one last recorded, and says whether there was any. */
export function createInventory(journal: Journal): (config: RuleConfig, assignments: InventoryItems<'assignments'>) => boolean {
  const recorded = journal.loadState(RECORDED_PREFIX);

  function record<What extends InventoryBody['what']>(what: What, items: InventoryItems<What>): boolean {
    const set = shortHash(JSON.stringify(items));
    if (recorded.get(RECORDED_PREFIX + what) === set) return false;
    const parts = split(items);
    for (const [part, items] of parts.entries()) journal.record('config', { what, set, part, parts: parts.length, items });
    recorded.set(RECORDED_PREFIX + what, set);
    journal.saveState(RECORDED_PREFIX + what, set);
    return true;
  }

  return ({ devices, rules }, assignments) => {
    const groups = rules.map(({ deviceId, hash, group }) => ({
      device: deviceId,
      name: group.name,
      hash,
      definition: groupSyntax(group),
    }));
    const commands = devices.flatMap(({ id, commands }) =>
      [...commands].map(([name, { idempotent }]) => ({ device: id, name, idempotent })),
    );
    return [record('rules', groups), record('assignments', assignments), record('commands', commands)].includes(true);
  };
}
