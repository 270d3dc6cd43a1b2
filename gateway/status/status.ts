// The shape of `holdfast status --json`.
import type { DeviceRecording } from '../../shared/site/recording.ts';
import { HEARTBEAT_EVERY_MS, type Health } from '../../shared/wire/health.ts';
import type { OriginStatus } from '../config/origin.ts';
import type { BusStatus, DeviceStatus } from '../poll/site.ts';
import type { LinkStatus } from '../uplink/uplink.ts';

export type OutboxStatus = Health['outbox'] & {
  /** Why commits are failing or readings are refused. */
  problem: string | null;
  /** What was wrong with a store that this run set aside. */
  damage: string | null;
};

export interface Calibration {
  /** Null when the device has no point that the ratio applies to, or when the ratio is not known. */
  ct_ratio: number | null;
  vt_ratio: number | null;
  ratio_source: 'file' | 'cloud' | 'missing' | null;
}

export interface Warning {
  code: string;
  message: string;
  remedy: string;
}

export interface Status {
  id: string;
  version: string;
  running: boolean;
  /** The running epoch, or the last one. */
  epoch: string | null;
  link: LinkStatus;
  outbox: OutboxStatus;
  clock: Health['clock'];
  /** Absent where there is no cloud, or nothing has been counted. */
  data?: Health['data'];
  active_alarms: number;
  buses: BusStatus[];
  devices: (DeviceStatus & Calibration & { texts?: Record<string, string | null> })[];
  /** Of the devices that have `record_every` or `resolution`, if any do. */
  recording?: DeviceRecording[];
  configuration?: OriginStatus;
  /** Why the last reload was refused. */
  config_error: string | null;
  /** Sections of the cloud's settings that are not in force. */
  refused_settings: { section: string; reason: string }[];
  warnings: Warning[];
}

export function idleLink(state: LinkStatus['state']): LinkStatus {
  const traffic = { last_ack_age_ms: null, resend_ratio: 0, bytes_per_second: null, drain_seconds: null, never_drains: false };
  return { state, problem: null, ...traffic, parked: 0, parked_reason: null, conflicts: 0, cloned: false };
}

export function healthOf({ version, link, outbox, clock, active_alarms, buses, devices, data }: Status): Health {
  const { last_ack_age_ms, resend_ratio, bytes_per_second, drain_seconds, never_drains } = link;
  const { problem: _, damage: __, ...fill } = outbox;
  const overloaded = buses.filter(({ overloaded_age_ms: ageMs }) => ageMs !== null && ageMs < HEARTBEAT_EVERY_MS);
  return {
    version,
    link: { last_ack_age_ms, resend_ratio, bytes_per_second, drain_seconds, never_drains },
    outbox: fill,
    clock,
    data,
    active_alarms,
    troubled_devices: devices
      .filter(({ state }) => state !== 'ok' && state !== 'starting')
      .map(({ id, state }) => ({ id, state })),
    ...(devices.length === 0 && { has_no_devices: true }),
    ...(overloaded.length > 0 && { overloaded_buses: overloaded.map(({ name }) => name) }),
  };
}
