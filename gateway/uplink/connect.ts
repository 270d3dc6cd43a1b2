// One MQTT connection, and its failures in a technician's words.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { type IClientOptions, MqttClient } from 'mqtt';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { clientId, downTopic, upTopic } from '../../shared/wire/topics.ts';
import type { CloudConfig } from '../config/load.ts';
import { connectTcp } from '../platform/connect-tcp.ts';
import { doneWithBuffer } from '../platform/memory.ts';
import { hasUnconfirmedBytes } from './send-queue.ts';

export interface ConnectOptions extends Pick<IClientOptions, 'clientId' | 'will'> {
  gateway: string;
  cloud: CloudConfig;
  signal: AbortSignal;
  /** In place of the token's and the CA's files. `ca` is PEM text. */
  credentials?: { token: string; ca: string | null };
  /** The caller sends something at least this often. The client itself never pings. */
  keepAliveMs?: number;
  /** With the TCP socket, once it is connected and before TLS. */
  onSocket?(socket: Socket): void;
}

/** Ends or fails a connection so that the next is made at once. It is no problem, and is not reported as one. */
export class Reconnect extends Error {}

export interface CloudConnection {
  publish(frame: Buffer): void;
  onFrame(listener: (frame: Buffer) => void): void;
  /** Settles when the connection has ended. */
  closed: Promise<unknown>;
  /** Whether the other end's TCP has yet to confirm something that was published. */
  hasUnconfirmedBytes?(): boolean;
}

/** `will` is the frame that the broker sends for us, however the connection ends. */
export type OpenUplink = (
  options: Omit<ConnectOptions, 'clientId' | 'will'> & { epoch: string; will: Buffer },
) => Promise<CloudConnection>;

const CONNECT_TIMEOUT_MS = 20_000;
export const MIN_KEEP_ALIVE_MS = 120_000;
const MAX_KEEP_ALIVE_SECONDS = 65_535;
const NO_PINGS = { set: (): number => 0, clear(): void {} };

interface Diagnosis {
  /** The step of the way to the cloud that failed. */
  check: string;
  cause: string;
  remedy: string;
}

const TOKEN_REFUSED = /^(4|5)$/;
export const REFUSAL = 'the cloud refused the token';
/** Only the cloud knows whether it takes a rotation, and one that is not needed costs a visit. */
export const REFUSAL_REMEDY =
  '`holdfast-cloud gateway tokens ID` says why, and what to do. Behind a broker of your own, check the password there too.';

/** By error code: MQTT's are numbers. */
const DIAGNOSES: [code: RegExp, check: string, cause: string, remedy: string][] = [
  [TOKEN_REFUSED, 'token', REFUSAL, REFUSAL_REMEDY],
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

export function isTokenRefused(error: unknown): boolean {
  return TOKEN_REFUSED.test(codeOf(error));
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

async function openSocket({ cloud, credentials, signal, onSocket }: ConnectOptions): Promise<Socket> {
  const { protocol, hostname, port: givenPort } = new URL(cloud.url);
  const host = hostname.replace(/^\[|\]$/g, '');
  const isPlain = protocol === 'mqtt:';
  const port = Number(givenPort || (isPlain ? 1883 : 8883));
  const readCa = (): string | null => (credentials ? credentials.ca : cloud.caFile && readFileSync(cloud.caFile, 'utf8')) || null;
  const secure = isPlain ? null : (await import('./tls.ts')).tlsTo(host, port, readCa());
  const socket = await openTcp(host, port, signal);
  onSocket?.(socket);
  return secure?.(socket) ?? socket;
}

/**
 * Resolves once subscribed. The client is used for this one connection only: mqtt's own reconnecting, queueing and
 * resending each have ways to stall for ever, and the outbox is the only queue there should be.
 * Aborting `signal` ends the connection at any time.
 */
export async function connectToCloud(options: ConnectOptions): Promise<MqttClient> {
  const { gateway, cloud, signal, credentials, keepAliveMs = MIN_KEEP_ALIVE_MS, onSocket: _, ...identity } = options;
  // Read each time, so a rotated token needs no restart.
  const password = credentials?.token ?? readFileSync(cloud.tokenFile, 'utf8').trim();
  const socket = await openSocket(options);
  return new Promise((resolve, reject) => {
    const client = new MqttClient(() => socket, {
      ...identity,
      username: gateway,
      password,
      clean: true,
      keepalive: Math.min(MAX_KEEP_ALIVE_SECONDS, Math.ceil(keepAliveMs / 1000)),
      // The library would ping whatever else is sent, since it counts only answers, and QoS 0 has none.
      timerVariant: NO_PINGS,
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
    hasUnconfirmedBytes: () => hasUnconfirmedBytes(client.stream as Socket),
  };
};
