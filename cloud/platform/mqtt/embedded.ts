import { hkdfSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, type SecureContextOptions, type Server as TlsServer } from 'node:tls';
import { Aedes, type AuthenticateError, type Client } from 'aedes';
import { gatewayIdSchema } from '../../../shared/ids.ts';
import { MAX_FRAME_BYTES } from '../../../shared/wire/frame.ts';
import { downTopic, isClientOf, upTopic } from '../../../shared/wire/topics.ts';
import { packetLimit } from './packet-limit.ts';
import type { TlsIdentity, Transport } from './transport.ts';

export interface BrokerOptions {
  host: string;
  port: number;
  tls: TlsIdentity | null;
  /** Rejects when it cannot tell, which is not the same as a wrong token. */
  authenticate(gateway: string, token: string): Promise<boolean>;
  onFrame(gateway: string, payload: Buffer): void;
  onRefused(reason: string): void;
}

const MAX_CONNECT_BYTES = 4096;
const MAX_PUBLISH_BYTES = MAX_FRAME_BYTES + 256;
/** Room for a clone, and for connections that died unnoticed. The oldest gives way. */
const MAX_CONNECTIONS_PER_GATEWAY = 4;
const MAX_UNSENT_BYTES = 4 * MAX_FRAME_BYTES;
const HANDSHAKE_TIMEOUT_MS = 30_000;
const SERVER_UNAVAILABLE = 3;
const NOT_AUTHORIZED = 5;

/** Longer than a gateway goes on resuming. */
const SESSION_SECONDS = 2 * 86_400;

/** Ticket keys come from the identity, so a session resumes on any replica and after a restart, but under no other certificate. */
function secureContextOf({ cert, key }: TlsIdentity): SecureContextOptions {
  const ticketKeys = Buffer.from(hkdfSync('sha256', key, cert, 'holdfast session tickets', 48));
  return { cert, key, ticketKeys, sessionTimeout: SESSION_SECONDS, sessionIdContext: 'holdfast' };
}

export interface EmbeddedBroker extends Transport {
  port: number;
  /** For new connections. It does nothing without TLS. */
  setIdentity(tls: TlsIdentity): void;
}

function refusal(returnCode: number): AuthenticateError {
  return Object.assign(new Error('refused'), { returnCode });
}

export async function startEmbeddedBroker(options: BrokerOptions): Promise<EmbeddedBroker> {
  const gatewayOf = new WeakMap<Client, string>();
  const clientsOf = new Map<string, Client[]>();
  const sockets = new Set<Socket>();

  function admit(client: Client, gateway: string): void {
    gatewayOf.set(client, gateway);
    const clients = [...(clientsOf.get(gateway) ?? []), client];
    clientsOf.set(gateway, clients);
    if (clients.length > MAX_CONNECTIONS_PER_GATEWAY) clients[0]?.conn.destroy();
    client.conn.once('close', () => {
      const left = clientsOf.get(gateway)?.filter((other) => other !== client) ?? [];
      if (left.length > 0) clientsOf.set(gateway, left);
      else clientsOf.delete(gateway);
    });
  }

  async function isGenuine(client: Client, gateway: string, token: string): Promise<boolean> {
    return gatewayIdSchema.safeParse(gateway).success && isClientOf(gateway, client.id) && options.authenticate(gateway, token);
  }

  const broker = await Aedes.createBroker({
    connectTimeout: HANDSHAKE_TIMEOUT_MS,
    preConnect(_client, packet, done) {
      // A stored session would be a second queue, and one that keeps delivering to a refused subscription.
      packet.clean = true;
      done(null, true);
    },
    authenticate(client, gateway = '', password, done) {
      isGenuine(client, gateway, password?.toString() ?? '').then(
        (genuine) => {
          if (!genuine) options.onRefused('not_authorised');
          else if (!client.conn.destroyed) admit(client, gateway);
          done(genuine ? null : refusal(NOT_AUTHORIZED), genuine);
        },
        () => done(refusal(SERVER_UNAVAILABLE), false),
      );
    },
    // Frames are taken here rather than by a subscription: unfinished deliveries in aedes would stall every client.
    authorizePublish(client, packet, done) {
      const gateway = client && gatewayOf.get(client);
      if (!gateway || packet.topic !== upTopic(gateway) || packet.qos === 2) {
        options.onRefused('forbidden_topic');
        return done(new Error('forbidden'));
      }
      packet.retain = false;
      options.onFrame(gateway, Buffer.from(packet.payload));
      done(null);
    },
    authorizeSubscribe(client, subscription, done) {
      const isOwn = subscription.topic === downTopic(gatewayOf.get(client) ?? '');
      if (!isOwn) options.onRefused('forbidden_topic');
      done(null, isOwn ? subscription : null);
    },
    authorizeForward: (client, packet) => (packet.topic === downTopic(gatewayOf.get(client) ?? '') ? packet : null),
  });

  function onConnection(socket: Socket): void {
    socket.setNoDelay(true);
    const client = broker.handle(socket);
    const isWithinLimit = packetLimit(() => (gatewayOf.has(client) ? MAX_PUBLISH_BYTES : MAX_CONNECT_BYTES));
    socket.on('data', (chunk: Buffer) => {
      if (isWithinLimit(chunk)) return;
      options.onRefused('oversized');
      socket.destroy();
    });
  }

  const server = options.tls
    ? createTlsServer({ ...secureContextOf(options.tls), handshakeTimeout: HANDSHAKE_TIMEOUT_MS }, onConnection).on(
        'tlsClientError',
        (_, socket) => socket.destroy(),
      )
    : createServer(onConnection);
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  try {
    await once(server.listen({ host: options.host, port: options.port, backlog: 4096 }), 'listening');
  } catch (error) {
    broker.close();
    throw error;
  }

  return {
    port: (server.address() as { port: number }).port,
    setIdentity(tls) {
      if (options.tls) (server as TlsServer).setSecureContext(secureContextOf(tls));
    },
    send(gateway, payload) {
      for (const client of clientsOf.get(gateway) ?? []) {
        if (client.conn.writableLength > MAX_UNSENT_BYTES) client.conn.destroy();
        else client.publish({ cmd: 'publish', topic: downTopic(gateway), payload, qos: 0, retain: false, dup: false }, () => {});
      }
    },
    reaches: (gateway) => clientsOf.has(gateway),
    disconnect(gateway) {
      for (const client of clientsOf.get(gateway) ?? []) client.conn.destroy();
    },
    isReady: () => server.listening,
    async close() {
      server.close();
      // aedes writes a publish on the next turn of the event loop, and the last acks should still go out.
      await new Promise(setImmediate);
      await new Promise<void>((resolve) => broker.close(resolve));
      for (const socket of sockets) socket.destroy();
    },
  };
}
