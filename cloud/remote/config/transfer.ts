// Documents travel in chunks, each of which any replica can take or give.
import type * as z from 'zod';
import { UsageError } from '../../../shared/errors.ts';
import { isStorable } from '../../../shared/site/document-text.ts';
import { CHUNK_BYTES, type getSchema, packDocument, type putSchema, unpackDocument } from '../../../shared/wire/config.ts';
import type { Transaction } from '../../platform/db/database.ts';
import { IS_PENDING, lockSite, moveVersions, newestVersion } from './versions.ts';

/** A chunk that is out of turn is a repeat, or its upload has been given up. The next report shows what is still lacking. */
export async function receiveChunk(tx: Transaction, key: number, chunk: z.infer<typeof putSchema>, data: Buffer): Promise<void> {
  const { hash, offset, bytes } = chunk;
  if (offset + data.length > bytes) throw new UsageError('the configuration is longer than was announced');
  await lockSite(tx, key);
  await tx.query(
    `update holdfast.config_sites set upload_hash = $2, upload_bytes = $3, upload = ''
     where gateway_key = $1 and (upload_hash, upload_bytes) is distinct from ($2::text, $3::integer)`,
    [key, hash, bytes],
  );
  const [row] = await tx.query<{ whole: Buffer | null }>(
    `update holdfast.config_sites set upload = upload || $3::bytea where gateway_key = $1 and length(upload) = $2
     returning case when length(upload) = upload_bytes then upload end as whole`,
    [key, offset, data],
  );
  if (row?.whole && !isStorable(unpackDocument(Buffer.from(row.whole))))
    throw new UsageError('the configuration is not UTF-8 text');
}

/** With its last chunk a version is the gateway's, and can no longer be withdrawn. */
export async function chunkOf(tx: Transaction, key: number, { uid, offset }: z.infer<typeof getSchema>): Promise<Buffer> {
  await lockSite(tx, key);
  const version = await newestVersion(tx, key, `uid = $2 and ${IS_PENDING}`, [uid]);
  if (!version) throw new UsageError('that version of the configuration is no longer offered');
  const packed = packDocument(version);
  if (offset + CHUNK_BYTES >= packed.length)
    await moveVersions(tx, key, ['trying', null], `uid = $4 and state = 'waiting'`, [uid]);
  return packed.subarray(offset, offset + CHUNK_BYTES);
}
