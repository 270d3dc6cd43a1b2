// The shipped alert rules, run by Prometheus's own evaluator on series as the cloud exposes them, a sample a minute.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { hasTools, run } from '../../../scripts/rigs/processes.ts';
import { packagePath } from '../../../shared/package.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { testScope } from '../../support/scope.ts';

const RULES = packagePath('cloud/deploy/prometheus-alerts.yml');
const WRITABLE = 'holdfast_database_writable';
const ERRORS = 'holdfast_ingest_database_errors_total';
const GIVEN_UP = 'holdfast_delivery_attempts_total{channel="webhook",outcome="given_up"}';
const PARKED = 'holdfast_ingest_records_total{outcome="parked"}';
const HOOK_FAILURES = 'holdfast_ingest_hook_failures_total{hook="storeEvent"}';
const BUGS = 'holdfast_ingest_internal_errors_total';
const HEALTHY = { up: '1x500', [WRITABLE]: '1x500', holdfast_mqtt_ready: '1x500', process_start_time_seconds: '-9999x500' };
const ONCE = '0x19 1x40';
/** The process started again in minute 20, and counted before its first scrape. */
const restarted = (name) => ({ [name]: '1x60', process_start_time_seconds: '-9999x19 1200x40' });

/** What happens, the series that differ from a healthy replica's, a minute, and the alerts that fire then. */
const CASES = [
  ['all is well', {}, 30, []],
  ['the database is down and no gateway is connected', { [WRITABLE]: '1x4 0x30', [ERRORS]: '0x40' }, 16, ['DatabaseFailing']],
  ['a replica restarts and waits for the database', { [WRITABLE]: '1x4 0x4 stale', up: '1x9 0x30' }, 16, ['DatabaseFailing']],
  ['no replica has ever answered', { [WRITABLE]: '_x40', up: '0x40' }, 11, ['DatabaseFailing']],
  ['batches keep failing', { [ERRORS]: '0+3x40' }, 15, ['DatabaseFailing']],
  ['the database restarts', { [WRITABLE]: '1x4 0 0 1x30', [ERRORS]: '0x4 9x30' }, 16, []],
  [
    'one of two replicas dies',
    { [`${WRITABLE}{instance="b"}`]: '1x4 stale', 'up{instance="b"}': '1x4 0x30' },
    20,
    ['ReplicaDown'],
  ],
  ["someone else's target is down", { 'up{instance="b"}': '0x40' }, 20, []],
  ['the broker is out of reach', { holdfast_mqtt_ready: '0x40' }, 11, ['BrokerUnreachable']],
  ...Object.entries({
    [GIVEN_UP]: 'MessageGivenUp',
    [PARKED]: 'RecordsParked',
    [HOOK_FAILURES]: 'IngestBug',
    [BUGS]: 'IngestBug',
  }).flatMap(([name, alert]) => [
    [`${name} counts its first`, { [name]: ONCE }, 21, [alert]],
    [`${name} counts one just after a restart`, restarted(name), 21, [alert]],
    [`${name} counted long ago`, { [name]: ONCE }, 50, []],
  ]),
  ['the time is in doubt for a while', { holdfast_clock_in_doubt: '1x18 0x20' }, 21, []],
  ['the time stays in doubt across a restart', { holdfast_clock_in_doubt: '1x9 stale _ 1x20' }, 21, ['ClockInDoubt']],
  ["the machine's clock is behind", { holdfast_clock_process_error_seconds: '-60x40' }, 21, ['MachineClockWrong']],
  ["the database's clock is ahead", { holdfast_clock_database_error_seconds: '60x40' }, 21, ['DatabaseClockWrong']],
  ['a worker sets an item aside', { 'holdfast_worker_items_set_aside{worker="w"}': '1x40' }, 16, ['WorkerItemSetAside']],
  ['retention is held back', { holdfast_retention_paused: '1x400' }, 361, ['RetentionPaused']],
  ['a CT ratio is missing', { holdfast_devices_ct_config_miss: '1x40' }, 16, ['CtConfigMiss']],
  [
    'Redis misses',
    { device_detail_cache_hit_total: '0x40', device_detail_cache_miss_total: '0+60x40' },
    30,
    ['CacheHitRatioLow'],
  ],
  ['Redis drifts', { device_detail_drift_detected_total: '0x4 20x9' }, 6, ['CacheDriftBurst']],
  ['Redis lags', { device_detail_stale_after_update_total: '0x4 20x9' }, 6, ['CacheStaleAfterUpdate']],
  [
    'the fallback is slow',
    Object.fromEntries(
      Object.entries({ 100: '0x40', 250: '0+9x40', '+Inf': '0+9x40' }).map(([le, values]) => [
        `device_detail_db_fallback_latency_ms_bucket{le="${le}"}`,
        values,
      ]),
    ),
    15,
    ['CacheFallbackSlow'],
  ],
];

function seriesOf([name, values]) {
  const [metric, labels = ''] = name.split(/[{}]/);
  return { series: `${metric}{job="holdfast",${labels.includes('instance') ? '' : 'instance="a",'}${labels}}`, values };
}

describe('the shipped alerts', () => {
  test.skipIf(!hasTools('promtool'))('each fire when they should, and no others do', async () => {
    const tests = CASES.map(([name, series, minute, firing]) => ({
      name,
      interval: '1m',
      input_series: Object.entries({ ...HEALTHY, ...series }).map(seriesOf),
      promql_expr_test: [
        {
          expr: 'group by (alertname) (ALERTS{alertstate="firing"})',
          eval_time: `${minute}m`,
          exp_samples: firing.map((alert) => ({ labels: `{alertname="Holdfast${alert}"}`, value: 1 })),
        },
      ],
    }));
    const file = join(testScope().folder(), 'tests.yml');
    writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
    const { status, stdout, stderr } = await run('promtool', ['test', 'rules', file]);
    expect(status, stdout + stderr).toBe(0);
    const shipped = parse(readFileSync(RULES, 'utf8')).groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
    expect(new Set(CASES.flatMap(([, , , firing]) => firing.map((alert) => `Holdfast${alert}`)))).toEqual(new Set(shipped));
  });

  test('find their counters at 0 on a cloud that has just started', async () => {
    const { httpUrl } = await startTestCloud(testScope());
    const exposed = (await (await fetch(`${httpUrl}/metrics`)).text()).split('\n');
    expect(exposed).toEqual(
      expect.arrayContaining([`${WRITABLE} 1`, ...[ERRORS, GIVEN_UP, PARKED, HOOK_FAILURES, BUGS].map((name) => `${name} 0`)]),
    );
  });
});
