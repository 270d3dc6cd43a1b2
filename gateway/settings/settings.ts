import type { Ratios } from '../../shared/records/values.ts';
import { type DeviceSettings, NO_SETTINGS, type Settings } from '../../shared/wire/settings.ts';
import type { Device } from '../config/site.ts';

export const SETTINGS_KEY = 'settings';

/** Whom settings came for. The installation is null until a cloud has named itself. */
export interface Identity {
  gateway: string;
  installation: string | null;
}

/** 0.1.0 saved no identity. */
export type SavedSettings = Settings & { cameFor?: Identity };

/** What stays in force for `identity`: the very same object, these settings bound to it, or none. */
export function settingsFor(
  saved: SavedSettings | undefined,
  identity: Identity,
  previousGateway: string | null,
): SavedSettings | undefined {
  if (!saved) return undefined;
  const { gateway, installation } = saved.cameFor ?? { gateway: previousGateway ?? identity.gateway, installation: null };
  if (gateway !== identity.gateway || (installation && identity.installation && installation !== identity.installation))
    return undefined;
  return saved.cameFor && (installation || !identity.installation) ? saved : { ...saved, cameFor: identity };
}

/** What the cloud has decided for this gateway. It is saved in the outbox, so it holds with no uplink. */
export class CloudSettings {
  readonly saved: SavedSettings | undefined;
  readonly value: Settings;
  readonly #devices: Map<string, DeviceSettings>;

  constructor(saved: unknown) {
    this.saved = saved as SavedSettings | undefined;
    this.value = this.saved ?? NO_SETTINGS;
    this.#devices = new Map(this.value.devices.map((device) => [device.id, device]));
  }

  /** Only the ratios that the cloud has set for this moment. */
  cloudRatios({ id }: Pick<Device, 'id'>, nowMs: number): Partial<Ratios> {
    const inForce = (kind: 'ct' | 'vt'): number | undefined =>
      this.#devices.get(id)?.[kind].findLast(({ fromMs }) => fromMs <= nowMs)?.ratio;
    return { ct: inForce('ct'), vt: inForce('vt') };
  }

  ratiosOf(device: Pick<Device, 'id' | 'layout'>, nowMs: number): Ratios {
    const { ct, vt } = this.cloudRatios(device, nowMs);
    return { ct: ct ?? device.layout.ctRatio, vt: vt ?? device.layout.vtRatio };
  }
}
