import { addGateway } from '../../cloud/registry/gateways.ts';
import { setVersion } from '../../cloud/remote/config/set.ts';

let sites = 0;

/** The steps of remote diagnosis in the test of the record of changes. */
export async function changeDiagnoses(step, { db }) {
  const gateway = `diagnosed-${++sites}`;
  await addGateway(db, gateway);
  const text = 'buses: { lan: { tcp: "127.0.0.1:502" } }\n';
  await db.transaction((tx) => setVersion(tx, gateway, { text, author: 'test' }));
  const ask = ['POST gateways/{id}/diagnoses', [gateway], { operation: 'scan' }];
  await step('diagnosis', ask, ['remote', gateway, 'scan', '--no-wait']);
  const flow = '{ name: found, bus: lan, unit: 1, profile: eastron-sdm120 }';
  const devices = [{ name: 'found', unit: 1, profile: 'eastron-sdm120', block: [`- ${flow}`], flow }];
  const [{ id }] = await db.query(
    'update holdfast.diagnoses set additions = $1::text::jsonb where id = (select max(id) from holdfast.diagnoses) returning id',
    [JSON.stringify({ bus: 'lan', address: '127.0.0.1:502', isNewBus: false, busKeys: {}, devices })],
  );
  await step('diagnosis', ['POST gateways/{id}/diagnoses/{request}/cancel', [gateway, id]], ['remote', gateway, 'cancel', id]);
  await step(
    'config',
    ['POST gateways/{id}/diagnoses/{request}/add', [gateway, id]],
    ['remote', gateway, 'add', id, '--no-wait'],
  );
}
