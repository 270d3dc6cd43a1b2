import { messageOf } from '../../shared/errors.ts';
import type { LossReason } from '../../shared/records/events.ts';
import type { Reader } from './reader.ts';
import { isDamage } from './store.ts';

export interface Verdict {
  ok: boolean;
  epochs: number;
  /** Decoded, with a right checksum. */
  records: number;
  /** Accepted records that are no longer here, other than those deleted after their ack. */
  missing: { epoch: string; first_seq: number; last_seq: number; reason: LossReason; acknowledged: boolean }[];
  /** What SQLite finds wrong with the file. */
  structure: string[];
}

/** Decodes every block, and checks that each accepted seq is in one or was given up on purpose. */
export async function verify(reader: Reader): Promise<Verdict> {
  const { catalogue } = reader;
  const verdict: Verdict = {
    ok: true,
    epochs: catalogue.epochs.length,
    records: 0,
    missing: [],
    structure: [],
  };
  try {
    for await (const { epoch, fetched } of reader.walk()) {
      if ('records' in fetched) {
        verdict.records += fetched.records.length;
      } else if (fetched.reason !== 'beyond_keep_acked') {
        const [first_seq, last_seq] = fetched.lost;
        verdict.missing.push({
          epoch: epoch.id,
          first_seq,
          last_seq,
          reason: fetched.reason,
          acknowledged: last_seq <= epoch.acked,
        });
      }
    }
    verdict.structure = reader.structuralProblems();
  } catch (error) {
    if (!isDamage(error)) throw error;
    verdict.structure.push(messageOf(error));
  }
  verdict.ok = verdict.structure.length === 0 && verdict.missing.every(({ reason }) => reason === 'dropped_oldest');
  return verdict;
}
