import { createRequire } from 'node:module';
import { PEERS_FOLDER } from './install.ts';

export const STREAM = 'polls';

export interface NatsMessage {
  seq: number;
  data: Uint8Array;
  info: { pending: number };
  ack(): void;
}

interface Pull {
  callback(message: NatsMessage): void;
  max_messages: number;
}

/** As much of the `nats` package as the benchmark uses. It is installed with the peers, so its own types are not at hand. */
export interface NatsConnection {
  jetstream(): {
    publish(subject: string, payload: string): Promise<unknown>;
    consumers: { get(stream: string, name: string): Promise<{ consume(options: Pull): Promise<unknown> }> };
  };
  jetstreamManager(): Promise<{
    streams: { add(config: object): Promise<unknown> };
    consumers: { add(stream: string, config: object): Promise<unknown> };
  }>;
  close(): Promise<void>;
}

export function connectNats(port: number): Promise<NatsConnection> {
  return createRequire(`${PEERS_FOLDER}/`)('nats').connect({ servers: `127.0.0.1:${port}`, reconnect: false });
}
