// The cloud's verdict on its clocks, in an operator's words.
import * as z from 'zod';
import { formatDuration } from '../../../shared/text/units.ts';
import { AGREE_WITHIN_MS, PROBATION_MS, type TimeJudge } from './judge.ts';

export const clockStatusSchema = z.object({
  state: z.enum(['trusted', 'in_doubt']).describe('In doubt, gateways are given no time and retention removes nothing'),
  time: z.iso.datetime().describe('The best knowledge of the time'),
  confirmed: z.boolean().describe("Whether a gateway's clock or the operator has confirmed it"),
  contradicted: z.boolean().describe('In doubt, and some clock speaks against `time`. A ratio then needs an explicit start'),
  process_error_ms: z.number().describe("How far the clock of the cloud's machine is ahead of that"),
  database_error_ms: z.number().describe("How far the database's clock is ahead of that"),
  gateways_agreeing: z.number(),
  gateways_disagreeing: z.number(),
  problem: z.string().nullable().describe('Which clock disagrees, and what to do'),
});

export type ClockStatus = z.infer<typeof clockStatusSchema>;

const CONFIRM = 'If they are right, run `holdfast-cloud clock confirm`.';
const MEANWHILE = 'Meanwhile gateways are given no time, and retention removes nothing.';

const describe = (errorMs: number): string => `${formatDuration(Math.abs(errorMs))} ${errorMs > 0 ? 'ahead' : 'behind'}`;

function problemOf({
  state,
  process_error_ms,
  database_error_ms,
  gateways_agreeing,
  gateways_disagreeing,
}: Omit<ClockStatus, 'problem'>): string | null {
  const wrong = [
    ...(Math.abs(process_error_ms) > AGREE_WITHIN_MS
      ? [`the clock of the cloud's machine is ${describe(process_error_ms)}`]
      : []),
    ...(Math.abs(database_error_ms) > AGREE_WITHIN_MS ? [`the database's clock is ${describe(database_error_ms)}`] : []),
  ].join(', and ');
  // Only the operator's word is trusted against most gateways.
  if (state === 'trusted' && gateways_disagreeing > gateways_agreeing)
    return `The cloud's clocks were confirmed by hand, but ${gateways_disagreeing} of its gateways show another time. Check them again.`;
  if (state === 'trusted') return wrong ? `By the gateways' clocks, ${wrong}. Set it, or turn NTP on there.` : null;
  const apartMs = process_error_ms - database_error_ms;
  if (Math.abs(apartMs) > AGREE_WITHIN_MS) {
    const relation = `${describe(apartMs)}${apartMs > 0 ? ' of' : ''}`;
    return `The clock of the cloud's machine is ${relation} the database's. Set the wrong one, or turn NTP on there. ${MEANWHILE}`;
  }
  if (gateways_disagreeing > 0)
    return `The cloud's clocks disagree with those of ${gateways_disagreeing} of its gateways. ${CONFIRM} ${MEANWHILE}`;
  const cause = wrong
    ? `The cloud's clocks have stepped: by the time that has passed, ${wrong}`
    : 'The cloud was stopped, or its clocks were set';
  return `${cause}. They are believed once a gateway's clock agrees, or after ${formatDuration(PROBATION_MS)}. ${CONFIRM} ${MEANWHILE}`;
}

export function statusOf({ offsetMs, assurance, readings, votes, isContradicted }: TimeJudge, monoMs: number): ClockStatus {
  const facts = {
    state: assurance === 'none' ? ('in_doubt' as const) : ('trusted' as const),
    time: new Date(monoMs + offsetMs).toISOString(),
    confirmed: assurance === 'certain',
    contradicted: isContradicted,
    process_error_ms: Math.round(readings.process - offsetMs),
    database_error_ms: Math.round(readings.database - offsetMs),
    gateways_agreeing: votes.agreeing,
    gateways_disagreeing: votes.disagreeing,
  };
  return { ...facts, problem: problemOf(facts) };
}
