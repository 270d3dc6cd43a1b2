import { type Command, Option } from 'commander';
import { deviceIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { durationBetween, formatDuration } from '../../shared/text/units.ts';
import { DEFAULT_LIVE_MS, MAX_LIVE_MS, MIN_LIVE_MS } from '../../shared/wire/cadence.ts';
import type { Live } from '../remote/live/live.ts';
import { clockOf, whilePending, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions } from './options.ts';

type LiveOptions = DatabaseOptions & { for: number; end?: boolean; wait: boolean };

const CONFIRM_WITHIN_MS = 15_000;

export function describeLive({ gateway_id, state, until, held_for_ms, record_every_ms }: Live): string {
  if (state === 'no_room') return `The data budget of ${gateway_id} holds its readings back.`;
  if (state === 'live') return `${gateway_id} sends its readings at once until ${until?.toISOString()}.`;
  if (state === 'asked') return `${gateway_id} has yet to confirm. The request stands until ${until?.toISOString()}.`;
  const recording = record_every_ms ? `records this device every ${formatDuration(record_every_ms)}, and ` : '';
  return `${gateway_id} ${recording}sends its readings ${held_for_ms ? `every ${formatDuration(held_for_ms)}` : 'at once'}.`;
}

async function run(device: string, options: LiveOptions): Promise<void> {
  const { liveOf, setLive } = await import('../remote/live/live.ts');
  const live = await withDatabase(options, async (db) => {
    const clock = await clockOf(db);
    await setLive(db, device, options.end ? 0 : options.for, clock.now(), actor());
    const isOpen = ({ state }: Live): boolean => state === 'asked';
    return whilePending(() => liveOf(db, device, clock.now()), isOpen, options.wait ? CONFIRM_WITHIN_MS : 0);
  });
  printResult(options, live, describeLive);
  if (options.wait && !options.end && live.state !== 'live') process.exitCode = 1;
}

export function addLiveCommand(device: Command): void {
  cloudCommand(device, 'live', 'have its gateway send readings at once for a while, whatever its send_every and record_every')
    .argument('<id>', "the device's id", parsedBy(deviceIdSchema))
    .addOption(
      new Option('--for <duration>', `how long, up to ${formatDuration(MAX_LIVE_MS)}`)
        .argParser(parsedBy(durationBetween(MIN_LIVE_MS, MAX_LIVE_MS)))
        .default(DEFAULT_LIVE_MS, formatDuration(DEFAULT_LIVE_MS)),
    )
    .addOption(new Option('--end', 'go back to its usual cadence now').conflicts('for'))
    .option('--no-wait', 'do not wait for the gateway to confirm')
    .addHelpText('after', examples('holdfast-cloud device live pump-07.main --for 10m'))
    .action(run);
}
