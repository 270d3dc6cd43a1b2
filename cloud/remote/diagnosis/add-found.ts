// Adds what a scan found to the gateway's configuration, as a new version.
import * as z from 'zod';
import { type Additions, isEmpty, withProposal } from '../../../shared/diagnosis/proposal.ts';
import { UsageError } from '../../../shared/errors.ts';
import { deviceIdSchema } from '../../../shared/ids.ts';
import { addressOf, isSerial } from '../../../shared/modbus/transport.ts';
import type { SiteConfig } from '../../../shared/site/site.ts';
import type { Sql, Transaction } from '../../platform/db/database.ts';
import { Conflict, withCliHint } from '../../platform/errors.ts';
import { siteState } from '../config/overview.ts';
import { type Proposal, reviewDocument, siteOf } from '../config/review.ts';
import { type SetResult, setVersion } from '../config/set.ts';
import { currentVersion } from '../config/versions.ts';
import { requirePermission } from '../state.ts';
import { templateAt } from '../templates/sites.ts';
import { findStored } from './requests.ts';

export const choiceSchema = z.strictObject({
  devices: z
    .array(deviceIdSchema)
    .min(1)
    .max(256)
    .optional()
    .describe('The names that the scan proposes. Without it, all of them'),
});

export interface Added extends SetResult {
  added: string[];
  /** What else follows from it, in sentences. */
  notes: string[];
}

/** Returns the gateway's key, unless nothing could be added to its configuration now. */
export async function requireAddable(sql: Sql, gateway: string): Promise<number> {
  const key = await requirePermission(sql, gateway, 'configure');
  const { edit_version } = await siteState(sql, key);
  if (edit_version === null) return key;
  const message = `The file of ${gateway} has an edit that is not in force, version ${edit_version}. Settle that first.`;
  throw withCliHint(new Conflict(message), `To do so: holdfast-cloud config use ${gateway} cloud|file`);
}

async function notesOn(sql: Sql, gateway: string, key: number, proposal: Proposal): Promise<string[]> {
  const template = await templateAt(sql, key);
  const { budget_notes } = await reviewDocument(sql, gateway, proposal);
  const leaves = `${gateway} took the template ${template}, whose rollouts now skip it. Forcing one would remove what was added.`;
  return template ? [leaves, ...budget_notes] : budget_notes;
}

/** The configuration may have changed since the scan, and perhaps by an earlier addition from it. */
function stillToAdd(additions: Additions, site: SiteConfig, names: string[] | undefined): Additions {
  const bus = site.buses.find(({ name }) => name === additions.bus);
  // Only the gateway can tell whether two paths are one port.
  const isSameBus = bus && (addressOf(bus.transport) === additions.address || (!additions.isNewBus && isSerial(bus.transport)));
  if (bus ? !isSameBus : !additions.isNewBus) throw new Conflict(`Bus ${additions.bus} has changed since this scan. Scan again.`);
  const existing = site.devices.filter((device) => device.bus === additions.bus);
  const devices = additions.devices.filter(
    ({ name, unit }) => (names?.includes(name) ?? true) && !existing.some((device) => device.unit === unit),
  );
  const taken = devices.find(({ name }) => site.devices.some((device) => device.name === name));
  if (taken) throw new Conflict(`Another device has been named ${taken.name} since this scan. Scan again.`);
  const keepsKeys = bus && (additions.isNewBus || existing.length > 0);
  return { ...additions, isNewBus: !bus, busKeys: keepsKeys ? {} : additions.busKeys, devices };
}

export async function addFound(tx: Transaction, gateway: string, id: number, author: string, names?: string[]): Promise<Added> {
  const { additions } = await findStored(tx, gateway, id);
  if (!additions) throw new Conflict(`Request ${id} has found nothing that could be added.`);
  const proposed = additions.devices.map(({ name }) => name);
  const unknown = names?.find((name) => !proposed.includes(name));
  if (unknown) throw new UsageError(`The scan proposes no ${unknown}. It proposes: ${proposed.join(', ') || 'no device'}.`);
  const key = await requireAddable(tx, gateway);
  const current = await currentVersion(tx, key);
  const site = current && siteOf(current, gateway);
  if (!site) throw new Conflict(`This cloud has no copy of the configuration of ${gateway} that it can read.`);
  const left = stillToAdd(additions, site, names);
  if (isEmpty(left)) throw new Conflict('That is in the configuration already.');
  const added = left.devices.map(({ name }) => name);
  const note = `adds ${added.join(', ') || `bus ${left.bus}`}, found by scan ${id}`.slice(0, 200);
  const proposal = { text: withProposal(current.text, left), basedOn: current.version, isWhole: true };
  const notes = await notesOn(tx, gateway, key, proposal);
  return { added, notes, ...(await setVersion(tx, gateway, { ...proposal, author, note })) };
}
