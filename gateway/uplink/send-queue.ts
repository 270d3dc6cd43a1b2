// What the kernel still holds of a connection's output. Node has no call for this, nor for TCP_USER_TIMEOUT.
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';

/** False where there is no such table. The next frame that asks for an answer then finds a dead link. */
export function hasUnconfirmedBytes({ localPort, remotePort, remoteFamily }: Socket): boolean {
  const [local, remote] = [localPort, remotePort].map((port) => (port ?? 0).toString(16).padStart(4, '0'));
  try {
    const table = readFileSync(`/proc/self/net/${remoteFamily === 'IPv6' ? 'tcp6' : 'tcp'}`, 'latin1');
    // The two addresses, the state "established", and tx_queue.
    const queued = new RegExp(`:${local} \\w+:${remote} 01 (\\w+):`, 'i').exec(table)?.[1];
    return Number.parseInt(queued ?? '0', 16) > 0;
  } catch {
    return false;
  }
}
