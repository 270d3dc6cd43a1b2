import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { hasUnconfirmedBytes } from '../../../../gateway/uplink/send-queue.ts';
import { until } from '../../../../scripts/rigs/processes.ts';
import { testScope } from '../../../support/scope.ts';

test.skipIf(process.platform !== 'linux')(
  'the kernel tells whether the other end has confirmed all that was written',
  async () => {
    const scope = testScope();
    const server = createServer({ pauseOnConnect: true });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const near = connect(server.address().port, '127.0.0.1');
    const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'connect')]);
    scope.defer(() => [near.destroy(), far.destroy(), server.close()]);
    expect(hasUnconfirmedBytes(near)).toBe(false);
    near.write(Buffer.alloc(2 ** 24));
    await until('the output is stuck', () => hasUnconfirmedBytes(near));
    far.resume();
    await until('it has all arrived', () => far.bytesRead === 2 ** 24 && !hasUnconfirmedBytes(near));
  },
);
