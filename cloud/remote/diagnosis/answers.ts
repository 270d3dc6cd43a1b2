// The cloud's side of the calls by which a gateway takes requests and reports on them. Each may come twice, and to any replica.
import * as z from 'zod';
import type { State } from '../../../shared/diagnosis/states.ts';
import {
  MAX_OUTPUT_CHARACTERS,
  REPORT_TOPIC,
  type Report,
  type ReportReply,
  reportSchema,
  TAKE_TOPIC,
  type Taken,
} from '../../../shared/wire/diagnosis.ts';
import type { Database, Transaction } from '../../platform/db/database.ts';
import type { Caller, Calls } from '../calls.ts';
import { REQUESTS, STATE } from './requests.ts';

interface Reported {
  id: number;
  operation: string;
  state: State;
  parts: number;
  characters: number;
  exit_status: number | null;
  isCancelled: boolean;
}

/** A gateway sends a few hundred at most. */
const MAX_PARTS = 20_000;

/** What a device or a gateway says must not steer the operator's terminal. */
const printable = (text: string): string => text.replace(/(?![\n\t])[\p{Cc}\p{Cs}]/gu, '\uFFFD');

/** A request goes to one run of the daemon, which is given it again only until it has reported on it. */
async function take(tx: Transaction, { key, epochKey }: Caller): Promise<Taken[]> {
  await tx.query(
    `update holdfast.diagnoses d set state = 'running', epoch_key = $2, heard_at = holdfast.now() from holdfast.gateways g
     where g.key = d.gateway_key and d.gateway_key = $1 and g.remote_epoch_key <= $2 and ${STATE} = 'waiting'`,
    [key, epochKey],
  );
  return tx.query<Taken>(
    `select d.ticket as id, d.operation, d.arguments from ${REQUESTS}
     where d.gateway_key = $1 and d.epoch_key = $2 and not d.has_reported and ${STATE} = 'running' order by d.id`,
    [key, epochKey],
  );
}

function stateAfter({ operation, isCancelled }: Reported, exitStatus: number | undefined): State {
  if (exitStatus === undefined) return 'running';
  if (isCancelled) return 'cancelled';
  if (exitStatus !== 0) return 'failed';
  return operation === 'restart' ? 'restarting' : 'done';
}

async function storeReport(tx: Transaction, { key, epochKey }: Caller, report: Report): Promise<ReportReply['next']> {
  const [request] = await tx.query<Reported>(
    `select d.id, d.operation, ${STATE} as state, d.parts, d.characters, d.exit_status, d.cancelled_by is not null as "isCancelled"
     from ${REQUESTS} where d.gateway_key = $1 and d.ticket = $2 and d.epoch_key = $3 for update of d`,
    [key, report.id, epochKey],
  );
  if (!request || request.state === 'interrupted') return 'drop';
  const next = request.isCancelled ? 'finish' : 'continue';
  const isRepeat = request.exit_status !== null || report.after < request.parts;
  if (isRepeat) return next;
  const { parts, progress, exit_status, additions } = report;
  const characters = parts.reduce((sum, { text }) => sum + text.length, request.characters);
  // Parts are missing after the database has been restored. Output with a hole in it must not pass for whole.
  if (report.after > request.parts || characters > MAX_OUTPUT_CHARACTERS || request.parts + parts.length > MAX_PARTS) {
    await tx.query(`update holdfast.diagnoses set state = 'interrupted' where gateway_key = $1 and id = $2`, [key, request.id]);
    return 'drop';
  }
  await tx.query(
    `insert into holdfast.diagnosis_parts (gateway_key, id, number, stream, text)
     select $1, $2, $3 + number - 1, stream, text from unnest($4::text[], $5::text[]) with ordinality as part (stream, text, number)`,
    [key, request.id, request.parts, parts.map(({ stream }) => stream), parts.map(({ text }) => printable(text))],
  );
  await tx.query(
    `update holdfast.diagnoses set state = $3, parts = parts + $4, characters = $5, exit_status = $6, heard_at = holdfast.now(),
       has_reported = true, knows_of_cancel = cancelled_by is not null,
       progress = coalesce($7::text::jsonb, progress), additions = $8::text::jsonb
     where gateway_key = $1 and id = $2`,
    [
      ...[key, request.id, stateAfter(request, exit_status), parts.length, characters, exit_status ?? null],
      ...[progress, additions].map((value) => (value ? JSON.stringify(value) : null)),
    ],
  );
  return next;
}

export function answerGateways(db: Database, calls: Calls): void {
  calls.answer(TAKE_TOPIC, z.unknown(), async (caller) => ({
    body: { requests: await db.transaction((tx) => take(tx, caller)) },
  }));
  calls.answer(REPORT_TOPIC, reportSchema, async (caller, report) => ({
    body: { next: await db.transaction((tx) => storeReport(tx, caller, report)) },
  }));
  calls.nudgeWhile(
    TAKE_TOPIC,
    `exists (select from holdfast.diagnoses d where d.gateway_key = g.key and d.state in ('waiting', 'running')
       and ${STATE} = d.state and (d.state = 'waiting' or d.cancelled_by is not null and not d.knows_of_cancel))`,
  );
}
