# docs/operations.md says what each alert means and what to do.
groups:
  - name: footfall
    rules:
      - alert: FootfallDown
        expr: up{job="footfall"} == 0 or absent(up{job="footfall"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot reach Footfall

      - alert: FootfallRestarting
        expr: changes(footfall_process_start_time_seconds[15m]) > 2
        labels: { severity: critical }
        annotations:
          summary: Footfall keeps restarting

      - alert: FootfallEventsNotStored
        expr: rate(footfall_events_total{outcome="failed"}[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The log is not taking events

      - alert: FootfallOverloaded
        expr: rate(footfall_http_problems_total{code="overloaded"}[2m]) > 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Footfall is turning beacons away

      - alert: FootfallNoEvents
        expr: >-
          sum by (job) (increase(footfall_events_total{outcome="accepted"}[30m])) == 0
          and sum by (job) (increase(footfall_events_total{outcome="accepted"}[1d])) > 1000
        labels: { severity: warning }
        annotations:
          summary: No event has arrived for 30 minutes

      - alert: FootfallManyRejected
        expr: >-
          sum by (job) (rate(footfall_events_total{outcome="rejected"}[10m]))
          > 0.05 * sum by (job) (rate(footfall_events_total[10m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of events are rejected

      - alert: FootfallSlowSync
        expr: histogram_quantile(0.99, rate(footfall_log_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Syncs of the journal take over 100 ms

      - alert: FootfallDiskFilling
        expr: predict_linear(footfall_log_disk_free_bytes[6h], 2 * 86400) < 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The disk will be full within two days

      - alert: FootfallDiskLow
        expr: footfall_log_disk_free_bytes < 2 * 1024 ^ 3
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The disk has less than 2 GiB left

      - alert: FootfallDamage
        # Not increase(): damage that a start finds is counted before the first scrape.
        expr: footfall_log_damage_total > 0
        labels: { severity: critical }
        annotations:
          summary: Stored events failed their checksum

      - alert: FootfallTierFailing
        expr: increase(footfall_log_tier_errors_total[15m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The tier cannot be brought up to date

      - alert: FootfallGroupBehind
        expr: max by (job, group) (footfall_group_lag_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The group {{ $labels.group }} is over an hour behind

      - alert: FootfallGroupStuck
        expr: max by (job, group, topic) (footfall_group_stuck_partitions) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The group {{ $labels.group }} cannot go on in {{ $labels.topic }}

      - alert: FootfallExportFailing
        expr: footfall_export_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The export {{ $labels.sink }} is failing

      - alert: FootfallSessionsBehind
        expr: footfall_sessions_lag_seconds > 900
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Visits are written late

      - alert: FootfallOpenFiles
        expr: footfall_process_open_fds > 0.8 * footfall_process_max_fds
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Footfall is close to its limit of open files

      - alert: FootfallKafkaDown
        expr: footfall_kafka_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Kafka is not taking events

      - alert: FootfallSpoolBehind
        expr: footfall_spool_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Events wait on a gateway's own disk
