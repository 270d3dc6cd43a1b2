// The simulation's faults that may cost records. Each notes in `run.excused` the losses that it can account for.
import { closeSync, openSync, rmSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { storePath } from '../../gateway/outbox/files.ts';

export function damageStore(run) {
  const path = storePath(run.dataDir);
  const kind = run.pick('block', 'block', 'page', 'header', 'zeros', 'missing', 'wiped', 'wal');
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
  for (const suffix of ['-wal', '-shm']) rmSync(path + suffix, { force: true });
  const { size } = statSync(path);
  if (kind === 'zeros') return writeFileSync(path, Buffer.alloc(size));
  if (kind === 'missing') return rmSync(path);
  if (kind === 'wiped') {
    // What the cloud never heard of, nobody can list.
    run.wiped = true;
    for (const suffix of ['outbox.db', 'epochs.jsonl']) rmSync(join(run.dataDir, suffix), { force: true });
    return;
  }
  const file = openSync(path, 'r+');
  const page = kind === 'header' ? 0 : Math.floor((run.random() * size) / 512);
  writeSync(file, Buffer.alloc(kind === 'header' ? 100 : 4096), 0, undefined, page * 512);
  closeSync(file);
}

/** Puts this gateway's rows back as they were, which is what restoring a backup does. */
export async function backUpOrRestoreCloud(run) {
  const mine = 'gateway_key = (select key from holdfast.gateways where id = $1)';
  if (!run.backup) {
    const [{ rows }] = await run.db.query(
      `select coalesce(jsonb_agg(e), '[]')::text as rows from holdfast.epochs e where ${mine}`,
      [run.id],
    );
    run.backup = rows;
    return;
  }
  const saved = 'jsonb_populate_recordset(null::holdfast.epochs, $2::text::jsonb) saved';
  const execute = (text) => run.db.query(text, [run.id, run.backup]);
  const ofMine = `epoch_key in (select key from holdfast.epochs where ${mine})`;
  for (const table of ['polls', 'events']) {
    await execute(
      `delete from holdfast.${table} where ${mine} and not exists (select from ${saved} where key = epoch_key and stored @> seq)`,
    );
  }
  await execute(
    `update holdfast.declared_losses set seqs = seqs * coalesce((select lost from ${saved} where key = epoch_key), '{}') where ${ofMine}`,
  );
  for (const table of ['declared_losses', 'epoch_layouts']) {
    await execute(`delete from holdfast.${table} where ${ofMine} and epoch_key not in (select key from ${saved})`);
  }
  await execute(`delete from holdfast.epochs where ${mine} and key not in (select key from ${saved})`);
  const columns = 'stored, lost, accepted_seq, end_seq, held_through, ended_at';
  await execute(`update holdfast.epochs e set (${columns}) = (select ${columns} from ${saved} where key = e.key) where ${mine}`);
  run.backup = null;
  // Behind a broker that stays up, the gateway is not even disconnected.
  if (run.gateway && run.chance(0.5)) run.gateway.session = null;
  run.inTransit = [];
  run.excused.add('beyond_keep_acked');
}
