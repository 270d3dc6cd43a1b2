// What a site will cost in a month, by following its sendings through a day.
import type { Device } from '../site/site.ts';
import {
  ACK_EACH_WITHIN_MS,
  aliveEveryMsOf,
  HEALTH_REFRESH_MS,
  MAX_UNACKNOWLEDGED_FRAMES,
  SEND_EARLY_SHARE,
} from '../wire/cadence.ts';
import { downTopic, upTopic } from '../wire/topics.ts';
import { blocksOf, type Series, seriesOf } from './blocks.ts';
import { acksOf, HEADER_BYTES, payloadBytesOf, segmentsOf } from './packets.ts';

export interface Traffic {
  gateway: string;
  isTls: boolean;
  devices: Device[];
  commitEveryMs: number;
  sendEveryMs: number | null;
}

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const MONTH_DAYS = 30;
const MAX_SENDINGS_FOLLOWED = 10_000;
/** Frames, without their blocks. */
const BATCH_BYTES = 24;
const ACK_BYTES = 23;
const ALIVE_BYTES = 26;
const HEARTBEAT_BYTES = 520;
const PONG_BYTES = 88;
/** One a day is assumed. */
const RECONNECTION_BYTES = 4400;
const MAX_ONE_WAY_BYTES = 4096;
/** What a link of unknown speed is sent at once. */
const USUAL_FRAME_BYTES = 8192;

/** Readings that are nearly due go in place of an `alive`, so sendings can come a little more often than `send_every`. */
export function sendingPeriodMs(sendEveryMs: number): number {
  const aliveEveryMs = aliveEveryMsOf(sendEveryMs);
  return Math.min(sendEveryMs, aliveEveryMs * Math.ceil((sendEveryMs * (1 - SEND_EARLY_SHARE)) / aliveEveryMs));
}

/** How many devices take turns on one bus within each commit. */
function turnsOf({ devices, commitEveryMs }: Traffic): number {
  const counts = new Map<Device['bus'], number>();
  for (const { bus, layout } of devices) if (layout.everyMs <= commitEveryMs) counts.set(bus, (counts.get(bus) ?? 0) + 1);
  return Math.max(1, ...counts.values());
}

/** When the sending after the one at `lastMs` takes its last poll. */
function nextSendingMs(periodsMs: number[], lastMs: number, takesTie: boolean, { sendEveryMs, commitEveryMs }: Traffic): number {
  const pollMs = Math.min(...periodsMs.map((everyMs) => (Math.floor(lastMs / everyMs) + 1) * everyMs));
  if (!sendEveryMs || sendEveryMs <= commitEveryMs) return pollMs + commitEveryMs - (takesTie ? 0 : 1);
  return Math.ceil(pollMs / sendingPeriodMs(sendEveryMs)) * sendingPeriodMs(sendEveryMs);
}

/** The IP bytes of each kind of exchange. */
function costsOf({ gateway, isTls }: Pick<Traffic, 'gateway' | 'isTls'>): Record<'up' | 'down', (frameBytes: number) => number> {
  const costOn =
    (topic: string) =>
    (frameBytes: number): number => {
      const payload = payloadBytesOf(Math.round(frameBytes), topic, isTls);
      return payload + HEADER_BYTES * (segmentsOf(payload) + acksOf(segmentsOf(payload)));
    };
  return { up: costOn(upTopic(gateway)), down: costOn(downTopic(gateway)) };
}

/** What health that has not changed costs. It goes in place of a sign of life, or in a batch's packet. */
export function healthBytesPerHour(link: Pick<Traffic, 'gateway' | 'isTls'>): number {
  const { up, down } = costsOf(link);
  return ((up(HEARTBEAT_BYTES) - up(0) + down(PONG_BYTES)) * HOUR_MS) / HEALTH_REFRESH_MS;
}

/** For 30 days, with good values from every device and no alarms. */
export function predictMonthBytes(traffic: Traffic): number {
  const series: Series[] = traffic.devices.flatMap(seriesOf);
  const periodsMs = [...new Set(series.map(({ everyMs }) => everyMs))];
  const { up, down } = costsOf(traffic);
  const aliveEveryMs = aliveEveryMsOf(traffic.sendEveryMs ?? 0);
  const turns = turnsOf(traffic);
  const sizes = new Map<string, ReturnType<typeof blocksOf>>();
  let [bytes, atMs, oneWayFrames, wasAnswered] = [0, 0, 0, false];

  function send(frameBytes: number, mayBeOneWay: boolean): void {
    const isAnswered = !mayBeOneWay || oneWayFrames >= MAX_UNACKNOWLEDGED_FRAMES;
    // In a series of answers, the cloud's TCP confirms a small frame with the answer.
    const isSpared = isAnswered && wasAnswered && segmentsOf(frameBytes) === 1;
    bytes += up(frameBytes) + (isAnswered ? down(ACK_BYTES) : 0) - (isSpared ? HEADER_BYTES : 0);
    oneWayFrames = isAnswered ? 0 : oneWayFrames + 1;
    wasAnswered = isAnswered;
  }

  for (let sendings = 0; atMs < DAY_MS && sendings < MAX_SENDINGS_FOLLOWED; sendings++) {
    // A poll that ends just as the commit is due gets into it two times in three. It takes one of each device to spare a sending.
    const takesTie = (sendings + 2) % (3 * turns) < 2;
    const [fromMs, toMs] = [atMs, series.length > 0 ? nextSendingMs(periodsMs, atMs, takesTie, traffic) : DAY_MS];
    const pollsOf = (everyMs: number): number => Math.floor(toMs / everyMs) - Math.floor(fromMs / everyMs);
    const pauseMs = toMs - fromMs;
    const alives = Math.ceil(pauseMs / aliveEveryMs) - 1;
    for (let alive = 0; alive < alives; alive++) send(ALIVE_BYTES, true);
    const key = periodsMs.map(pollsOf).join();
    const blocks =
      sizes.get(key) ??
      blocksOf(
        series,
        series.map(({ everyMs }) => pollsOf(everyMs)),
      );
    sizes.set(key, blocks);
    const frames = Math.max(blocks.count, Math.ceil(blocks.bytes / USUAL_FRAME_BYTES));
    const isSteady = pauseMs >= ACK_EACH_WITHIN_MS && alives === 0 && blocks.bytes <= MAX_ONE_WAY_BYTES;
    for (let frame = 0; frame < frames; frame++) send(BATCH_BYTES + blocks.bytes / frames, isSteady);
    atMs = toMs;
  }
  return Math.round(MONTH_DAYS * (RECONNECTION_BYTES + 24 * healthBytesPerHour(traffic) + (DAY_MS * bytes) / atMs));
}
