// Ingest behind someone else's broker. That broker checks who may use a topic, so the topic alone says who is speaking.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type MqttClient } from 'mqtt';
import { messageOf } from '../../../shared/errors.ts';
import type { Log } from '../../../shared/log.ts';
import { downTopic, gatewayOfUpTopic, UP_TOPICS } from '../../../shared/wire/topics.ts';
import type { Sql } from '../db/database.ts';
import type { Transport } from './transport.ts';

export interface ExternalBroker {
  /** With the cloud's user name and password. */
  url: string;
  ca?: string;
}

export interface ExternalOptions extends ExternalBroker {
  /** The same on every replica. */
  shareGroup: string;
  log: Log;
  onFrame(gateway: string, payload: Buffer): void;
  onRefused(reason: string): void;
}

export interface SharedTransport extends Transport {
  /** Has the broker give this replica's share to the others. Answers still go out. */
  leaveGroup(): Promise<void>;
}

const RECONNECT_AFTER_MS = 1000;
/** The broker goes on giving a frozen replica its share for one and a half times this. */
const KEEPALIVE_SECONDS = 10;
const FAREWELL_TIMEOUT_MS = 2000;
const MAX_UNSENT_BYTES = 32 * 2 ** 20;

function briefly(work: Promise<unknown> | undefined): Promise<unknown> {
  return Promise.race([work?.catch(() => {}), sleep(FAREWELL_TIMEOUT_MS, undefined, { ref: false })]);
}

export async function shareGroupOf(sql: Sql): Promise<string> {
  const [row] = await sql.query<{ name: string }>('select share_group as name from holdfast.installation');
  return (row as { name: string }).name;
}

export function joinExternalBroker({ url, ca, shareGroup, log, onFrame, onRefused }: ExternalOptions): SharedTransport {
  const { protocol, host, username, password } = new URL(url);
  const filter = `$share/${shareGroup}/${UP_TOPICS}`;
  let client: MqttClient;
  let state: 'joining' | 'joined' | 'leaving' = 'joining';
  let retry: NodeJS.Timeout | undefined;

  // A fresh client each time: the library's own reconnection gives up after one refusal, and queues without limit.
  function join(): void {
    const attempt = connect(`${protocol}//${host}`, {
      clientId: `holdfast.cloud.${randomBytes(8).toString('hex')}`,
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || undefined,
      ca,
      keepalive: KEEPALIVE_SECONDS,
      reconnectPeriod: 0,
      queueQoSZero: false,
    });
    client = attempt;
    let problem = 'the connection closed';
    function fail(error: unknown): void {
      problem = messageOf(error);
      attempt.stream.destroy();
    }
    attempt.on('error', fail);
    attempt.on('connect', () => {
      (attempt.stream as { setNoDelay?(on: boolean): void }).setNoDelay?.(true);
      attempt.subscribeAsync(filter).then(
        () => {
          if (state === 'joining') state = 'joined';
          log.info(`Taking records from the broker at ${host}`);
        },
        (error: unknown) =>
          fail(`${messageOf(error)}. Let the cloud's user subscribe to ${UP_TOPICS}, without the $share prefix`),
      );
    });
    attempt.on('message', (topic, payload, { retain }) => {
      const gateway = gatewayOfUpTopic(topic);
      if (gateway && !retain) onFrame(gateway, Buffer.from(payload));
      else onRefused('forbidden_topic');
    });
    attempt.once('close', () => {
      attempt.end(true);
      if (state === 'leaving') return;
      state = 'joining';
      log.error(`Cannot use the broker at ${host}: ${problem}`);
      retry = setTimeout(join, RECONNECT_AFTER_MS);
    });
  }
  join();

  async function leaveGroup(): Promise<void> {
    const wasJoined = state === 'joined';
    state = 'leaving';
    clearTimeout(retry);
    if (wasJoined) await briefly(client.unsubscribeAsync(filter));
  }

  return {
    send(gateway, payload) {
      if (client.connected && client.stream.writableLength < MAX_UNSENT_BYTES) client.publish(downTopic(gateway), payload);
    },
    reaches: () => client.connected,
    // Only the broker can end a connection. Ingest refuses a revoked gateway's messages by itself.
    disconnect() {},
    isReady: () => state === 'joined',
    leaveGroup,
    async close() {
      await leaveGroup();
      await briefly(client.endAsync(!client.connected));
      client.stream.destroy();
    },
  };
}
