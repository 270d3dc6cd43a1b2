// The simulation's faults that may cost records. Each notes in `run.excused` the losses that it can account for.
import { closeSync, openSync, rmSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { storePath } from '../../../gateway/outbox/files.ts';

export function damageStore(run) {
  const path = storePath(run.gateway.dataDir);

  const kind = run.pick('block', 'block', 'page', 'header', 'zeros', 'missing', 'wiped', 'wal');
  run.wasDamaged = true;
  run.logOf('fault').info(`damage: ${kind}`);
  for (const reason of kind === 'block' ? ['corrupt_block'] : ['corrupt_block', 'store_damaged', 'store_lost'])
    run.excused.add(reason);
  if (kind === 'block') {
    const db = new Sqlite(path);
    try {
      const rows = db.prepare('select key, data from blocks').safeIntegers().all();
      const row = run.pick(...rows);
      if (row) db.prepare('update blocks set data = ? where key = ?').run(row.data.fill(0x55, 9, 10), row.key);
    } catch (error) {
      if (!/^SQLITE_(CORRUPT|NOTADB)/.test(error.code)) throw error;
    }
    db.close();
    return;
  }
  if (kind === 'wal') return writeFileSync(`${path}-wal`, Buffer.alloc(4096));
  if (kind !== 'page' && kind !== 'header') rmSync(`${path}-wal`, { force: true });
  const { size } = statSync(path);
  if (kind === 'zeros') return writeFileSync(path, Buffer.alloc(size));
  if (kind === 'missing') return rmSync(path);
  if (kind === 'wiped') {
    // What the cloud never heard of, nobody can list.
    run.wasWiped = true;
    for (const suffix of ['outbox.db', 'epochs.jsonl']) rmSync(join(run.gateway.dataDir, suffix), { force: true });
    return;
  }
  const file = openSync(path, 'r+');
  const page = kind === 'header' ? 0 : Math.floor((run.random() * size) / 512);
  writeSync(file, Buffer.alloc(kind === 'header' ? 100 : 4096), 0, undefined, page * 512);
  closeSync(file);
}

export async function backUpOrRestoreCloud(run) {
  const { database } = run.cloud;
  if (!run.backup) {
    run.backup = await database.backUp();
    return;
  }
  run.logOf('fault').info('restore');
  // Behind a broker that stays up, the gateway is not even disconnected.
  const restarts = run.chance(0.5);
  if (restarts) await run.cloud.stop();
  await database.restore(run.backup);
  if (restarts) await run.cloud.start();
  else database.relisten('holdfast_gateway_token');
  Object.assign(run, { backup: null, wasRestored: true });
  run.link.inTransit = [];
  run.excused.add('beyond_keep_acked');
}
