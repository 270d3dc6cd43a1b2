// Settings as 0.1.0 sends, takes and saves them: one list of devices, with no sections. This form never gains a key.
import * as z from 'zod';
import { deviceIdSchema } from '../ids.ts';
import { canonicalJson } from '../rules/hash.ts';
import { assignedGroupsSchema, DEFAULT_COMMAND_POLICY, DEFAULT_SETTINGS, ratioHistorySchema, type Settings } from './settings.ts';

const flatDeviceSchema = z.object({
  id: deviceIdSchema,
  ct: ratioHistorySchema,
  vt: ratioHistorySchema,
  commandTimeoutMs: z.int().positive(),
  commandMaxRetry: z.int().nonnegative(),
  groups: assignedGroupsSchema,
});

export const flatSettingsSchema = z.object({
  version: z.int().nonnegative(),
  maxPayloadBytes: z.int().positive(),
  devices: z.array(flatDeviceSchema),
});

export type FlatSettings = z.infer<typeof flatSettingsSchema>;
export type FlatDevice = z.infer<typeof flatDeviceSchema>;

const DEFAULT_FLAT_POLICY = {
  commandTimeoutMs: DEFAULT_COMMAND_POLICY.timeoutMs,
  commandMaxRetry: DEFAULT_COMMAND_POLICY.maxRetry,
};

export function fromFlat({ maxPayloadBytes, devices }: Omit<FlatSettings, 'version'>): Settings {
  return {
    ...DEFAULT_SETTINGS,
    ratios: devices.filter(({ ct, vt }) => ct.length + vt.length > 0).map(({ id, ct, vt }) => ({ device: id, ct, vt })),
    rules: devices.filter(({ groups }) => groups.length > 0).map(({ id, groups }) => ({ device: id, groups })),
    command_policy: devices
      .map(({ id, commandTimeoutMs, commandMaxRetry }) => ({
        device: id,
        timeoutMs: commandTimeoutMs,
        maxRetry: commandMaxRetry,
      }))
      .filter(
        ({ timeoutMs, maxRetry }) =>
          timeoutMs !== DEFAULT_COMMAND_POLICY.timeoutMs || maxRetry !== DEFAULT_COMMAND_POLICY.maxRetry,
      ),
    uplink: { maxPayloadBytes },
  };
}

export function toFlat({ ratios, rules, command_policy, uplink }: Settings, version: number): FlatSettings {
  const devices = new Map<string, FlatDevice>();
  const set = (id: string, fields: Partial<FlatDevice>): unknown =>
    devices.set(id, { id, ct: [], vt: [], ...DEFAULT_FLAT_POLICY, groups: [], ...devices.get(id), ...fields });
  // Rules first, since groups of one priority run in the order of their devices.
  for (const { device, groups } of rules)
    set(device, { groups: groups.map(({ name, hash, definition }) => ({ name, hash, definition })) });
  const history = (all: FlatDevice['ct']): FlatDevice['ct'] => all.map(({ fromMs, ratio }) => ({ fromMs, ratio }));
  for (const { device, ct, vt } of ratios) set(device, { ct: history(ct), vt: history(vt) });
  for (const { device, timeoutMs, maxRetry } of command_policy)
    set(device, { commandTimeoutMs: timeoutMs, commandMaxRetry: maxRetry });
  return { version, maxPayloadBytes: uplink.maxPayloadBytes, devices: [...devices.values()] };
}

/** Whether the flat form holds all of a section's content. It does not hold a section or a key that came after 0.1.0. */
export function fitsFlat(name: string, content: unknown): boolean {
  const kept: Record<string, unknown> = fromFlat(toFlat({ ...DEFAULT_SETTINGS, [name]: content }, 0));
  return canonicalJson(kept[name]) === canonicalJson(content);
}
