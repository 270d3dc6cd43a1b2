// What a change must supply in order to be rolled out.
import type { Permission } from '../../../shared/site/permissions.ts';
import type { Transaction } from '../../platform/db/database.ts';

export interface Target<Payload = unknown, Own = unknown> {
  gateway: { id: string; key: number };
  rollout: number;
  /** Who started the rollout. */
  actor: string;
  payload: Payload;
  /** What the plan holds for this gateway alone. */
  own: Own;
}

export interface Outcome {
  /**
   * `offered`: it can still be withdrawn. `trying`: the gateway has taken it, so silence from now on may be its fault.
   * `skipped`: it will not happen, and that says nothing about the change.
   */
  state: 'offered' | 'trying' | 'succeeded' | 'failed' | 'skipped';
  /** The reason, or the progress. */
  detail?: string | null;
}

/** Payloads and receipts are stored as JSON. */
export interface RolloutKind<Payload = unknown, Own = unknown, Receipt = unknown> {
  permission: Permission;
  /** In an early stage, an offer that is not taken within this goes to another gateway first. */
  takeWithinMs: number;
  /** A gateway that has been trying for this long counts as a failure, until it says otherwise. */
  tryWithinMs: number;
  /** A Conflict skips the gateway, and a UsageError fails it. It is called again after a withdrawal. */
  begin(tx: Transaction, target: Target<Payload, Own>): Promise<Receipt>;
  outcome(tx: Transaction, target: Target<Payload, Own>, receipt: Receipt): Promise<Outcome>;
  /** Returns false if the gateway has taken it. */
  withdraw(tx: Transaction, target: Target<Payload, Own>, receipt: Receipt): Promise<boolean>;
}
