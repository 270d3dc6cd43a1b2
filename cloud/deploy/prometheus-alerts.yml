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
      - alert: HoldfastDatabaseFailing
        expr: sum(increase(holdfast_ingest_database_errors_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Records are not being acknowledged, and are queueing on the gateways.
      - alert: HoldfastRecordsParked
        expr: sum(increase(holdfast_ingest_records_total{outcome="parked"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Records are being parked. Run `holdfast-cloud parked list`.
      - alert: HoldfastCtConfigMiss
        expr: max(holdfast_devices_ct_config_miss) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some devices have no CT ratio, so their values are null. Run `holdfast-cloud device list`.
