// A persistent Mosquitto on the gateway, bridged to a central one. It only queues: the polling is done for it.
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { connectAsync, type MqttClient } from 'mqtt';
import type { Running } from '../../../demo/resources.ts';
import { freePort, type Scope, untilPrinted } from '../../rigs/processes.ts';
import { MOSQUITTO } from './install.ts';

export interface Broker {
  port: number;
  process: Running;
}

export async function startBroker(scope: Scope, settings: string[], host = '127.0.0.1'): Promise<Broker> {
  const port = await freePort();
  const file = join(scope.folder(), 'mosquitto.conf');
  const common = [`listener ${port} ${host}`, 'allow_anonymous true', `user ${userInfo().username}`, 'max_queued_messages 0'];
  writeFileSync(file, [...common, 'set_tcp_nodelay true', ...settings].join('\n'));
  const process = scope.start(MOSQUITTO, ['-c', file]);
  await untilPrinted(process, 'running', 600_000);
  return { port, process };
}

export async function connectTo(scope: Scope, { port }: Broker): Promise<MqttClient> {
  const client = await connectAsync(`mqtt://127.0.0.1:${port}`, { reconnectPeriod: 0 });
  scope.defer(() => client.end(true));
  return client.on('error', () => {});
}

/** The cloud's end, which counts the polls that reach it and stores nothing. */
export async function startCentral(scope: Scope): Promise<Broker & { polls(): number }> {
  const broker = await startBroker(scope, []);
  const subscriber = await connectTo(scope, broker);
  let polls = 0;
  await subscriber.on('message', () => polls++).subscribeAsync('m/#');
  return { ...broker, polls: () => polls };
}

/** With `savesOnChange` each message reaches the disk, as its manual describes; otherwise they are saved when it stops. */
export function startBridge(scope: Scope, folder: string, centralPort: number, savesOnChange: boolean): Promise<Broker> {
  const saving = savesOnChange ? ['autosave_on_changes true', 'autosave_interval 1'] : [];
  const bridge = [
    'connection cloud',
    `address 127.0.0.1:${centralPort}`,
    'remote_clientid edge',
    'cleansession false',
    'topic m/# out 1',
  ];
  return startBroker(scope, ['persistence true', `persistence_location ${folder}/`, ...saving, ...bridge, 'restart_timeout 1']);
}
