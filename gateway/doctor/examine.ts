import { constants, existsSync } from 'node:fs';
import { formatDuration, formatSize } from '../../shared/text/units.ts';
import { isNtpSynchronized } from '../clock/system.ts';
import { askSite } from '../commission/ask-site.ts';
import type { AskSite } from '../commission/session.ts';
import type { Config } from '../config/load.ts';
import { describeOrigin, originStatus } from '../config/origin.ts';
import { diskSpaceOf } from '../outbox/space.ts';
import type { Status } from '../status/status.ts';
import { checkBuses, mayUse } from './buses.ts';
import { checkCloud, withDaemonLink } from './cloud.ts';
import { type Finding, ok, problem, warning } from './finding.ts';
import { checkUpdates } from './updates.ts';

/** Warnings of `status` that mean data is being lost or never arrives. */
const GRAVE = new Set(['OUTBOX_FULL', 'OUTBOX_FAILING', 'NEVER_DRAINS', 'CLONED']);

function diskFinding({ dataDir, outbox }: Config, status: Status): Finding {
  if (!existsSync(dataDir)) return ok('disk', `${dataDir} will be made at the first start`);
  if (!status.running && !mayUse(dataDir, constants.W_OK)) {
    return warning('disk', `This user cannot write to ${dataDir}`, "Run the daemon as that folder's owner, or change data_dir.");
  }
  const { freeBytes } = diskSpaceOf(dataDir);
  const hours = status.outbox.hours_left;
  const lasts = hours === null ? '' : `; the outbox has room for ${formatDuration(hours * 3_600_000)} of outage`;
  const message = `${formatSize(freeBytes)} free${lasts}`;
  if (freeBytes + status.outbox.used_bytes >= outbox.maxBytes) return ok('disk', message);
  return warning(
    'disk',
    `${message}. The disk will be full before max_size is reached`,
    'Free some space, or lower outbox.max_size.',
  );
}

/** A running daemon's warnings already say when its clock is in doubt. */
async function clockFindings({ running, clock }: Status): Promise<Finding[]> {
  const message = `The system clock says ${new Date().toISOString()}`;
  if (running ? clock.state === 'synced' : await isNtpSynchronized()) return [ok('clock', `${message}, and is right`)];
  return running
    ? []
    : [warning('clock', `${message}, and NTP has not confirmed it`, 'Turn NTP on: sudo timedatectl set-ntp true')];
}

function daemonFindings({ running, link, warnings }: Status): Finding[] {
  const findings = warnings.map(({ code, message, remedy }) => (GRAVE.has(code) ? problem : warning)(code, message, remedy));
  if (link.state === 'unacknowledged') {
    findings.push(
      problem('link', `Connected, but ${link.problem}`, "Look at the cloud's /readyz and its log. Nothing is lost meanwhile."),
    );
  }
  return running ? [ok('daemon', 'Running'), ...findings] : findings;
}

export async function examine(
  config: Config,
  status: Status,
  ask: AskSite = askSite,
  checkUplink = checkCloud,
): Promise<Finding[]> {
  const [buses, clock, cloud] = await Promise.all([
    checkBuses(ask, config, status),
    clockFindings(status),
    checkUplink(config.id, config.cloud, config.dataDir),
  ]);
  return [
    ok(
      'configuration',
      `${config.path} is valid${config.origin.cloud ? `; ${describeOrigin(originStatus(config.origin))} is in force` : ''}`,
    ),
    ...daemonFindings(status),
    ...buses,
    diskFinding(config, status),
    ...clock,
    ...withDaemonLink(cloud, status),
    ...checkUpdates(config),
  ];
}
