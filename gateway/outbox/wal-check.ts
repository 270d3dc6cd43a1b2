// SQLite reads a WAL up to its first bad frame and silently forgets the rest. After a power cut that is right: the
// rest was never committed. After damage it loses accepted records, and only this check tells the two apart.
// The format is described at https://www.sqlite.org/fileformat2.html#the_write_ahead_log
import { existsSync, readFileSync } from 'node:fs';

const HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const MAGIC_LITTLE_ENDIAN = 0x377f0682;

type Checksum = [number, number];

export function isWalDamaged(storePath: string): boolean {
  const wal = existsSync(`${storePath}-wal`) ? readFileSync(`${storePath}-wal`) : Buffer.alloc(0);
  if (wal.length <= HEADER_BYTES) return false;
  const view = new DataView(wal.buffer, wal.byteOffset, wal.length);
  const isLittleEndian = view.getUint32(0) === MAGIC_LITTLE_ENDIAN;
  const sum: Checksum = [0, 0];
  function add(from: number, to: number): void {
    for (let offset = from; offset < to; offset += 8) {
      sum[0] = (sum[0] + view.getUint32(offset, isLittleEndian) + sum[1]) >>> 0;
      sum[1] = (sum[1] + view.getUint32(offset + 4, isLittleEndian) + sum[0]) >>> 0;
    }
  }
  const matches = (offset: number): boolean => view.getUint32(offset) === sum[0] && view.getUint32(offset + 4) === sum[1];

  add(0, 24);
  if ((view.getUint32(0) & ~1) !== MAGIC_LITTLE_ENDIAN || !matches(24)) return true;
  const frameBytes = FRAME_HEADER_BYTES + view.getUint32(8);
  let isBroken = false;
  let hasLaterCommit = false;
  for (let frame = HEADER_BYTES; frame + frameBytes <= wal.length; frame += frameBytes) {
    // Frames with other salts are left over from before the last checkpoint.
    const isCurrent = view.getBigUint64(frame + 8) === view.getBigUint64(16);
    if (!isBroken) {
      add(frame, frame + 8);
      add(frame + FRAME_HEADER_BYTES, frame + frameBytes);
      isBroken = !isCurrent || !matches(frame + 16);
    }
    if (!isBroken || !isCurrent) continue;
    // A transaction begins only once the one before it is on disk, so that one cannot have been torn by a power cut.
    if (hasLaterCommit) return true;
    hasLaterCommit = view.getUint32(frame + 4) !== 0;
  }
  return false;
}
