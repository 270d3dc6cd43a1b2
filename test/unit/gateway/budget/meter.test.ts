import { expect, test } from 'vitest';
import { metered } from '../../../../gateway/budget/meter.ts';

/** From tcpdump on the benchmark's links: milliseconds, direction, and TCP payload. Each packet has 52 bytes of headers. */
const CAPTURES = {
  'batches of which one in five is answered': `0>189 0<0 15019>193 15019<0 15149<60 15149>0 29994>190 29994<0 44988>190 44988<0
    60001>189 60001<0 75108>194 75108<0 90020>191 90020<0 90123<60 90123>0 105044>191 105044<0 120039>190 120039<0`,
  'batches of several packets': `0>1448 0<0 0>1448 0<0 0>1448 0<0 0>1448 0<0 0>438 0<0 105<60 106>0 38362>62 38362<0 59448>1448
    59448<0 59448>1448 59448<0 59448>1448 59448<0 59448>1448 59448<0 59448>462 59448<0 59521<61 59521>0 97522>62 97522<0`,
};

function rig(url, open) {
  const state = { nowMs: 0, spent: {}, socket: { bytesRead: 0, bytesWritten: 0 } };
  const spend = (bytes, purpose) => Object.assign(state.spent, { [purpose]: (state.spent[purpose] ?? 0) + bytes });
  const connect = () =>
    metered(
      (options) => open(options, state),
      spend,
      () => state.nowMs,
    )({ gateway: 'site-1', cloud: { url } });
  return Object.assign(state, { connect });
}

test.each(Object.keys(CAPTURES))('%s are counted as the interface counted them', async (name) => {
  const link = rig('mqtts://192.0.2.1', async ({ onSocket }, state) => {
    onSocket(state.socket);
    return { publish() {}, onFrame: (listener) => Object.assign(state, { listener }), closed: new Promise(() => {}) };
  });
  const connection = await link.connect();
  connection.onFrame(() => {});
  const packets = [...CAPTURES[name].matchAll(/(\d+)([<>])(\d+)/g)].map(([, ms, way, bytes]) => [Number(ms), way, Number(bytes)]);
  let payload = 0;
  for (const [ms, way, bytes] of packets.filter(([, , bytes]) => bytes > 0)) {
    payload += bytes;
    if (bytes === 1448) continue;
    link.nowMs = ms;
    const frame = Buffer.alloc(payload - 38);
    if (way === '>') connection.publish(frame);
    link.socket[way === '>' ? 'bytesWritten' : 'bytesRead'] += payload;
    if (way === '<') link.listener(frame);
    payload = 0;
  }
  const billed = packets.reduce((sum, [, , bytes]) => sum + bytes + 52, 0);
  expect(Math.abs(link.spent.usual / billed - 1)).toBeLessThan(0.01);
});

test.each([
  ['ENETUNREACH', 0, undefined],
  ['ECONNREFUSED', 100, 60 + 40],
  ['a timeout', 20_000, 5 * 60],
])('an attempt that ends in %s costs the packets that it sent', async (code, tookMs, bytes) => {
  const link = rig('mqtts://192.0.2.1', async (_, state) => {
    state.nowMs += tookMs;
    throw Object.assign(new Error('failed'), { code });
  });
  await expect(link.connect()).rejects.toThrow('failed');
  expect(link.spent.attempt).toBe(bytes);
});

test('a refused handshake is counted, with the lookup of its host', async () => {
  const refuse = async ({ onSocket }) => {
    onSocket({ bytesRead: 1432, bytesWritten: 603 });
    throw new Error('refused');
  };
  const [byAddress, byName] = [rig('mqtts://192.0.2.1', refuse), rig('mqtts://cloud.example', refuse)];
  for (const link of [byAddress, byName]) await expect(link.connect()).rejects.toThrow('refused');
  expect(byAddress.spent.connecting).toBeGreaterThan(1432 + 603 + 12 * 52);
  expect(byName.spent.connecting - byAddress.spent.connecting).toBeGreaterThan(100);
});
