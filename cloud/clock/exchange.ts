// The cloud and a gateway check their clocks against each other in every hello and heartbeat.
import { NEVER_ASKED_MS, type TimeCheck } from '../../shared/wire/clocks.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';
import type { Clock } from '../platform/clock/clock.ts';

type Question = MessageOf<'hello'> | MessageOf<'heartbeat'>;

export function hearClocks(clock: Clock, gateway: string, message: Question): void {
  const everyMs = message.type === 'heartbeat' ? message.cadence?.aliveEveryMs : undefined;
  if (message.clocks) clock.hear(gateway, message.clocks.systemMs, message.clocks.firmMs, everyMs);
  // A 0.1.0 gateway tells what its system clock shows only in this roundabout way.
  else if (message.type === 'heartbeat' && message.trueOffsetMs !== null && message.health.clock.error_ms !== null)
    clock.hear(gateway, message.monoMs + message.trueOffsetMs + message.health.clock.error_ms, null);
}

export function tellTime(clock: Clock, { monoMs }: Question): TimeCheck {
  const { assurance } = clock;
  const echo = assurance === 'none' ? { monoMs: NEVER_ASKED_MS, askedMs: monoMs } : { monoMs };
  return { ...echo, cloudMs: clock.nowMs(), certain: assurance === 'certain' || undefined };
}
