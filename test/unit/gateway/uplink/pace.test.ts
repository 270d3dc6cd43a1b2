import { expect, test } from 'vitest';
import type { Outbox } from '../../../../gateway/outbox/outbox.ts';
import { UNLIMITED } from '../../../../gateway/uplink/allowance.ts';
import { Pace } from '../../../../gateway/uplink/pace.ts';

test('send_every holds no reading while the outbox is nearly full, and holds them again once it has room', () => {
  const outbox = { current: { lastSeq: 0, acked: 0 }, newestPressingSeq: 0 };
  let isNearlyFull = false;
  const pace = new Pace({
    outbox: outbox as Outbox,
    allowance: { ...UNLIMITED, isOutboxNearlyFull: () => isNearlyFull },
    sendEveryMs: 86_400_000,
    monoMs: () => 0,
    random: () => 0.5,
  });
  const released = [false, true, false].map((isIt) => {
    isNearlyFull = isIt;
    outbox.current.lastSeq += 100;
    pace.update();
    return pace.releasedSeq;
  });
  expect(released).toEqual([0, 200, 200]);
});
