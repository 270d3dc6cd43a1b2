import { isOutOfRoom } from '../../shared/budget/warning.ts';
import { recordingRows } from '../../shared/site/recording.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import { formatDuration, formatSize } from '../../shared/text/units.ts';
import { describeUse } from '../../shared/wire/data-use.ts';
import { describeOrigin } from '../config/origin.ts';
import type { Status } from './status.ts';

const percent = (share: number): string => `${Math.round(share * 100)}%`;
const joined = (...parts: unknown[]): string => parts.filter(Boolean).join(', ');
const ago = (ms: number | null): string => (ms === null ? 'never' : `${formatDuration(ms)} ago`);

const LINK_STATES: Record<Status['link']['state'], string> = {
  connected: 'connected',
  unacknowledged: 'connected but not acknowledged',
  disconnected: 'disconnected',
  not_configured: 'no cloud configured',
  stopped: 'the daemon is not running',
};

function sendingOf({ sending }: Status['link'], data: Status['data']): Cell[][] {
  if (!sending?.every_ms) return [];
  const live = data && isOutOfRoom(data) ? 'and data_budget has no room for live data' : 'but at once just now, on request';
  const next = sending.next_in_ms === null ? live : `next within ${formatDuration(sending.next_in_ms)}`;
  return [['Sending', joined(`every ${formatDuration(sending.every_ms)}`, next)]];
}

function summary({ id, version, epoch, link, outbox, clock, active_alarms, running, configuration, data }: Status): Cell[][] {
  const rows: Cell[][] = [
    ['Gateway', joined(`${id} (${version})`, epoch && `epoch ${epoch}`)],
    [
      'Link',
      joined(
        LINK_STATES[link.state] + (link.problem ? `: ${link.problem}` : ''),
        link.last_ack_age_ms !== null && `last ack ${ago(link.last_ack_age_ms)}`,
        link.resend_ratio >= 0.005 && `${percent(link.resend_ratio)} resent`,
      ),
    ],
    ...sendingOf(link, data),
    ...(data ? [['Data', describeUse(data)]] : []),
    [
      'Queue',
      joined(
        `${outbox.pending} records pending`,
        outbox.pending > 0 && outbox.pending === link.sending?.waiting && 'none of them late',
        outbox.oldest_pending_age_ms !== null && `oldest from ${ago(outbox.oldest_pending_age_ms)}`,
        outbox.pending > 0 && link.drain_seconds && `drained in about ${formatDuration(link.drain_seconds * 1000)}`,
        link.never_drains && 'never drains at this rate',
      ),
    ],
    [
      'Outbox',
      joined(
        `accepted to seq ${outbox.accepted_seq}`,
        `${formatSize(outbox.used_bytes)} used`,
        `${formatSize(outbox.free_bytes)} free`,
        outbox.hours_left !== null && `enough for ${formatDuration(outbox.hours_left * 3_600_000)} of outage`,
        outbox.refused_polls > 0 && `${outbox.refused_polls} polls refused`,
      ),
    ],
  ];
  if (configuration?.source === 'cloud') rows.push(['Config', describeOrigin(configuration)]);
  return running ? [...rows, ['Clock', clock.state], ['Alarms', `${active_alarms} active`]] : rows;
}

function busRows({ buses }: Status): Cell[][] {
  const header = ['BUS', 'OPEN', 'LOAD', 'REQUESTS', 'TIMEOUTS', 'BAD REPLIES', 'NOISE BYTES'];
  return [
    header,
    ...buses.map((bus) => [
      bus.name,
      bus.open ? 'yes' : 'no',
      percent(bus.load),
      bus.requests,
      bus.timeouts,
      bus.bad_replies,
      bus.noise_bytes,
    ]),
  ];
}

function deviceRows({ devices }: Status): Cell[][] {
  return [
    ['DEVICE', 'STATE', 'POLLS', 'FAILED', 'SKIPPED', 'LAST GOOD', 'RATIOS', 'LAST ERROR'],
    ...devices.map((device) => {
      const ratios = joined(device.ct_ratio && `CT ${device.ct_ratio}`, device.vt_ratio && `VT ${device.vt_ratio}`);
      return [
        device.name,
        device.state,
        device.polls,
        device.failed_polls,
        device.skipped_polls,
        ago(device.last_good_age_ms),
        device.ratio_source === 'missing' ? 'CT missing' : device.ratio_source && `${ratios} (${device.ratio_source})`,
        device.last_error,
      ];
    }),
  ];
}

function textRows({ devices }: Status): Cell[][] {
  const rows = devices.flatMap(({ name, texts = {} }) =>
    Object.entries(texts).map(([point, text]) => [name, point, text ?? 'not read yet']),
  );
  return [['DEVICE', 'POINT', 'TEXT'], ...rows];
}

export function formatStatus(status: Status): string {
  const tables = [summary(status), busRows(status), deviceRows(status), recordingRows(status.recording), textRows(status)]
    .filter((rows) => rows.length > 1)
    .map(formatTable);
  const warnings = status.warnings.map(({ code, message, remedy }) => `${code}: ${message}. ${remedy}`).join('\n');
  return [...tables, warnings].filter(Boolean).join('\n\n');
}
