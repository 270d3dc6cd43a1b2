/**
 * Follows the MQTT packet boundaries in a stream. The returned function is false as soon as a header announces a
 * packet above the limit, before its body is buffered: aedes itself would take 256 MB from a stranger.
 */
export function packetLimit(limitBytes: () => number): (chunk: Buffer) => boolean {
  let bodyBytesLeft = 0;
  /** How many bytes of the fixed header have been read: the packet type, then up to four of length. */
  let headerBytes = 0;
  let length = 0;
  return (chunk) => {
    for (let offset = 0; offset < chunk.length; ) {
      if (bodyBytesLeft > 0) {
        const skipped = Math.min(bodyBytesLeft, chunk.length - offset);
        bodyBytesLeft -= skipped;
        offset += skipped;
        continue;
      }
      const byte = chunk[offset++] as number;
      if (headerBytes++ === 0) continue;
      length += (byte & 0x7f) * 128 ** (headerBytes - 2);
      if (length > limitBytes() || headerBytes > 5) return false;
      if (byte & 0x80) continue;
      bodyBytesLeft = length;
      headerBytes = length = 0;
    }
    return true;
  };
}
