// What the terminal shows: readings arriving, a remote scan, a cut link, and the queue as it grows and drains.
import { setTimeout as sleep } from 'node:timers/promises';
import { latestValues } from '../cloud/history/queries/latest.ts';
import type { Switches } from './controls.ts';
import { startRemoteScan } from './remote-scan.ts';
import type { Demo } from './setup.ts';
import { STATION_ID } from './station.ts';

const TICK_MS = 1000;
const TOUR_MS = 30_000;
/** The shares of the tour at which the uplink is cut and restored. */
const [CUT_AT, RESTORE_AT] = [0.2, 0.5];
const MAX_BAR_CHARACTERS = 20;
const RECORDS_PER_BAR_CHARACTER = 3;
const MESSAGES: Record<keyof Switches, [on: string, off: string]> = {
  uplink_cut: [
    'The uplink is cut. The gateway goes on measuring, and queues on disk.',
    'The uplink is back. The gateway reconnects, sends live readings first, then its backlog.',
  ],
  meter_silent: ['The main meter has stopped answering. Each failed poll is recorded too.', 'The main meter answers again.'],
  overvoltage: [
    'Overvoltage. A rule on the gateway stops the pump, with or without an uplink.',
    'The voltage is back to normal.',
  ],
};
const SWITCHES = Object.keys(MESSAGES) as (keyof Switches)[];

function row(time: string, link: string, counts: (string | number)[], newest: string, bar = ''): string {
  const numbers = counts.map((count) => String(count).padStart(8)).join(' ');
  return `${time.padEnd(8)}  ${link.padEnd(6)} ${numbers}  ${newest.padEnd(20)} ${bar}`.trimEnd();
}

async function progress({ controls, countStored, db }: Demo): Promise<{ line: string; isSettled: boolean }> {
  const stored = await countStored();
  const { link, outbox } = await controls.status();
  const { VRMS_R: volts, P_TOTAL: watts } = (await latestValues(db, `${STATION_ID}.main`))?.values ?? {};
  const newest =
    volts?.value && watts?.value ? `${volts.value.toFixed(1)} V  ${(watts.value / 1000).toFixed(1)} kW` : 'no answer';
  const isUp = link.state === 'connected';
  const bar = '#'.repeat(Math.min(MAX_BAR_CHARACTERS, Math.floor(outbox.pending / RECORDS_PER_BAR_CHARACTER)));
  const time = new Date().toTimeString().slice(0, 8);
  return {
    line: row(time, isUp ? 'up' : 'down', [outbox.accepted_seq, stored, outbox.pending], newest, bar),
    isSettled: isUp && outbox.pending === 0,
  };
}

/** Runs for `forMs`, or until `signal`. Without a time it falls quiet after the tour, but for what the visitor does. */
export async function runTour(demo: Demo, forMs: number | null, signal: AbortSignal): Promise<void> {
  const { controls } = demo;
  const tourMs = Math.min(forMs ?? TOUR_MS, TOUR_MS);
  const startMs = performance.now();
  const schedule = [CUT_AT, RESTORE_AT].map((share) => ({ atMs: share * tourMs, uplink_cut: share === CUT_AT }));
  const told = { ...controls.switches };
  const scanNews = await startRemoteScan(demo.db, new URL('/', demo.signInUrl).href);
  let isQuiet = false;
  let hasHandedOver = false;
  console.log(row('TIME', 'UPLINK', ['ACCEPTED', 'STORED', 'QUEUED'], 'NEWEST IN THE CLOUD'));
  while (!signal.aborted && performance.now() - startMs < (forMs ?? Number.POSITIVE_INFINITY)) {
    const { line, isSettled } = await progress(demo);
    isQuiet &&= !controls.switches.uplink_cut;
    if (!isQuiet) console.log(line);
    for (const news of await scanNews()) console.log(`-- ${news}`);
    if (forMs === null && schedule.length === 0 && isSettled && !controls.switches.uplink_cut) {
      if (!hasHandedOver)
        console.log(`\nThe queue is empty. Try it yourself, and press Ctrl-C to finish:\n\n  ${demo.signInUrl}\n`);
      isQuiet = hasHandedOver = true;
    }
    // A visitor who takes the controls is not overruled.
    if (SWITCHES.some((name) => told[name] !== controls.switches[name])) schedule.length = 0;
    if (schedule[0] && performance.now() - startMs >= schedule[0].atMs)
      controls.set({ uplink_cut: schedule.shift()?.uplink_cut });
    for (const name of SWITCHES) {
      if (told[name] !== controls.switches[name]) console.log(`-- ${MESSAGES[name][controls.switches[name] ? 0 : 1]}`);
      told[name] = controls.switches[name];
    }
    await sleep(TICK_MS, undefined, { signal }).catch(() => {});
  }
}
