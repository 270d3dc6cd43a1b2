// Wires the cloud together, and owns the order in which its parts start and stop.

import type { AddressInfo } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import Fastify, { type FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Log } from '../shared/log.ts';
import { encodeFrame } from '../shared/wire/frame.ts';
import { callerOf } from './access/api-tokens.ts';
import { type Authenticate, watchTokens } from './access/gateway-tokens.ts';
import { startAccess } from './access/start.ts';
import { requireProofs } from './access/token-proofs.ts';
import { alarmWriter } from './alarms/messages.ts';
import { startAlarms } from './alarms/start.ts';
import { startCache } from './cache/start.ts';
import { startClock } from './clock/start.ts';
import { startCommands } from './commands/start.ts';
import { DEFAULT_HISTORICAL_AFTER_MS, type MailServer } from './config.ts';
import { startConsole } from './console/start.ts';
import { startHistory } from './history/start.ts';
import { requireWritable } from './history/store/writable.ts';
import { eventHooks } from './hooks.ts';
import { ingestMetrics } from './ingest/metrics.ts';
import { IngestQueue } from './ingest/queue.ts';
import { Quota } from './ingest/quota.ts';
import { startNotify } from './notify/start.ts';
import { type ClockSources, CloudClock } from './platform/clock/clock.ts';
import type { Database } from './platform/db/database.ts';
import type { CloudContext, GatewayLink } from './platform/feature.ts';
import type { IngestHooks } from './platform/hooks.ts';
import { API_PREFIX, setUpApi } from './platform/http/api.ts';
import { serveHealth } from './platform/http/health.ts';
import { type EmbeddedBroker, startEmbeddedBroker } from './platform/mqtt/embedded.ts';
import { type ExternalBroker, joinExternalBroker, type SharedTransport, shareGroupOf } from './platform/mqtt/external.ts';
import type { TlsIdentity, Transport } from './platform/mqtt/transport.ts';
import { connectRedis } from './platform/redis.ts';
import { followAuthority, type OwnCa } from './platform/tls/follow.ts';
import { type Schedule, Workers } from './platform/workers/workers.ts';
import { startRegistry } from './registry/start.ts';
import { startRemote } from './remote/start.ts';
import { startReports } from './reports/start.ts';
import { startRules } from './rules/start.ts';
import { startSettings } from './settings/start.ts';

export interface CloudOptions {
  /** Both are migrated. They may be the same, as they are with PGlite. */
  ingestDb: Database;
  db: Database;
  redisUrl?: string;
  log: Log;
  host: string;
  mqttPort: number;
  httpPort: number;
  tls?: TlsIdentity | null;
  /** When `tls` comes from the cloud's own CA, which may be replaced while it runs. */
  ownCa?: OwnCa;
  /** A proxy in front of HTTP does its TLS. */
  behindProxy?: boolean;
  /** Takes records from this broker, and listens on no MQTT port. */
  broker?: ExternalBroker;
  quotaValuesPerSecond?: number;
  driftCheckEveryMs?: number;
  historicalAfterMs?: number;
  mail?: MailServer | null;
  /** The simulation gives the cloud its clocks, its workers' timers and its link to the gateways. */
  clocks?: ClockSources;
  schedule?: Schedule;
  /** With `broker` it stands for that broker, and is given no `authenticate`. */
  transport?(onFrame: (gateway: string, payload: Buffer) => void, authenticate?: Authenticate): Transport;
  /** Runs once the MQTT port is known, and before HTTP answers. */
  beforeReady?(mqttPort: number): Promise<void>;
  /** Adds routes of the caller's own, outside the API. */
  extendHttp?(http: FastifyInstance): void;
}

export interface Cloud {
  /** Zero behind an existing broker. */
  mqttPort: number;
  httpPort: number;
  /** Finishes what is in flight. The databases stay open. */
  stop(): Promise<void>;
}

export const DEFAULT_QUOTA_VALUES_PER_SECOND = 10_000_000;
const MAX_BODY_BYTES = 4 * 2 ** 20;

