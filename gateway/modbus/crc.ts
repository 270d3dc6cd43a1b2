// A table of our own, because framing checks a CRC for each reply and modbus-serial's works bit by bit.
const CRC_OF_BYTE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xa001 : crc >> 1;
  return crc;
});

function crc16(bytes: Buffer, start: number, end: number): number {
  let crc = 0xffff;
  for (let at = start; at < end; at++) crc = (crc >> 8) ^ (CRC_OF_BYTE[(crc ^ (bytes[at] as number)) & 0xff] as number);
  return crc;
}

export function hasValidCrc(bytes: Buffer, start: number, end: number): boolean {
  return crc16(bytes, start, end) === 0;
}

/** Fills the last two bytes of an RTU frame. */
export function sealFrame(frame: Buffer): Buffer {
  frame.writeUInt16LE(crc16(frame, 0, frame.length - 2), frame.length - 2);
  return frame;
}
