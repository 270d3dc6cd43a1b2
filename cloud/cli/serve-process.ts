// From the options of `serve` to a running cloud, and back to a clean exit.

import { isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, UsageError } from '../../shared/errors.ts';
import type { Log } from '../../shared/log.ts';
import { isLoopback } from '../../shared/loopback.ts';
import { stopRequested } from '../../shared/process/signals.ts';
import { environment, historicalAfterMsOf, mailServerOf } from '../config.ts';
import { INGEST_WORKERS } from '../ingest/queue.ts';
import type { Database, Sql } from '../platform/db/database.ts';
import { connectPostgres } from '../platform/db/postgres.ts';
import { encodingWarning } from '../platform/db/remedies.ts';
import { standardErrorCloudLog } from '../platform/log.ts';
import type { ExternalBroker } from '../platform/mqtt/external.ts';
import { ownIdentity } from '../platform/tls/authority.ts';
import { readIdentity, readTrusted } from '../platform/tls/supplied.ts';
import { rememberEndpoint } from '../registry/enrolment.ts';
import { lockedOutBy } from '../remote/credentials/ca-status.ts';
import { startCloud } from '../serve.ts';
import { databaseUrlOf, upgradeDatabase } from './database.ts';
import type { ServeOptions } from './serve.ts';

const STATEMENT_TIMEOUT_MS = 30_000;
const MAX_LOG_DRAIN_MS = 2000;
const DATABASE_RETRY_MS = 500;
const MAX_DATABASE_WAIT_MS = 600_000;
/** A wrong password, user or database name. Waiting does not fix those. */
const REFUSED_FOR_GOOD = /^(28...|3D000)$/;

function originOf(scheme: string, host: string, port: number): string {
  return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function brokerOf({ brokerUrl, brokerCa }: ServeOptions): (ExternalBroker & { origin: string }) | undefined {
  if (!brokerUrl) return undefined;
  const url = new URL(brokerUrl);
  return { url: brokerUrl, origin: `${url.protocol}//${url.host}`, ca: brokerCa && readTrusted(brokerCa) };
}

function suppliedIdentity({ tlsCert, tlsKey, tlsCa }: ServeOptions): ReturnType<typeof readIdentity> | null {
  if (tlsCert && tlsKey) return { ...readIdentity(tlsCert, tlsKey), ...(tlsCa && { ca: readTrusted(tlsCa) }) };
  if (tlsCert || tlsKey)
    throw new UsageError('Give both --tls-cert and --tls-key, or neither to use a certificate that the cloud makes.');
  return null;
}

/** Starting takes writes, so a standby or a database that is read-only for now is waited for like one that is down. */
async function requireWritable(sql: Sql): Promise<void> {
  if ((await sql.query(`select where current_setting('transaction_read_only') = 'on'`)).length > 0)
    throw new Error('it is read-only');
}

/** Returns false when asked to stop first. */
async function awaitDatabase(db: Database, log: Log, stopping: Promise<void>): Promise<boolean> {
  const stopped = stopping.then(() => false);
  const deadlineMs = performance.now() + MAX_DATABASE_WAIT_MS;
  for (;;) {
    try {
      return await Promise.race([db.transaction(requireWritable).then(() => true), stopped]);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      if (REFUSED_FOR_GOOD.test(codeOf(error)) || performance.now() > deadlineMs) {
        throw new Error(`Cannot use the database: ${messageOf(error)}. Check DATABASE_URL.`);
      }
      log.warn(`Waiting for the database: ${messageOf(error)}`);
      if (!(await Promise.race([sleep(DATABASE_RETRY_MS, true), stopped]))) return false;
    }
  }
}

export async function serve(options: ServeOptions): Promise<void> {
  const { host, httpPort, publicUrl, redisUrl } = options;
  const [url, broker, supplied] = [databaseUrlOf(options), brokerOf(options), suppliedIdentity(options)];
  const env = environment();
  const [mail, historicalAfterMs] = [mailServerOf(env), historicalAfterMsOf(env)];
  const needsTls = supplied !== null || options.tls === 'always' || !isLoopback(host);
  const isEverywhere = host === '0.0.0.0' || host === '::';
  const publicHost = isEverywhere ? hostname() : host;
  const log = standardErrorCloudLog(Boolean(env.JOURNAL_STREAM));
  const stopping = stopRequested();
  const ingestDb = connectPostgres(url, { env, connections: INGEST_WORKERS + 2, statementTimeoutMs: STATEMENT_TIMEOUT_MS });
  const db = connectPostgres(url, { env, connections: 8, statementTimeoutMs: STATEMENT_TIMEOUT_MS });
  try {
    if (!(await awaitDatabase(db, log, stopping))) return;
    // On a connection of its own, since a migration may take longer than a statement is otherwise allowed.
    await upgradeDatabase(options);
    const warning = await encodingWarning(db);
    if (warning) log.warn(warning);
    const issue = (): ReturnType<typeof ownIdentity> => ownIdentity(db, publicUrl ?? originOf('mqtts', publicHost, 8883));
    const own = needsTls && !supplied ? await issue() : null;
    const identity = supplied ?? own;
    const behindProxy = options.tls === 'mqtt-only';
    let forgetEndpoint: (() => Promise<unknown>) | undefined;
    const cloud = await startCloud({
      ...{ ingestDb, db, redisUrl, log, host, httpPort, broker, behindProxy, mail, historicalAfterMs },
      mqttPort: options.mqttPort ?? (identity ? 8883 : 1883),
      tls: identity && { cert: identity.cert, key: identity.key },
      ownCa: own ? { ca: own.ca, issue } : undefined,
      quotaValuesPerSecond: options.quota,
      driftCheckEveryMs: options.driftCheckEvery,
      async beforeReady(mqttPort) {
        const given = publicUrl ?? broker?.origin ?? originOf(identity ? 'mqtts' : 'mqtt', publicHost, mqttPort);
        const ca = broker ? broker.ca : (identity?.ca ?? (options.tlsCa && readTrusted(options.tlsCa)));
        forgetEndpoint = await rememberEndpoint(db, { url: given, ca: ca || null });
        const lockedOut = ca && (await lockedOutBy(db, ca));
        if (lockedOut) log.warn(lockedOut);
        if (isEverywhere && !publicUrl && !broker)
          log.warn(`Gateways will be given ${given}. If they cannot reach that, set --public-url.`);
      },
    }).catch(async (error: unknown) => {
      // New gateways must not be sent to a server that never started.
      await forgetEndpoint?.();
      throw error;
    });
    const mqtt = broker?.origin ?? originOf(identity ? 'mqtts' : 'mqtt', host, cloud.mqttPort);
    log.info(`Serving ${mqtt} and ${originOf(identity && !behindProxy ? 'https' : 'http', host, cloud.httpPort)}`);
    await stopping;
    log.info('Stopping, once what has been received is stored');
    await cloud.stop();
  } catch (error) {
    if (codeOf(error) !== 'EADDRINUSE') throw error;
    throw new Error(`${messageOf(error)}. Stop what uses that port, or choose another with --mqtt-port or --http-port.`);
  } finally {
    await Promise.all([ingestDb.close(), db.close()]);
    log.flush();
    // Lines that nobody reads would keep the process alive.
    if (process.stderr.writableLength > 0) setTimeout(() => process.exit(), MAX_LOG_DRAIN_MS).unref();
  }
}
