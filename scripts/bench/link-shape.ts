export interface LinkShape {
  bytesPerSecond: number;
  roundTripMs: number;
}

/** Delivers chunks in order, no faster than the link carries them. */
export function shaped(shape: LinkShape, deliver: (chunk: Buffer) => void): (chunk: Buffer) => void {
  const PACKET_BYTES = 1400;
  const queue: { atMs: number; packet: Buffer }[] = [];
  let busyUntilMs = 0;
  function deliverDue(): void {
    while (queue[0] && queue[0].atMs <= performance.now()) deliver(queue.shift()?.packet as Buffer);
    if (queue[0]) setTimeout(deliverDue, queue[0].atMs - performance.now()).unref();
  }
  return (chunk) => {
    const wasIdle = queue.length === 0;
    for (let offset = 0; offset < chunk.length; offset += PACKET_BYTES) {
      const packet = chunk.subarray(offset, offset + PACKET_BYTES);
      busyUntilMs = Math.max(busyUntilMs, performance.now()) + (packet.length / shape.bytesPerSecond) * 1000;
      queue.push({ atMs: busyUntilMs + shape.roundTripMs / 2, packet });
    }
    if (wasIdle) deliverDue();
  };
}
