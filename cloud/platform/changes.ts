// The record of who changed what and when.
import type { Transaction } from './db/database.ts';

export const CHANGE_KINDS = [
  'gateway',
  'device',
  'ratio',
  'command',
  'rule',
  'alarm',
  'contact',
  'template',
  'delivery',
  'token',
  'retention',
  'clock',
  'config',
  'diagnosis',
  'release',
  'rollout',
  'ca',
] as const;
export type ChangeKind = (typeof CHANGE_KINDS)[number];

export interface NewChange {
  kind: ChangeKind;
  /** The id or name of what was changed. For a ratio or a command, that of its device. */
  subject: string;
  /** A verb in the past tense: `added`, `rotated`. */
  action: string;
  /** What it was and what it is now, in plain words. Never a token, a password or a contact's address. */
  detail?: string;
}

/** Call it in the transaction that makes the change, so that neither is stored without the other. `actor` is a token's name or the CLI's user. */
export async function recordChange(tx: Transaction, actor: string, { kind, subject, action, detail }: NewChange): Promise<void> {
  await tx.query('insert into holdfast.changes (actor, kind, subject, action, detail) values ($1, $2, $3, $4, $5)', [
    actor,
    kind,
    subject,
    action,
    detail || null,
  ]);
}

/** The fields that differ, as `status: active → inactive`. */
export function describeDifferences(before: Record<string, unknown>, after: Record<string, unknown>): string {
  const text = (value: unknown): string => String(value ?? 'none');
  return Object.keys(after)
    .filter((name) => after[name] !== undefined && JSON.stringify(after[name]) !== JSON.stringify(before[name]))
    .map((name) => `${name}: ${text(before[name])} → ${text(after[name])}`)
    .join('; ');
}
