import { readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import * as z from 'zod';
import { UsageError } from '../../shared/errors.ts';
import { standardErrorLog } from '../../shared/log.ts';
import { isLoopback } from '../../shared/loopback.ts';
import { examples, parsedBy } from '../../shared/text/command-line.ts';
import { stopRequested } from '../../shared/text/signals.ts';
import type { TlsIdentity } from '../mqtt/transport.ts';
import { cloudCommand, type DatabaseOptions, databaseUrlOf, withDatabase } from './options.ts';

interface ServeOptions extends DatabaseOptions {
  host: string;
  mqttPort?: number;
  httpPort: number;
  tlsCert?: string;
  tlsKey?: string;
  quota?: number;
}

const STATEMENT_TIMEOUT_MS = 30_000;
const port = parsedBy(z.coerce.number().int().min(0).max(65_535));

function tlsOf({ host, tlsCert, tlsKey }: ServeOptions): TlsIdentity | null {
  if (tlsCert && tlsKey) return { cert: readFileSync(tlsCert, 'utf8'), key: readFileSync(tlsKey, 'utf8') };
  if (tlsCert || tlsKey || !isLoopback(host)) throw new UsageError('TLS needs both --tls-cert and --tls-key.');
  return null;
}

async function serve(options: ServeOptions): Promise<void> {
  const tls = tlsOf(options);
  const log = standardErrorLog();
  const [{ startCloud }, { connectPostgres }, { INGEST_WORKERS }] = await Promise.all([
    import('../serve.ts'),
    import('../db/postgres.ts'),
    import('../ingest/queue.ts'),
  ]);
  await withDatabase(options, async () => {});
  const url = databaseUrlOf(options);
  const ingestDb = connectPostgres(url, { connections: INGEST_WORKERS + 2, statementTimeoutMs: STATEMENT_TIMEOUT_MS });
  const db = connectPostgres(url, { connections: 8, statementTimeoutMs: STATEMENT_TIMEOUT_MS });
  try {
    const { host, httpPort, mqttPort = tls ? 8883 : 1883, quota } = options;
    const cloud = await startCloud({ ingestDb, db, log, host, mqttPort, httpPort, tls, quotaValuesPerSecond: quota });
    log.info(
      `Serving ${tls ? 'mqtts' : 'mqtt'}://${host}:${cloud.mqttPort} and ${tls ? 'https' : 'http'}://${host}:${cloud.httpPort}`,
    );
    await stopRequested();
    await cloud.stop();
  } finally {
    await Promise.all([ingestDb.close(), db.close()]);
  }
}

export function addServeCommand(program: Command): void {
  cloudCommand(program, 'serve', 'run ingest, the API and the console')
    .addOption(new Option('--host <address>', 'address to bind').env('HOLDFAST_HOST').default('127.0.0.1'))
    .addOption(new Option('--mqtt-port <port>', 'default: 1883, or 8883 with TLS').env('HOLDFAST_MQTT_PORT').argParser(port))
    .addOption(new Option('--http-port <port>', 'API and console').env('HOLDFAST_HTTP_PORT').argParser(port).default(8080))
    .addOption(new Option('--tls-cert <file>', 'certificate chain, in PEM').env('HOLDFAST_TLS_CERT'))
    .addOption(new Option('--tls-key <file>', 'its private key').env('HOLDFAST_TLS_KEY'))
    .addOption(
      new Option('--quota <values>', 'values a second that each gateway may send (default: 10 million)')
        .env('HOLDFAST_QUOTA')
        .argParser(parsedBy(z.coerce.number().min(100))),
    )
    .addHelpText('after', examples('DATABASE_URL=postgres://holdfast@localhost/holdfast holdfast-cloud serve'))
    .action(serve);
}
