import { type Command, Option } from 'commander';
import * as z from 'zod';
import { isLoopback } from '../../shared/loopback.ts';
import { examples, parsedBy } from '../../shared/process/command-line.ts';
import { durationBetween } from '../../shared/text/units.ts';
import { cloudCommand, type DatabaseOptions, publicUrlOption, type RedisOptions, redisOption } from './options.ts';

export interface ServeOptions extends DatabaseOptions, RedisOptions {
  host: string;
  mqttPort?: number;
  httpPort: number;
  publicUrl?: string;
  tls: 'auto' | 'always' | 'mqtt-only';
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  brokerUrl?: string;
  brokerCa?: string;
  quota?: number;
  driftCheckEvery?: number;
}

const port = parsedBy(z.coerce.number().int().min(0).max(65_535));
const brokerUrlSchema = z
  .string()
  .refine(
    (text) => text === '' || isBrokerUrl(text),
    'must look like mqtts://USER:PASSWORD@HOST:8883. Plain mqtt:// is for loopback only.',
  )
  .refine((text) => !/%(?![0-9a-f]{2})/i.test(text), 'has a % that must be written as %25.');

function isBrokerUrl(text: string): boolean {
  const { protocol, hostname = '' } = URL.parse(text) ?? {};
  return hostname !== '' && (protocol === 'mqtts:' || (protocol === 'mqtt:' && isLoopback(hostname)));
}

export function addServeCommand(program: Command): void {
  const options = [
    new Option('--host <address>', 'address to bind').env('HOLDFAST_HOST').default('127.0.0.1'),
    new Option('--mqtt-port <port>', 'default: 1883, or 8883 with TLS').env('HOLDFAST_MQTT_PORT').argParser(port),
    new Option('--http-port <port>', 'API and console').env('HOLDFAST_HTTP_PORT').argParser(port).default(8080),
    publicUrlOption(),
    redisOption(),
    new Option('--tls <when>', 'auto: beyond loopback; always: on loopback too; mqtt-only: a TLS proxy is in front of HTTP')
      .env('HOLDFAST_TLS')
      .argParser(parsedBy(z.enum(['auto', 'always', 'mqtt-only'])))
      .default('auto'),
    new Option('--tls-cert <file>', "certificate chain, in PEM (default: one from the cloud's own CA)").env('HOLDFAST_TLS_CERT'),
    new Option('--tls-key <file>', 'its private key').env('HOLDFAST_TLS_KEY'),
    new Option('--tls-ca <file>', 'the private CA that signed it, for gateways to trust').env('HOLDFAST_TLS_CA'),
    new Option('--broker-url <url>', 'use an existing MQTT broker: mqtts://USER:PASSWORD@HOST:8883')
      .env('HOLDFAST_BROKER_URL')
      .argParser(parsedBy(brokerUrlSchema, 'The broker URL')),
    new Option('--broker-ca <file>', "the private CA that signed that broker's certificate").env('HOLDFAST_BROKER_CA'),
    new Option('--quota <values>', 'values a second that each gateway may send (default: 10 million)')
      .env('HOLDFAST_QUOTA')
      .argParser(parsedBy(z.coerce.number().min(100))),
    new Option('--drift-check-every <duration>', 'how often Redis is compared with the database (default: 5m)')
      .env('HOLDFAST_DRIFT_CHECK_EVERY')
      .argParser(parsedBy(durationBetween(100, 86_400_000))),
  ];
  const command = cloudCommand(program, 'serve', 'run ingest, the API and the console');
  for (const option of options) command.addOption(option);
  command
    .addHelpText(
      'after',
      examples(
        'DATABASE_URL=postgres://holdfast@localhost/holdfast holdfast-cloud serve',
        'holdfast-cloud serve --host 0.0.0.0 --public-url mqtts://ingest.example.com:8883',
        'HOLDFAST_BROKER_URL_FILE=/run/secrets/broker holdfast-cloud serve',
      ),
    )
    .action(async (given: ServeOptions) => (await import('./serve-process.ts')).serve(given));
}
