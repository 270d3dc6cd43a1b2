// Between one gateway and the simulation's link: notes each frame, and can be a NAT that forgets idle connections.
import { decodeFrame } from '../../shared/wire/frame.ts';

/** `rewrite` may change what the cloud says. A forgotten connection carries nothing more, and neither end is told. */
export function watchLink({ link, nowMs }, id) {
  const watch = {
    up: [],
    down: [],
    attempts: [],
    idleLimitMs: Infinity,
    refusal: null,
    rewrite: (frame) => frame,
    isLost: () => false,
  };
  const open = link.open.bind(link);
  link.open = async (options, isAlive) => {
    if (options.gateway !== id) return open(options, isAlive);
    watch.attempts.push(nowMs());
    if (watch.refusal) throw watch.refusal;
    const connection = await open(options, isAlive);
    let [activeAtMs, isForgotten, isUnconfirmed] = [nowMs(), false, false];
    watch.forget = () => {
      isForgotten = true;
    };
    function passes(way, frame) {
      const message = { ...decodeFrame(frame), atMs: nowMs(), bytes: frame.length };
      way.push(message);
      isForgotten ||= nowMs() - activeAtMs > watch.idleLimitMs;
      isUnconfirmed ||= isForgotten && way === watch.up;
      activeAtMs = nowMs();
      return !isForgotten && !watch.isLost(message);
    }
    return {
      ...connection,
      publish: (frame) => passes(watch.up, frame) && connection.publish(frame),
      onFrame: (listener) => connection.onFrame((frame) => passes(watch.down, frame) && listener(watch.rewrite(frame))),
      hasUnconfirmedBytes: () => isUnconfirmed,
    };
  };
  /** Counts by type since the last call. */
  watch.take = () => {
    const counts = {};
    for (const { type } of [...watch.up.splice(0), ...watch.down.splice(0)]) counts[type] = (counts[type] ?? 0) + 1;
    return counts;
  };
  return watch;
}
