# promtool test rules deploy/prometheus/rules_test.yml
# Each case has a series that should ring and a near miss that should not.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a process that stays down, but not one that restarts once
    interval: 1m
    input_series:
      - {series: 'up{job="socioscope", instance="a"}', values: 1 0x10}
      - {series: 'up{job="socioscope", instance="b"}', values: 1x5 0x3 1}
      - {series: 'up{job="other", instance="c"}', values: 0x11}
      - {series: 'process_start_time_seconds{job="socioscope", instance="a"}', values: 0+60x8}
      - {series: 'process_start_time_seconds{job="socioscope", instance="b"}', values: 0x5 400x3}
    alert_rule_test:
      - eval_time: 8m
        alertname: SocioscopeDown
        exp_alerts:
          - exp_labels: {job: socioscope, instance: a, severity: critical}
            exp_annotations:
              summary: a does not answer.
              action: Read the end of its log. After exit status 78, mend what the last line names and start it again.
    promql_expr_test:
      - expr: &firing sum by (alertname, job, instance, source, outcome, subscriber) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="SocioscopeDown", job="socioscope", instance="a"}', value: 1}
          - {labels: '{alertname="SocioscopeRestarting", job="socioscope", instance="a"}', value: 1}

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="SocioscopeMissing"}', value: 1}]

  - name: workers without an analyser, and a worker that is down for longer than a publish
    interval: 1m
    input_series:
      - &alive {series: 'up{job="socioscope"}', values: 1x70}
      - {series: 'socioscope_worker_up{job="alone", instance="a"}', values: 1 0 0 0 1 0 0 0 1 0 0 0 0}
      - {series: 'socioscope_worker_up{job="whole", instance="b"}', values: 1 0x12}
      - {series: 'socioscope_info{job="whole", instance="c"}', values: 1x12}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="SocioscopeAnalyserMissing", job="alone"}', value: 1}
          - {labels: '{alertname="SocioscopeWorkerDown", job="whole", instance="b"}', value: 1}

  - name: faults that the daemon reports, but not those that pass
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_reload_ok{instance="a"}', values: 0x10}
      - {series: 'socioscope_reload_ok{instance="b"}', values: 1x7 0x2}
      - {series: 'socioscope_disk_full{instance="a"}', values: 1x10}
      - {series: 'socioscope_disk_full{instance="b"}', values: 0x9 1}
      - {series: 'socioscope_source_up{source="gone"}', values: 0x10}
      - {series: 'socioscope_source_up{source="reconnecting"}', values: 1x7 0x2}
      - {series: 'socioscope_delivery_oldest_seconds{subscriber="stuck"}', values: 900+60x10}
      - {series: 'socioscope_delivery_oldest_seconds{subscriber="retrying"}', values: 0+60x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SocioscopeReloadRefused", instance="a"}', value: 1}
          - {labels: '{alertname="SocioscopeDiskFull", instance="a"}', value: 1}
          - {labels: '{alertname="SocioscopeSourceDown", source="gone"}', value: 1}
          - {labels: '{alertname="SocioscopeDeliveryStuck", subscriber="stuck"}', value: 1}

  - name: a disk that is nearly full or will be in two days, but not one that fills slowly
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_disk_free_bytes{instance="small"}', values: 100000000x70}
      - {series: 'socioscope_disk_free_bytes{instance="fast"}', values: 10000000000-5000000x70}
      - {series: 'socioscope_disk_free_bytes{instance="slow"}', values: 10000000000-1000000x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="SocioscopeDiskFilling", instance="small"}', value: 1}
          - {labels: '{alertname="SocioscopeDiskFilling", instance="fast"}', value: 1}

  - name: silence for longer than a window, and a source that has never spoken
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_window_seconds{instance="hourly"}', values: 3600x70}
      - {series: 'socioscope_window_seconds{instance="daily"}', values: 86400x70}
      - {series: 'socioscope_source_last_record_timestamp_seconds{instance="hourly", source="quiet"}', values: 0x70}
      - {series: 'socioscope_source_last_record_timestamp_seconds{instance="hourly", source="busy"}', values: 0+60x70}
      - {series: 'socioscope_source_last_record_timestamp_seconds{instance="daily", source="quiet"}', values: 0x70}
      - {series: 'socioscope_records_total{source="new", outcome="counted"}', values: 0x70}
      - {series: 'socioscope_records_total{source="busy", outcome="counted"}', values: 0+60x70}
      - {series: 'socioscope_records_total{source="busy", outcome="late"}', values: 0x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 55m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="SocioscopeSourceSilent", instance="hourly", source="quiet"}', value: 1}
          - {labels: '{alertname="SocioscopeSourceEmpty", source="new"}', value: 1}

  - name: backlogs that grow, but not those that shrink or are small
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_source_lag_seconds{source="slipping"}', values: 2000+10x30}
      - {series: 'socioscope_source_lag_seconds{source="catching up"}', values: 90000-600x30}
      - {series: 'socioscope_source_lag_seconds{source="near"}', values: 5+1x30}
      - {series: 'socioscope_windows_waiting{instance="stuck"}', values: 2x30}
      - {series: 'socioscope_windows_waiting{instance="catching up"}', values: 400-10x30}
      - {series: 'socioscope_windows_waiting{instance="idle"}', values: 0x28 1 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SocioscopeSourceLagging", source="slipping"}', value: 1}
          - {labels: '{alertname="SocioscopeAnalysisStuck", instance="stuck"}', value: 1}

  - name: a large share of records lost, but not a small share or a handful
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_records_total{source="broken", outcome="counted"}', values: 0+80x40}
      - {series: 'socioscope_records_total{source="broken", outcome="rejected"}', values: 0+10x40}
      - {series: 'socioscope_records_total{source="broken", outcome="late"}', values: 0+10x40}
      - {series: 'socioscope_records_total{source="sound", outcome="counted"}', values: 0+500x40}
      - {series: 'socioscope_records_total{source="sound", outcome="repost"}', values: 0+500x40}
      - {series: 'socioscope_records_total{source="sound", outcome="rejected"}', values: 0+10x40}
      - {series: 'socioscope_records_total{source="thin", outcome="counted"}', values: 0+1x40}
      - {series: 'socioscope_records_total{source="thin", outcome="rejected"}', values: 0+0.25x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="SocioscopeRecordsLost", source="broken", outcome="rejected"}', value: 1}
          - {labels: '{alertname="SocioscopeRecordsLost", source="broken", outcome="late"}', value: 1}

  - name: a watermark that stands still, but not one that is old and moving, or new
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_watermark_timestamp_seconds{instance="stuck"}', values: 100x70}
      - {series: 'socioscope_watermark_timestamp_seconds{instance="moving"}', values: 0+1x70}
      - {series: 'socioscope_watermark_timestamp_seconds{instance="new"}', values: _x50 100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="SocioscopeWatermarkStuck", instance="stuck"}', value: 1}]

  - name: refits that keep failing, but not one failure or a recovery
    interval: 1m
    input_series:
      - *alive
      - {series: 'socioscope_refit_failures_total{instance="failing", signal="a"}', values: 0x10 1x10 2x20}
      - {series: 'socioscope_refit_converged{instance="failing", signal="a"}', values: 1x10 0x31}
      - {series: 'socioscope_refit_failures_total{instance="once", signal="a"}', values: 0x10 1x31}
      - {series: 'socioscope_refit_converged{instance="once", signal="a"}', values: 1x10 0x31}
      - {series: 'socioscope_refit_failures_total{instance="recovered", signal="a"}', values: 0x10 1x10 2x20}
      - {series: 'socioscope_refit_converged{instance="recovered", signal="a"}', values: 1x10 0x20 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="SocioscopeRefitsFailing", instance="failing"}', value: 1}]
