// What a batch shows of its gateway beside its records: how often it sends, and its newest poll with a value.
import type { Block } from '../../shared/codec/block.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';

export interface PollProgress {
  newestValueSeq: number | null;
  /** The shortest period of its polls if any has `record_every`, or else 0. */
  recordEveryMs: number;
}

export interface Progress extends PollProgress {
  /** Of the batch's last record. */
  monoMs: number | null;
  /** `sample`: the wait for this batch is a usual one. `forget`: the usual wait may have changed. */
  cadence: 'sample' | 'forget' | 'keep';
}

export const NO_PROGRESS: Progress = { monoMs: null, cadence: 'keep', newestValueSeq: null, recordEveryMs: 0 };

/** The longest `every` that can make a batch wait. Beyond it the wait was an outage or a wrong clock. */
const MAX_WAIT_MS = 86_400_000;

/** Events are committed at once, and layouts come after a break, so neither batch had the usual wait. */
export function progressOf({ layouts }: MessageOf<'batch'>, { records }: Block, polled: PollProgress): Progress {
  const isUsual = !layouts && records.every(({ kind }) => kind === 'reading');
  const cadence = isUsual ? 'sample' : records.some(({ kind }) => kind === 'config') ? 'forget' : 'keep';
  const monoMs = Math.round(records.at(-1)?.monoMs ?? Number.NaN);
  return { monoMs: Number.isSafeInteger(monoMs) ? monoMs : null, cadence, ...polled };
}

/**
 * SQL: assignments to `holdfast.epochs`, from the parameters that hold a batch's seqs, its time of arrival and its Progress.
 *
 * Only a batch that follows the newest record is a sample. Its wait is taken on the gateway's clock, which a backlog does not
 * disturb, and on the cloud's, which counts a commit that comes in pieces once. A long wait is forgotten at half the speed of time.
 * Polls that come between those of `record_every`, as around an alarm, soon stop again, so they never shorten it.
 */
export function progressSql(given: Record<'firstSeq' | 'lastSeq' | 'receivedAt' | keyof Progress, string>): string {
  const isNewest = `${given.lastSeq} >= coalesce(upper(stored), 1)`;
  const waitedMs = `extract(epoch from ${given.receivedAt} - received_at) * 1000`;
  return `newest_value_seq = greatest(newest_value_seq, ${given.newestValueSeq}::bigint),
    newest_mono_ms = case when ${isNewest} then ${given.monoMs}::bigint else newest_mono_ms end,
    send_every_ms = case
      when ${given.cadence}::text = 'forget' and ${isNewest} then null
      when ${given.cadence} = 'sample' and ${given.firstSeq}::bigint = upper(stored) then
        least(greatest(${given.monoMs} - newest_mono_ms, ${waitedMs}, send_every_ms - abs(${waitedMs}) / 2,
          least(send_every_ms, ${given.recordEveryMs}::integer)), ${MAX_WAIT_MS})
      else send_every_ms end`;
}
