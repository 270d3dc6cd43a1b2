// One MQTT connection, and its failures in a technician's words.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIP, type Socket } from 'node:net';
import { type IClientOptions, MqttClient } from 'mqtt';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { clientId, downTopic, upTopic } from '../../shared/wire/topics.ts';
import type { CloudConfig } from '../config/load.ts';
import { connectTcp } from '../platform/connect-tcp.ts';
import { doneWithBuffer } from '../platform/memory.ts';

export interface ConnectOptions extends Pick<IClientOptions, 'clientId' | 'will'> {
  gateway: string;
  cloud: CloudConfig;
  signal: AbortSignal;
}

export interface CloudConnection {
  publish(frame: Buffer): void;
  onFrame(listener: (frame: Buffer) => void): void;
  /** Settles when the connection has ended. */
  closed: Promise<unknown>;
}

/** `will` is the frame that the broker sends for us, however the connection ends. */
export type OpenUplink = (
  options: Pick<ConnectOptions, 'gateway' | 'cloud' | 'signal'> & { epoch: string; will: Buffer },
) => Promise<CloudConnection>;

const CONNECT_TIMEOUT_MS = 20_000;
const KEEPALIVE_SECONDS = 120;

interface Diagnosis {
  /** The step of the way to the cloud that failed. */
  check: string;
  cause: string;
  remedy: string;
}

/** By error code: MQTT's are numbers. */
const DIAGNOSES: [code: RegExp, check: string, cause: string, remedy: string][] = [
  [/^(4|5)$/, 'token', 'the cloud refused the token', 'Run `holdfast-cloud gateway rotate`, and enroll again.'],
  [/^3$/, 'cloud', 'the cloud is up but its database is not', 'Nothing is lost meanwhile. Tell whoever runs the cloud.'],
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'dns', 'DNS cannot find the host', 'Check cloud.url and the network.'],
  [/^ECONNREFUSED$/, 'cloud', 'nothing is listening there', 'Check the port in cloud.url, and that the cloud is running.'],
  [/^CERT_NOT_YET_VALID$/, 'clock', "this gateway's clock is before the certificate's start", 'Set the clock, or turn NTP on.'],
  [
    /^CERT_HAS_EXPIRED$/,
    'tls',
    "the certificate has expired by this gateway's clock",
    'Check the clock, or renew the certificate.',
  ],
  [
    /ALTNAME/,
    'tls',
    'the certificate is for another name',
    'Use that name in cloud.url, or give the cloud a certificate for this one.',
  ],
  [/CERT|SIGNATURE/, 'tls', 'the certificate is not trusted', 'Check cloud.ca_file, or enroll again.'],
  [/^(ENOENT|EACCES)$/, 'token', 'a file cannot be read', 'Check cloud.token_file and cloud.ca_file, or enroll again.'],
];

export function diagnoseFailure(code: string): Diagnosis {
  const unknown = [null, 'cloud', 'no connection', 'Check the network, and any firewall on the way.'] as const;
  const [, check, cause, remedy] = DIAGNOSES.find(([pattern]) => pattern.test(code)) ?? unknown;
  return { check, cause, remedy };
}

export function explainFailure(error: unknown): string {
  const { cause, remedy } = diagnoseFailure(codeOf(error));
  return `${cause} (${messageOf(error)}). ${remedy}`;
}

async function openTcp(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const giveUp = new AbortController();
  const abort = (): void => giveUp.abort(signal.reason);
  const timer = setTimeout(() => giveUp.abort(new Error('no answer in time')), CONNECT_TIMEOUT_MS);
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    return await connectTcp({ host, port, noDelay: true }, giveUp.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

async function openSocket({ url, caFile }: CloudConfig, signal: AbortSignal): Promise<Socket> {
  const { protocol, hostname, port } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  if (protocol === 'mqtt:') return openTcp(host, Number(port || 1883), signal);
  const ca = caFile ? readFileSync(caFile) : undefined;
  const tls = await import('node:tls');
  const secureContext = tls.createSecureContext({ ca });
  const socket = await openTcp(host, Number(port || 8883), signal);
  return tls.connect({ socket, host, servername: isIP(host) ? undefined : host, secureContext, rejectUnauthorized: true });
}

/**
 * Resolves once subscribed. The client is used for this one connection only: mqtt's own reconnecting, queueing and
 * resending each have ways to stall for ever, and the outbox is the only queue there should be.
 * Aborting `signal` ends the connection at any time.
 */
export async function connectToCloud({ gateway, cloud, signal, ...identity }: ConnectOptions): Promise<MqttClient> {
  // Read each time, so a rotated token needs no restart.
  const password = readFileSync(cloud.tokenFile, 'utf8').trim();
  const socket = await openSocket(cloud, signal);
  return new Promise((resolve, reject) => {
    const client = new MqttClient(() => socket, {
      ...identity,
      username: gateway,
      password,
      clean: true,
      keepalive: KEEPALIVE_SECONDS,
      reconnectPeriod: 0,
      queueQoSZero: false,
      resubscribe: false,
      // A table of 65,536 buffers, several megabytes, that only speeds up packet ids.
      writeCache: false,
    });
    const fail = (error: unknown): void => {
      reject(error);
      socket.destroy();
    };
    const timer = setTimeout(() => fail(new Error('no answer in time')), CONNECT_TIMEOUT_MS);
    signal.addEventListener('abort', () => fail(signal.reason));
    if (signal.aborted) fail(signal.reason);
    socket.on('error', fail).on('close', () => {
      clearTimeout(timer);
      reject(new Error('the connection was closed. If that port expects TLS, use mqtts://'));
      client.end(true);
    });
    client.on('error', fail).once('connect', () => {
      client.subscribe(downTopic(gateway), { qos: 0 }, (error) => {
        clearTimeout(timer);
        if (error) fail(new Error(`the broker refused the subscription to ${downTopic(gateway)}`));
        else resolve(client);
      });
    });
  });
}

export const openUplink: OpenUplink = async ({ epoch, will, ...options }) => {
  const topic = upTopic(options.gateway);
  const client = await connectToCloud({ ...options, clientId: clientId(options.gateway, epoch), will: { topic, payload: will } });
  return {
    publish(frame): void {
      client.publish(topic, frame);
      doneWithBuffer(frame);
    },
    onFrame: (listener) => void client.on('message', (_, frame) => listener(frame)),
    closed: once(client.stream, 'close'),
  };
};
