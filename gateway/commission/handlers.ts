import type { SiteConfig } from '../../shared/site/site.ts';
import { monotonicMs } from '../clock/monotonic.ts';
import type { ControlHandlers } from '../platform/control-socket.ts';
import { noteOneOffWork } from '../platform/memory.ts';
import type { Site } from '../poll/site.ts';
import type { CommissionContext } from './bus-access.ts';

/** The technician's requests. Their code is loaded when one is first made, so a daemon does not carry it. */
export function siteHandlers(site: Site, config: () => SiteConfig, ratiosOf: CommissionContext['ratiosOf']): ControlHandlers {
  const context = (params: unknown, call: CommissionContext['call']): CommissionContext => ({
    site: call.share?.(site) ?? site,
    config: config(),
    ratiosOf,
    call,
    quirks: (params as { quirks?: unknown } | undefined)?.quirks,
    nowMs: monotonicMs,
    giveWay: () => new Promise<void>((resolve) => setImmediate(resolve)).then(noteOneOffWork),
  });
  return {
    read: async (params, call) => (await import('./read.ts')).readDevice(context(params, call), params),
    scan: async (params, call) => (await import('./scan.ts')).scanBus(context(params, call), params),
    probe: async (params, call) => (await import('./probe.ts')).probeRegisters(context(params, call), params),
    trace: async (params, call) => (await import('./bus-access.ts')).traceBus(context(params, call), params),
  };
}
