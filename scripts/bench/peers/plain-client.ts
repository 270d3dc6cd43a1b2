// The program that anyone would write: each poll as JSON at QoS 1, with the MQTT library's defaults. It keeps nothing.
import { readFileSync } from 'node:fs';
import { connect } from 'mqtt';
import { jsonPoll, meterValues } from '../workload.ts';

const [url = '', caFile = '', meters, everyMs] = process.argv.slice(2);
const client = connect(url, { ca: readFileSync(caFile) }).on('error', () => {});
const valuesOf = meterValues();

setInterval(() => {
  for (let device = 0; device < Number(meters); device++)
    client.publish(`m/${device}`, jsonPoll(device, Date.now(), valuesOf(device, Date.now())), { qos: 1 });
}, Number(everyMs));
client.on('connect', () => console.log('connected'));
