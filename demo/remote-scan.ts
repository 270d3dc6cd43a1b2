// The cloud asks the gateway to look for a meter that nobody has configured.
import type { Database } from '../cloud/platform/db/database.ts';
import { readDiagnosis, requestDiagnosis, requestSchema } from '../cloud/remote/diagnosis/requests.ts';
import { commandLine, isOpen } from '../shared/diagnosis/states.ts';
import { STATION_ID } from './station.ts';

const REQUEST = requestSchema.parse({ operation: 'scan', arguments: ['--bus', 'meters', '--units', '4-6'] });

/** Returns a function that gives the lines which tell how the scan ended, once, and until then none. */
export async function startRemoteScan(db: Database, consoleUrl: string): Promise<() => Promise<string[]>> {
  const { id } = await db.transaction((tx) => requestDiagnosis(tx, STATION_ID, REQUEST, 'demo'));
  let isTold = false;
  return async () => {
    const scan = isTold ? null : await readDiagnosis(db, STATION_ID, id);
    if (!scan || isOpen(scan)) return [];
    isTold = true;
    const found = scan.additions?.devices.map(({ unit, profile }) => `${profile} at unit ${unit}`) ?? [];
    return [
      `Over the uplink, the cloud ran: holdfast-cloud remote ${STATION_ID} ${commandLine(REQUEST)}`,
      found.length > 0
        ? `It found a new meter, ${found.join(', ')}. One click adds it: ${consoleUrl}#/diagnosis/${STATION_ID}?request=${id}`
        : `It found no new meter (${scan.state}).`,
    ];
  };
}
