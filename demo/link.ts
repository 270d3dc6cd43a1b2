import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Resources } from './resources.ts';

/**
 * `down` refuses and resets connections. `blackhole` swallows everything without a word, as a dead mobile link does.
 * `one_way` lets what the client sends through, and swallows the answers.
 */
export type LinkState = 'up' | 'down' | 'blackhole' | 'one_way';

export interface Link {
  port: number;
  /** TCP payload that has crossed, from and to the client. */
  bytes: { up: number; down: number };
  set(state: LinkState): void;
}

/** Stands between a chunk and its delivery, to delay it. */
export type Shaper = (deliver: (chunk: Buffer) => void) => (chunk: Buffer) => void;

/** A TCP proxy on loopback that stands for the uplink. `target` is asked for each new connection. */
export async function startLink(owner: Resources, target: () => number, shape?: Shaper): Promise<Link> {
  const bytes = { up: 0, down: 0 };
  const sockets = new Set<Socket>();
  /** Connections that have lost bytes. TCP would never deliver what follows, so they end when the link returns. */
  const broken = new Set<Socket>();
  let state: LinkState = 'up';

  function carry(from: Socket, to: Socket, direction: 'up' | 'down'): void {
    const deliver = (chunk: Buffer): void => {
      bytes[direction] += chunk.length;
      to.write(chunk);
    };
    const send = shape?.(deliver) ?? deliver;
    sockets.add(from.setNoDelay(true));
    from.on('data', (chunk: Buffer) => {
      if (state === 'blackhole' || (state === 'one_way' && direction === 'down')) broken.add(to);
      if (!broken.has(to)) send(chunk);
    });
    from.on('error', () => from.destroy());
    from.on('close', () => {
      sockets.delete(from);
      broken.delete(from);
      if (state === 'blackhole' && !to.destroyed) broken.add(to);
      else to.destroySoon();
    });
  }

  const server = createServer((client) => {
    if (state === 'down') return void client.resetAndDestroy();
    const upstream = connect(target(), '127.0.0.1');
    carry(client, upstream, 'up');
    carry(upstream, client, 'down');
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');

  function set(next: LinkState): void {
    state = next;
    for (const socket of next === 'down' ? sockets : next === 'up' ? broken : []) socket.destroy();
  }

  owner.defer(() => {
    set('down');
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, bytes, set };
}
