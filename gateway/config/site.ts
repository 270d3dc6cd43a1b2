import type { Layout, ValueType } from '../../shared/records/layout.ts';

export interface WriteCommand {
  table: 'holding' | 'coil';
  address: number;
  type: ValueType;
  value: number | boolean;
  /** True when it sets a state, so writing it twice does no harm. False for a pulse. */
  idempotent: boolean;
}

export interface Bus {
  name: string;
}

export interface Device {
  name: string;
  id: string;
  bus: string;
  unit: number;
  everyMs: number;
  layout: Layout;
  commands: Map<string, WriteCommand>;
}

export interface SiteConfig {
  buses: Bus[];
  devices: Device[];
}
