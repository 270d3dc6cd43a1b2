import type { DeviceRecording } from '../../../shared/site/recording.ts';
import type { Sql } from '../../platform/db/database.ts';

/** Undefined for a device that is recorded exactly, at every poll. */
export async function recordingOf(sql: Sql, deviceId: string): Promise<DeviceRecording | undefined> {
  const [recording] = await sql.query<DeviceRecording>(
    `select device_id as device, min(coalesce(poll_every_ms, every_ms)) as poll_every_ms, min(every_ms) as record_every_ms,
       coalesce(json_agg(json_build_object('variable', variable, 'resolution', resolution, 'unit', unit) order by variable)
         filter (where resolution is not null), '[]') as rounded
     from variables where device_id = $1 group by device_id having count(poll_every_ms) + count(resolution) > 0`,
    [deviceId],
  );
  return recording;
}
