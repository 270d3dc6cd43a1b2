# Add this file to rule_files in prometheus.yml, and scrape /metrics on every replica, with an API token.
groups:
  - name: holdfast-device-cache
    rules:
      - alert: HoldfastCacheHitRatioLow
        expr: >
          sum(rate(device_detail_cache_hit_total[15m]))
            / (sum(rate(device_detail_cache_hit_total[15m])) + sum(rate(device_detail_cache_miss_total[15m]))) < 0.8
          and sum(rate(device_detail_cache_miss_total[15m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Under 80% of device details come from Redis. Check that it is up, and not evicting keys.
      - alert: HoldfastCacheFallbackSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(device_detail_db_fallback_latency_ms_bucket[10m]))) > 100
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Reading a device detail from PostgreSQL takes over 100 ms. Check the load on the database.
      - alert: HoldfastCacheDriftBurst
        expr: sum(increase(device_detail_drift_detected_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: Many cached details differed from the database. Check whether something else writes these keys.
      - alert: HoldfastCacheStaleAfterUpdate
        expr: sum(increase(device_detail_stale_after_update_total[1h])) > 10
        labels: { severity: warning }
        annotations:
          summary: Changes to devices are not reaching Redis in time. Check the replicas' logs.
  - name: holdfast-ingest
    rules:
      # A replica that starts while the database is down serves no metrics, so their absence counts too.
      - alert: HoldfastDatabaseFailing
        expr: >
          (min(holdfast_database_writable) or vector(0)) == 0
          or sum(increase(holdfast_ingest_database_errors_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The database is down, read-only or full, or no replica answers. Records are queueing on the gateways.
      - alert: HoldfastBrokerUnreachable
        expr: min(holdfast_mqtt_ready) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A replica cannot use the MQTT broker. Its log says why.
      - alert: HoldfastReplicaDown
        expr: up == 0 and on (job, instance) last_over_time(holdfast_database_writable[7d])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The replica {{ $labels.instance }} does not answer."
      # In these three, the second part finds what a process counted before it was first scraped.
      - alert: HoldfastRecordsParked
        expr: >
          sum(increase(holdfast_ingest_records_total{outcome="parked"}[15m])) > 0
          or sum(holdfast_ingest_records_total{outcome="parked"} and on (job, instance) time() - process_start_time_seconds < 900) > 0
        labels: { severity: warning }
        annotations:
          summary: Records are being parked. Run `holdfast-cloud parked list`.
      - alert: HoldfastIngestBug
        expr: >
          sum(increase(holdfast_ingest_hook_failures_total[15m])) > 0
          or sum(holdfast_ingest_hook_failures_total and on (job, instance) time() - process_start_time_seconds < 900) > 0
          or sum(increase(holdfast_ingest_internal_errors_total[15m])) > 0
          or sum(holdfast_ingest_internal_errors_total and on (job, instance) time() - process_start_time_seconds < 900) > 0
        labels: { severity: warning }
        annotations:
          summary: Ingest has met a bug. Nothing is lost. Look for "A bug in" in the log.
      - alert: HoldfastMessageGivenUp
        expr: >
          sum(increase(holdfast_delivery_attempts_total{outcome="given_up"}[15m])) > 0
          or sum(holdfast_delivery_attempts_total{outcome="given_up"} and on (job, instance) time() - process_start_time_seconds < 900) > 0
        labels: { severity: critical }
        annotations:
          summary: Someone was not told of an alarm. Run `holdfast-cloud delivery list`.
      - alert: HoldfastCtConfigMiss
        expr: max(last_over_time(holdfast_devices_ct_config_miss[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some devices have no CT ratio, so their values are null. Run `holdfast-cloud device list`.
  # last_over_time bridges a replica's restart, which would otherwise start the wait again.
  - name: holdfast-clocks
    rules:
      - alert: HoldfastClockInDoubt
        expr: max(last_over_time(holdfast_clock_in_doubt[5m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The cloud does not trust its time, so gateways are given none and retention waits. `holdfast-cloud clock show` says why.
      - alert: HoldfastMachineClockWrong
        expr: abs(last_over_time(holdfast_clock_process_error_seconds[5m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} is off by {{ $value | humanizeDuration }}. Turn NTP on there."
      - alert: HoldfastDatabaseClockWrong
        expr: max(abs(last_over_time(holdfast_clock_database_error_seconds[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The database's clock is off by {{ $value | humanizeDuration }}. Turn NTP on there.
  - name: holdfast-workers
    rules:
      - alert: HoldfastWorkerItemSetAside
        expr: max by (worker) (last_over_time(holdfast_worker_items_set_aside[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The worker that should "{{ $labels.worker }}" keeps failing at {{ $value }} items. The rest go on; the log names them.'
      - alert: HoldfastRetentionPaused
        expr: min(max_over_time(holdfast_retention_paused[5m])) > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: Retention is held back. `holdfast-cloud retention show` says why.
