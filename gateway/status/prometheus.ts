import { createServer } from 'node:http';
import { isHeldBack } from '../../shared/budget/warning.ts';
import type { Log } from '../../shared/log.ts';
import type { Status } from './status.ts';

type Sample = [labels: string, value: number | boolean | null];
type Metric = [name: string, help: string, samples: Sample[]];

const one = (value: Sample[1]): Sample[] => [['', value]];
const seconds = (ms: number | null): number | null => (ms === null ? null : ms / 1000);

/** Label values need no escaping beyond JSON's: names hold no control characters. */
function each<Item extends { name: string }>(label: string, items: Item[], read: (item: Item) => Sample[1]): Sample[] {
  return items.map((item) => [`{${label}=${JSON.stringify(item.name)}}`, read(item)]);
}

function metricsOf({ link, outbox, clock, active_alarms, buses, devices, data }: Status): Metric[] {
  return [
    ['link_connected', 'Connected to the broker', one(link.state === 'connected' || link.state === 'unacknowledged')],
    ['link_acknowledged', 'The cloud is storing what is sent', one(link.state === 'connected')],
    ['link_last_ack_age_seconds', 'Time since the last ack', one(seconds(link.last_ack_age_ms))],
    ['link_resend_ratio', 'Share of recent batches sent again', one(link.resend_ratio)],
    ['link_drain_seconds', 'Expected time until the backlog is delivered', one(link.drain_seconds)],
    ['link_never_drains', 'The link is slower than production', one(link.never_drains)],
    ['data_used_bytes', "The uplink's IP bytes since the plan renewed", one(data?.used_bytes ?? null)],
    ['data_forecast_bytes', 'The same by the next renewal, at the recent pace', one(data?.forecast_bytes ?? null)],
    ['data_budget_bytes', 'cloud.data_budget', one(data?.budget?.bytes ?? null)],
    [
      'data_budget_spacing_seconds',
      'The wait between sendings that it asks for',
      one(seconds(data?.budget?.send_every_ms ?? null)),
    ],
    ['data_budget_holding', 'Not all readings fit in it', one(data?.budget ? isHeldBack(data) : null)],
    ['outbox_accepted_total', 'Records accepted since the start', one(outbox.accepted_seq)],
    ['outbox_pending', 'Records not yet acknowledged', one(outbox.pending)],
    ['outbox_oldest_pending_age_seconds', 'Age of the oldest of them', one(seconds(outbox.oldest_pending_age_ms))],
    ['outbox_used_bytes', 'Size of the database and its WAL', one(outbox.used_bytes)],
    ['outbox_free_bytes', 'Room for unacknowledged records', one(outbox.free_bytes)],
    ['outbox_hours_left', 'Hours of outage that still fit', one(outbox.hours_left)],
    ['outbox_full', 'Readings are being refused', one(outbox.full)],
    ['outbox_refused_polls_total', 'Polls measured but not accepted', one(outbox.refused_polls)],
    ['clock_synced', 'The system clock is known to be right', one(clock.state === 'synced')],
    ['alarms_active', 'Triggered rule groups', one(active_alarms)],
    ['bus_load_ratio', 'Share of time the bus is busy', each('bus', buses, (bus) => bus.load)],
    ['bus_requests_total', 'Modbus requests', each('bus', buses, (bus) => bus.requests)],
    ['bus_timeouts_total', 'Requests with no answer', each('bus', buses, (bus) => bus.timeouts)],
    ['bus_bad_replies_total', 'Answers that could not be trusted', each('bus', buses, (bus) => bus.bad_replies)],
    ['device_polls_total', 'Polls', each('device', devices, (device) => device.polls)],
    ['device_failed_polls_total', 'Polls that failed', each('device', devices, (device) => device.failed_polls)],
    [
      'device_skipped_polls_total',
      'Polls that the bus had no time for',
      each('device', devices, (device) => device.skipped_polls),
    ],
  ];
}

/** A status is already a snapshot of every figure, so a metrics library would add memory and nothing else. */
function exposition(status: Status): string {
  const lines = metricsOf(status).flatMap(([short, help, samples]) => {
    const name = `holdfast_${short}`;
    const known = samples.filter(([, value]) => value !== null).map(([labels, value]) => `${name}${labels} ${Number(value)}`);
    return [`# HELP ${name} ${help}`, `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`, ...known];
  });
  return `${lines.join('\n')}\n`;
}

/** Returns a closer. A port that is taken is logged, and stops nothing else. */
export function serveMetrics(address: { host: string; port: number }, status: () => Status, log: Log): () => void {
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') response.writeHead(404).end();
    else response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(exposition(status()));
  });
  server.maxConnections = 16;
  server.on('error', (error) => log.error(`Cannot serve metrics: ${error.message}`)).listen(address);
  return () => server.close().closeAllConnections();
}
