// Remote configuration's steps in the test of the record of changes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gatewayKeyOf } from '../../cloud/platform/lookup.ts';
import { insertVersion } from '../../cloud/remote/config/versions.ts';

/** `id` is a gateway that has never connected. */
export async function changeConfig(step, scope, db, id) {
  const [path, text] = [join(scope.folder(), 'site.yaml'), 'devices: [] # set\n'];
  writeFileSync(path, text);
  const key = await gatewayKeyOf(db, id);
  const edit = { document: { text: 'devices: []\n', profiles: {} }, hash: 'edit', origin: 'edit', state: 'conflict' };
  const { version } = await db.transaction((tx) => insertVersion(tx, key, edit));
  await step('config', ['PUT gateways/{id}/config', [id], { text }], ['config set', id, path]);
  await step('config', ['POST gateways/{id}/config/rollback', [id], { version }], ['config rollback', id, String(version)]);
  await step('config', ['PUT gateways/{id}/config', [id], { text }], ['config set', id, path]);
  await db.query('update holdfast.config_sites set edit_version = $2 where gateway_key = $1', [key, version]);
  await step('config', ['POST gateways/{id}/config/use', [id], { keep: 'file' }], ['config use', id, 'file']);
  await db.query('update holdfast.config_sites set edit_version = null where gateway_key = $1', [key]);
}
