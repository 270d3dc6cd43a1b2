import type { Ratios } from '../shared/records/values.ts';
import { type DeviceSettings, NO_SETTINGS, type Settings } from '../shared/wire/settings.ts';
import type { Device } from './config/site.ts';

export const SETTINGS_KEY = 'settings';

/** What the cloud has decided for this gateway. It is saved in the outbox, so it holds with no uplink. */
export class CloudSettings {
  readonly value: Settings;
  readonly #devices: Map<string, DeviceSettings>;

  constructor(saved: unknown) {
    this.value = (saved as Settings | undefined) ?? NO_SETTINGS;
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
