// The program behind `holdfast demo`. Its argument is how many milliseconds to run; the parent lets go of it to end it sooner.
import { setFlagsFromString } from 'node:v8';
import { messageOf } from '../shared/errors.ts';
import { stopRequested } from '../shared/process/signals.ts';
import { Resources } from './resources.ts';
import { startDemo } from './setup.ts';
import { STATION_ID } from './station.ts';
import { runTour } from './tour.ts';
import { verdictOn } from './verdict.ts';

// Optimising PGlite's WebAssembly would double the time it takes to start, and the demo's queries are small.
setFlagsFromString('--liftoff-only');

const stopping = new AbortController();
const stop = (): void => stopping.abort();
void stopRequested().then(stop);
process.on('disconnect', stop);
if (process.connected === false) stop();
// With the terminal gone there is nobody to tell, but there is still a folder to remove.
for (const stream of [process.stdout, process.stderr]) stream.on('error', stop);

const resources = new Resources();
let isSound = false;
try {
  console.log('Starting simulated meters, a gateway and a cloud on throw-away data...');
  const demo = await startDemo(resources);
  console.log(`
Gateway ${STATION_ID} is a real \`holdfast run\` that reads three simulated meters and a pump over Modbus.
Its past week and the other gateways are simulated. This link signs in to the console:

  ${demo.signInUrl}
`);
  await runTour(demo, Number(process.argv[2]) || null, stopping.signal);
  console.log('\nMeasuring stops, the queue drains, and the two ends are compared...\n');
  const { accepted, stored } = await demo.finish();
  const { ok, text } = verdictOn(accepted, stored);
  console.log(text);
  isSound = ok;
} catch (error) {
  console.error(`The demo failed: ${messageOf(error)}`);
} finally {
  await resources.close();
}
process.exit(isSound ? 0 : 1);
