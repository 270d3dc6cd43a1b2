// One MQTT connection, and its failures in a technician's words.
import { readFileSync } from 'node:fs';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { type IClientOptions, MqttClient } from 'mqtt';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { downTopic } from '../../shared/wire/topics.ts';
import type { CloudConfig } from '../config/load.ts';

export interface ConnectOptions extends Pick<IClientOptions, 'clientId' | 'will'> {
  gateway: string;
  cloud: CloudConfig;
  signal: AbortSignal;
}

const CONNECT_TIMEOUT_MS = 20_000;
const KEEPALIVE_SECONDS = 120;

const EXPLANATIONS: [RegExp, string][] = [
  [/^(4|5)$/, 'the cloud refused the token. Run `holdfast-cloud gateway rotate`, and enroll again'],
  [/^3$/, 'the cloud is up but its database is not'],
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'DNS cannot find the host. Check cloud.url and the network'],
  [/^ECONNREFUSED$/, 'nothing is listening there. Check the port in cloud.url, and that the cloud is running'],
  [
    /^CERT_(NOT_YET_VALID|HAS_EXPIRED)$/,
    "the certificate is not valid at the time on this gateway's clock. Set the clock, or renew it",
  ],
  [/ALTNAME/, 'the certificate is for another name than the one in cloud.url'],
  [/CERT|SIGNATURE/, 'the certificate is not trusted. Check cloud.ca_file, or enroll again'],
];

export function explainFailure(error: unknown): string {
  const explanation = EXPLANATIONS.find(([pattern]) => pattern.test(codeOf(error)))?.[1];
  return explanation ? `${explanation} (${messageOf(error)})` : messageOf(error);
}

async function openSocket({ url, caFile }: CloudConfig): Promise<Socket> {
  const { protocol, hostname, port } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  if (protocol === 'mqtt:') return connectTcp({ host, port: Number(port || 1883) });
  const ca = caFile ? readFileSync(caFile) : undefined;
  const tls = await import('node:tls');
  return tls.connect({
    host,
    port: Number(port || 8883),
    servername: isIP(host) ? undefined : host,
    ca,
    rejectUnauthorized: true,
  });
}

/**
 * Resolves once subscribed. The client is used for this one connection only: mqtt's own reconnecting, queueing and
 * resending each have ways to stall for ever, and the outbox is the only queue there should be.
 * Aborting `signal` ends the connection at any time.
 */
export async function connectToCloud({ gateway, cloud, signal, ...identity }: ConnectOptions): Promise<MqttClient> {
  // Read each time, so a rotated token needs no restart.
  const password = readFileSync(cloud.tokenFile, 'utf8').trim();
  const socket = (await openSocket(cloud)).setNoDelay(true);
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
