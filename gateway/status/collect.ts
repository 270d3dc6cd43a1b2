import { eventMsOf } from '../../shared/clock/timeline.ts';
import { VERSION } from '../../shared/package.ts';
import type { Stamp } from '../../shared/records/record.ts';
import { recordingOf } from '../../shared/site/recording.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Clock } from '../clock/clock.ts';
import type { Config } from '../config/load.ts';
import { originStatus, originWarnings } from '../config/origin.ts';
import type { History } from '../outbox/history.ts';
import type { Recorder } from '../outbox/recorder.ts';
import type { Pipeline } from '../pipeline/pipeline.ts';
import type { CloudSettings } from '../settings/settings.ts';
import type { LinkStatus } from '../uplink/uplink.ts';
import type { Calibration, OutboxStatus, Status } from './status.ts';
import { warningsOf } from './warnings.ts';

export interface StatusSources {
  config: Config;
  recorder: Recorder;
  clock: Clock;
  pipeline: Pipeline;
  settings: CloudSettings;
  link: LinkStatus;
  configError: string | null;
}

const MAX_HOLES_SKIPPED = 8;

/** Within one boot by the monotonic clock; across boots, by the best time known. */
export function oldestPendingAgeMs(history: History, now: Stamp, bootId: string): number | null {
  let holes = 0;
  for (const epoch of history.catalogue.epochs) {
    for (let seq = epoch.acked + 1; seq <= epoch.lastSeq && holes < MAX_HOLES_SKIPPED; holes++) {
      const fetched = history.fetch(epoch, [seq, epoch.lastSeq], 1);
      if ('lost' in fetched) {
        seq = fetched.lost[1] + 1;
        continue;
      }
      const oldest = fetched.records[0] as Stamp;
      const thenMs = eventMsOf(oldest, history.catalogue.confirmationsOf(epoch));
      return Math.max(0, epoch.bootId === bootId ? now.monoMs - oldest.monoMs : now.wallMs - thenMs);
    }
  }
  return null;
}

export function outboxStatus({ outbox, fill, noRoom, failure, damage, refusedPolls }: Recorder, clock: Clock): OutboxStatus {
  let ageMs: number | null = null;
  try {
    const now = clock.trueNow();
    ageMs = outbox?.use(() => oldestPendingAgeMs(outbox.history, now, outbox.current.bootId)) ?? null;
  } catch {
    // Status is wanted most when the disk is failing, and `problem` says that it is.
  }
  return {
    accepted_seq: outbox?.current.lastSeq ?? 0,
    pending: outbox?.catalogue.pending() ?? 0,
    oldest_pending_age_ms: ageMs,
    ...fill,
    ...(noRoom && { hours_left: 0 }),
    full: noRoom !== null,
    refused_polls: refusedPolls,
    problem: noRoom && failure ? `${noRoom.message}. Alarms and other events wait in memory` : (noRoom?.message ?? failure),
    damage: damage?.problem ?? null,
  };
}

function calibrationOf(device: Device | undefined, settings: CloudSettings, nowMs: number): Calibration {
  const needs = (kind: 'ct' | 'vt'): boolean => device?.points.some((point) => point[kind]) ?? false;
  if (!device || !(needs('ct') || needs('vt'))) return { ct_ratio: null, vt_ratio: null, ratio_source: null };
  const { ct, vt } = settings.ratiosOf(device, nowMs);
  const isFromCloud = Object.values(settings.cloudRatios(device, nowMs)).some((ratio) => ratio !== undefined);
  return {
    ct_ratio: needs('ct') ? ct : null,
    vt_ratio: needs('vt') ? vt : null,
    ratio_source: needs('ct') && ct === null ? 'missing' : isFromCloud ? 'cloud' : 'file',
  };
}

export function collectStatus({ config, recorder, clock, pipeline, settings, link, configError }: StatusSources): Status {
  const { id, devices } = config;
  const polling = pipeline.site.status();
  const byName = new Map(devices.map((device) => [device.name, device]));
  const nowMs = clock.trueNowMs();
  const recording = recordingOf(devices, (device) => settings.ratiosOf(device, nowMs));
  const status = {
    id,
    version: VERSION,
    running: true,
    epoch: recorder.outbox?.current.id ?? null,
    link,
    outbox: outboxStatus(recorder, clock),
    clock: clock.status(),
    active_alarms: pipeline.alarms.activeCount(),
    buses: polling.buses,
    devices: polling.devices.map((polled) => {
      const device = byName.get(polled.name);
      const texts = device?.slow.some(({ layout }) => !layout) ? { texts: pipeline.texts.of(device) } : null;
      return { ...polled, ...calibrationOf(device, settings, nowMs), ...texts };
    }),
    configuration: originStatus(config.origin),
    ...(recording.length > 0 && { recording }),
    config_error: configError,
    refused_settings: settings.refused(),
  };
  return { ...status, warnings: [...warningsOf(status), ...originWarnings(config.origin)] };
}
