// Keeps a replica's certificate under the cloud's own CA when that is replaced.
import type { Database } from '../db/database.ts';
import type { TlsIdentity } from '../mqtt/transport.ts';
import { onNotice } from '../notices.ts';
import { startPeriodicWorker } from '../workers/periodic.ts';
import type { Workers } from '../workers/workers.ts';

export interface OwnCa {
  /** The CA of the certificate that the replica started with. */
  ca: string;
  issue(): Promise<TlsIdentity & { ca: string }>;
}

const LOOK_EVERY_MS = 600_000;

export function followAuthority(db: Database, workers: Workers, own: OwnCa, serve: (identity: TlsIdentity) => void): void {
  let served = own.ca;
  const worker = startPeriodicWorker('follow the CA', workers, async () => {
    if ((await db.query('select from holdfast.installation where own_ca_cert = $1', [served])).length > 0) return LOOK_EVERY_MS;
    const { cert, key, ca } = await own.issue();
    // A replica that started during the switch may have announced the former one.
    await db.query('update holdfast.installation set trusted_ca = own_ca_cert where trusted_ca = $1', [served]);
    serve({ cert, key });
    served = ca;
    workers.log.info('The CA has been switched, and new connections get a certificate under it');
    return LOOK_EVERY_MS;
  });
  onNotice(db, 'caSwitched', worker.wake);
}
