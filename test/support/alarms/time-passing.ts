/** Makes `interval` pass for silence alarms, by moving into the past every time that they go by. A negative one moves them ahead. */
export function passTime(
  db,
  interval,
  tables = ['gateways', 'epochs', 'file_groups', 'cloud_outages', 'silences', 'transitions'],
) {
  return db.transaction(async (tx) => {
    await tx.query('select from holdfast.cloud_watch for update');
    const columns = await tx.query(
      `select table_name as table, string_agg(format('%1$I = %1$I - $1::interval', column_name), ', ') as changes from information_schema.columns
       where table_schema = 'holdfast' and table_name::text = any($1::text[]) and udt_name = 'timestamptz' group by 1`,
      [tables],
    );
    for (const { table, changes } of columns) await tx.query(`update holdfast.${table} set ${changes}`, [interval]);
  });
}