/** Returns the hooks by which they take part in ingest. */
function startFeatures(context: CloudContext, options: CloudOptions): IngestHooks[] {
  const { historicalAfterMs = DEFAULT_HISTORICAL_AFTER_MS, mail = null } = options;
  const storing = eventHooks(historicalAfterMs);
  startAccess(context);
  startClock(context);
  const history = startHistory(context);
  const settings = startSettings(context);
  const cache = startCache(context, options.driftCheckEveryMs);
  const registry = startRegistry(context, cache, storing);
  startNotify(context, alarmWriter(context.db, historicalAfterMs), mail);
  startAlarms(context, storing);
  const commands = startCommands(context);
  const rules = startRules(context);
  const remote = startRemote(context);
  startReports(context);
  startConsole(context);
  return [...storing, history, settings, cache, registry, commands, rules, remote];
}

export async function startCloud(options: CloudOptions): Promise<Cloud> {
  const { ingestDb, db, log, host, tls = null, broker, behindProxy = false } = options;
  const clock = await CloudClock.read(db, log, options.clocks);
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });
  const counters = ingestMetrics(metrics);
  const workers = new Workers({ db, log, metrics, schedule: options.schedule });
  const redis = options.redisUrl ? connectRedis(options.redisUrl, log) : null;
  const quota = new Quota(options.quotaValuesPerSecond ?? DEFAULT_QUOTA_VALUES_PER_SECOND);

  let queue: IngestQueue | undefined;
  let transport: (Transport & Partial<SharedTransport> & Partial<EmbeddedBroker>) | undefined;
  const gateways: GatewayLink = {
    send: (gateway, message) => transport?.send(gateway, encodeFrame(message)),
    reaches: (gateway) => transport?.reaches(gateway) ?? false,
    disconnect: (gateway) => transport?.disconnect(gateway),
    isShared: broker !== undefined,
  };

  const http = Fastify({
    https: behindProxy ? null : tls,
    trustProxy: behindProxy && ((_, hop) => hop === 0),
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: 30_000,
  }) as unknown as FastifyInstance;
  const isReady = serveHealth(http, {
    requireWritable: () => requireWritable(ingestDb),
    metrics,
    log,
    isBrokerReady: () => transport?.isReady() ?? false,
    isOutOfSpace: () => queue?.isOutOfSpace ?? false,
  });
  options.extendHttp?.(http);

  async function stop(): Promise<void> {
    await transport?.leaveGroup?.();
    await queue?.close();
    await transport?.close();
    await http.close();
    await workers.stop();
    redis?.close();
  }

  try {
    await http.register(
      async (scope) => {
        const api = await setUpApi(scope, log, (token) => callerOf(db, token));
        const hooks = startFeatures({ db, redis, log, metrics, api, http, gateways, clock, workers, isReady }, options);
        queue = new IngestQueue({ db: ingestDb, log, metrics: counters, hooks, quota, clock }, gateways.send);
      },
      { prefix: API_PREFIX },
    );
    const receiver = {
      onFrame: (gateway: string, payload: Buffer): void => queue?.receive(gateway, payload),
      onRefused: (reason: string): void => counters.refused.inc({ reason }),
    };
    if (broker) {
      const joining = { ...broker, ...receiver, shareGroup: await shareGroupOf(db), log };
      const join = options.transport ?? ((onFrame): Transport => joinExternalBroker({ ...joining, onFrame }));
      transport = requireProofs({ db: ingestDb, clock, workers, ...receiver }, join);
    } else {
      const authenticate = watchTokens(ingestDb, gateways, workers);
      transport =
        options.transport?.(receiver.onFrame, authenticate) ??
        (await startEmbeddedBroker({ ...receiver, host, port: options.mqttPort, tls, authenticate }));
    }
    if (options.ownCa)
      followAuthority(db, workers, options.ownCa, (identity) => {
        transport?.setIdentity?.(identity);
        if (http.server instanceof TlsServer) http.server.setSecureContext(identity);
      });
    await options.beforeReady?.(transport.port ?? 0);
    await http.listen({ host, port: options.httpPort });
  } catch (error) {
    await stop();
    throw error;
  }
  return { mqttPort: transport.port ?? 0, httpPort: (http.server.address() as AddressInfo).port, stop };
}
