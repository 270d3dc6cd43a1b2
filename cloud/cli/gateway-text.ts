// Gateways, as tables for people.

import { budgetWarningOf } from '../../shared/budget/warning.ts';
import { describeLoss } from '../../shared/text/losses.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import { formatDataSize, formatDuration } from '../../shared/text/units.ts';
import { describeUse } from '../../shared/wire/data-use.ts';
import { isOutOfTouch } from '../platform/link-state.ts';
import type { Outage } from '../platform/outages.ts';
import type { Labels } from '../registry/gateway-labels.ts';
import type { Gateway, GatewayDetail } from '../registry/gateway-status.ts';
import { describeAllowed, localTimeIn, UPGRADE_BY_HAND } from '../registry/gateway-words.ts';
import type { UnseenLoss } from '../registry/losses.ts';
import { describeState } from './device-text.ts';

const pendingOf = ({ link, pending }: Pick<Gateway, 'link' | 'pending'>): string | number | null =>
  isOutOfTouch(link) ? 'unknown' : pending;

const remoteOf = ({ needs_upgrade_by_hand, allows }: Omit<Gateway, 'devices'>): string | null =>
  needs_upgrade_by_hand ? UPGRADE_BY_HAND : describeAllowed(allows);

export function labelFacts({ name, tags, timezone }: Labels): Cell[][] {
  return [
    ['name', name],
    ['tags', tags.join(', ') || null],
    ['time zone', timezone],
  ];
}

export function listedGateways(gateways: Gateway[]): string {
  return formatTable([
    ['ID', 'LINK', 'LAST SEEN', 'DEVICES', 'PENDING', 'DATA', 'PROBLEMS', 'NAME', 'TAGS', 'VERSION', 'REMOTE'],
    ...gateways.map((gateway) => [
      ...[gateway.id, gateway.link, gateway.last_heard_at?.toISOString(), gateway.devices, pendingOf(gateway)],
      gateway.data_use && formatDataSize(gateway.data_use.used_bytes),
      gateway.problems.join(', '),
      ...[gateway.name, gateway.tags.join(', ') || null, gateway.version, remoteOf(gateway)],
    ]),
  ]);
}

export function lossWithReasons(loss: UnseenLoss): string {
  return `${describeLoss(loss)} (${loss.reasons.join(', ')})`;
}

function describeOutage({ from_time, to_time }: Outage): string {
  return to_time
    ? `The cloud itself was down from ${from_time.toISOString()} to ${to_time.toISOString()}, and has not heard from it since.`
    : `The cloud itself has been down since ${from_time.toISOString()}.`;
}

export function describeGateway(gateway: GatewayDetail, now: Date): string {
  const { id, devices, unseen_loss, parked, unexplained, send_every_ms, hours_left, problems, cloud_outage, health } = gateway;
  const facts = formatTable([
    ['id', id],
    ...labelFacts(gateway),
    ['local time', gateway.timezone && localTimeIn(gateway.timezone, now.getTime())],
    ['link', gateway.link],
    ['problems', gateway.problems.join(', ') || 'none'],
    ['last heard', gateway.last_heard_at?.toISOString()],
    ['sends every', send_every_ms === null ? null : formatDuration(send_every_ms)],
    ['holds readings', gateway.held_for_ms ? `for up to ${formatDuration(gateway.held_for_ms)}` : 'no'],
    ['silent after', formatDuration(gateway.silent_after_ms)],
    ['newest data', gateway.newest_data_at?.toISOString()],
    ['pending', pendingOf(gateway)],
    ['buffer left', hours_left === null ? null : formatDuration(hours_left * 3_600_000)],
    ['mobile data', gateway.data_use && describeUse(gateway.data_use)],
    ['clock', gateway.clock],
    ['active alarms', gateway.active_alarms],
    ['version', gateway.version],
    ['remote', remoteOf(gateway)],
  ]);
  const meters = formatTable([
    ['DEVICE', 'STATE', 'LAST DATA'],
    ...devices.map((device) => [device.id, describeState(device), device.last_data_at?.toISOString()]),
  ]);
  const budgetWarning = gateway.data_use && budgetWarningOf(gateway.data_use);
  const notes = [
    cloud_outage && describeOutage(cloud_outage),
    problems.includes('token_refused') && `Its token is refused. For the reason: holdfast-cloud gateway tokens ${id}`,
    problems.includes('cloned') && `Two gateways last ran under this id together at ${gateway.clone_seen_at?.toISOString()}.`,
    problems.includes('measures_nothing') && 'Its file has no device, so it measures nothing.',
    problems.includes('bus_overloaded') && `Buses that cannot keep up, and skip polls: ${health?.overloaded_buses?.join(', ')}.`,
    budgetWarning && `${budgetWarning}. \`holdfast check\` says which setting would make the site fit.`,
    unseen_loss && `Lost: ${lossWithReasons(unseen_loss)}. To mark that as seen: holdfast-cloud gateway loss-seen ${id}`,
    parked > 0 && `Parked records: ${parked}. For the remedy: holdfast-cloud parked list --gateway ${id}`,
    unexplained > 0 && `Unexplained records: ${unexplained}. To list them: holdfast-cloud audit ${id}`,
  ];
  return [facts, devices.length > 0 && meters, notes.filter(Boolean).join('\n')].filter(Boolean).join('\n\n');
}
