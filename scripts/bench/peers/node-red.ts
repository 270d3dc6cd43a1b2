// Node-RED with its Modbus nodes: read, turn the registers into JSON, publish at QoS 1. It stores nothing.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Running } from '../../../demo/resources.ts';
import { VARIABLES } from '../../../gateway/simulate/electrical.ts';
import { freePort, type Scope } from '../../rigs/processes.ts';
import { DEVICES, type Meters } from '../workload.ts';
import { PEERS_FOLDER } from './install.ts';

const TO_JSON = `const bytes = msg.responseBuffer.buffer;
const poll = { d: Number(msg.topic), t: Date.now() };
${JSON.stringify(VARIABLES)}.forEach((name, index) => { poll[name] = Number(bytes.readFloatBE(4 * index).toPrecision(7)); });
return { topic: 'm/' + msg.topic, payload: poll };`;

function flows(meters: Meters, brokerPort: number, everyMs: number): object[] {
  const perDevice = Array.from({ length: DEVICES }, (_, index) => {
    const unit = index + 1;
    const client = { id: `client${unit}`, type: 'modbus-client', clienttype: 'tcp', tcpType: 'DEFAULT', tcpHost: '127.0.0.1' };
    const defaults = {
      bufferCommands: true,
      commandDelay: 1,
      clientTimeout: 1000,
      reconnectOnTimeout: true,
      reconnectTimeout: 2000,
    };
    const read = {
      id: `read${unit}`,
      z: 'tab',
      type: 'modbus-read',
      server: client.id,
      topic: String(unit),
      unitid: String(unit),
    };
    const block = {
      dataType: 'InputRegister',
      adr: '0',
      quantity: String(2 * VARIABLES.length),
      rate: String(everyMs),
      rateUnit: 'ms',
    };
    return [
      { ...client, ...defaults, tcpPort: meters.port, unit_id: unit, parallelUnitIdsAllowed: true },
      { ...read, ...block, wires: [['json'], []] },
    ];
  });
  return [
    { id: 'tab', type: 'tab' },
    { id: 'broker', type: 'mqtt-broker', broker: '127.0.0.1', port: String(brokerPort), keepalive: '60', cleansession: true },
    { id: 'json', z: 'tab', type: 'function', func: TO_JSON, outputs: 1, wires: [['out']] },
    { id: 'out', z: 'tab', type: 'mqtt out', broker: 'broker', qos: '1', retain: 'false' },
    ...perDevice.flat(),
  ];
}

/** With the editor off, and the heap limit that its guide for the Raspberry Pi advises. */
export async function startNodeRed(scope: Scope, meters: Meters, brokerPort: number, everyMs: number): Promise<Running> {
  const folder = scope.folder();
  const settings = {
    uiHost: '127.0.0.1',
    uiPort: await freePort(),
    httpAdminRoot: false,
    flowFile: 'flows.json',
    credentialSecret: false,
    telemetry: { enabled: false, updateNotification: false },
    nodesDir: join(PEERS_FOLDER, 'node_modules/node-red-contrib-modbus'),
  };
  writeFileSync(join(folder, 'settings.js'), `module.exports = ${JSON.stringify(settings)};`);
  writeFileSync(join(folder, 'flows.json'), JSON.stringify(flows(meters, brokerPort, everyMs)));
  const program = join(PEERS_FOLDER, 'node_modules/node-red/red.js');
  return scope.start(process.execPath, ['--max-old-space-size=256', program, '--userDir', folder]);
}
