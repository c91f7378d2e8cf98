# promtool test rules alerts_test.yaml
#
# Each case has two hours that must raise nothing, near misses included, and then
# two hours of trouble. A value is a minute.
rule_files: [../prometheus/alerts.yaml]
evaluation_interval: 5m

tests:
  - interval: 1m
    input_series:
      - series: up{job="footfall",instance="a"}
        values: 1x120 0x120
    alert_rule_test:
      - { alertname: FootfallDown, eval_time: 2h }
      - alertname: FootfallDown
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, job: footfall, instance: a }
            exp_annotations: { summary: Prometheus cannot reach Footfall }

  - interval: 1m
    input_series:
      - series: footfall_process_start_time_seconds{instance="a"}
        values: 1x60 2x59 3+1x120
    alert_rule_test:
      - { alertname: FootfallRestarting, eval_time: 2h }
      - alertname: FootfallRestarting
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: Footfall keeps restarting }

  - interval: 1m
    input_series:
      - series: footfall_events_total{instance="a",outcome="failed"}
        values: 0x116 9x3 9+9x120
    alert_rule_test:
      - { alertname: FootfallEventsNotStored, eval_time: 2h }
      - alertname: FootfallEventsNotStored
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, outcome: failed }
            exp_annotations: { summary: The log is not taking events }

  - interval: 1m
    input_series:
      - series: footfall_http_problems_total{instance="a",code="overloaded"}
        values: 0+1x120 120+600x120
    alert_rule_test:
      - { alertname: FootfallOverloaded, eval_time: 2h }
      - alertname: FootfallOverloaded
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, code: overloaded }
            exp_annotations: { summary: Footfall is turning beacons away }

  - interval: 1m
    input_series:
      - series: footfall_events_total{job="footfall",outcome="accepted"}
        values: 0+50x120 6000x120
      - series: footfall_events_total{job="new",outcome="accepted"}
        values: 0x240
    alert_rule_test:
      - { alertname: FootfallNoEvents, eval_time: 2h }
      - alertname: FootfallNoEvents
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, job: footfall }
            exp_annotations: { summary: No event has arrived for 30 minutes }

  - interval: 1m
    input_series:
      - series: footfall_events_total{job="footfall",outcome="accepted"}
        values: 0+100x240
      - series: footfall_events_total{job="footfall",outcome="rejected"}
        values: 0+4x120 480+7x120
    alert_rule_test:
      - { alertname: FootfallManyRejected, eval_time: 2h }
      - alertname: FootfallManyRejected
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, job: footfall }
            exp_annotations: { summary: Over 5% of events are rejected }

  - interval: 1m
    input_series:
      - series: footfall_log_sync_duration_seconds_bucket{instance="a",le="0.0512"}
        values: 0+100x120 12000+90x120
      - series: footfall_log_sync_duration_seconds_bucket{instance="a",le="0.2048"}
        values: 0+100x240
      - series: footfall_log_sync_duration_seconds_bucket{instance="a",le="+Inf"}
        values: 0+100x240
    alert_rule_test:
      - { alertname: FootfallSlowSync, eval_time: 2h }
      - alertname: FootfallSlowSync
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Syncs of the journal take over 100 ms }

  - interval: 1m
    input_series:
      - series: footfall_log_disk_free_bytes{instance="a"}
        values: 100000000000-1000000x120 99880000000-500000000x120
    alert_rule_test:
      - { alertname: FootfallDiskFilling, eval_time: 2h }
      - alertname: FootfallDiskFilling
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: The disk will be full within two days }

  - interval: 1m
    input_series:
      - series: footfall_log_disk_free_bytes{instance="a"}
        values: 2200000000x120 2100000000x120
    alert_rule_test:
      - { alertname: FootfallDiskLow, eval_time: 2h }
      - alertname: FootfallDiskLow
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: The disk has less than 2 GiB left }

  - interval: 1m
    input_series:
      - series: footfall_log_damage_total{instance="a"}
        values: _x121 1x120
      - series: footfall_log_damage_total{instance="b"}
        values: 0x240
    alert_rule_test:
      - { alertname: FootfallDamage, eval_time: 2h }
      - alertname: FootfallDamage
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: Stored events failed their checksum }

  - interval: 1m
    input_series:
      - series: footfall_log_tier_errors_total{instance="a"}
        values: 0x110 1x9 1+1x120
    alert_rule_test:
      - { alertname: FootfallTierFailing, eval_time: 2h }
      - alertname: FootfallTierFailing
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: The tier cannot be brought up to date }

  - interval: 1m
    input_series:
      - series: footfall_group_lag_seconds{job="footfall",group="bi",topic="a"}
        values: 3000x120 3000+60x120
    alert_rule_test:
      - { alertname: FootfallGroupBehind, eval_time: 2h }
      - alertname: FootfallGroupBehind
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, job: footfall, group: bi }
            exp_annotations: { summary: The group bi is over an hour behind }

  - interval: 1m
    input_series:
      - series: footfall_group_stuck_partitions{job="footfall",group="bi",topic="a"}
        values: 0x120 1x120
    alert_rule_test:
      - { alertname: FootfallGroupStuck, eval_time: 2h }
      - alertname: FootfallGroupStuck
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, job: footfall, group: bi, topic: a }
            exp_annotations: { summary: The group bi cannot go on in a }

  - interval: 1m
    input_series:
      - series: footfall_export_failing{sink="lake"}
        values: 0x110 1x130
    alert_rule_test:
      - { alertname: FootfallExportFailing, eval_time: 2h }
      - alertname: FootfallExportFailing
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, sink: lake }
            exp_annotations: { summary: The export lake is failing }

  - interval: 1m
    input_series:
      - series: footfall_sessions_lag_seconds{instance="a"}
        values: 60x120 60+60x120
    alert_rule_test:
      - { alertname: FootfallSessionsBehind, eval_time: 2h }
      - alertname: FootfallSessionsBehind
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Visits are written late }

  - interval: 1m
    input_series:
      - series: footfall_process_open_fds{instance="a"}
        values: 800x120 900x120
      - series: footfall_process_max_fds{instance="a"}
        values: 1024x240
    alert_rule_test:
      - { alertname: FootfallOpenFiles, eval_time: 2h }
      - alertname: FootfallOpenFiles
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Footfall is close to its limit of open files }

  - interval: 1m
    input_series:
      - series: footfall_kafka_up{instance="a"}
        values: 1x120 0x120
      - series: footfall_spool_lag_seconds{instance="a"}
        values: 0x120 0+60x120
    alert_rule_test:
      - { alertname: FootfallKafkaDown, eval_time: 2h }
      - { alertname: FootfallSpoolBehind, eval_time: 2h }
      - alertname: FootfallKafkaDown
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: Kafka is not taking events }
      - alertname: FootfallSpoolBehind
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Events wait on a gateway's own disk }
