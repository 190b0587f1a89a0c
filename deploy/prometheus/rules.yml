# The daemon's own health. Surges and changes are incidents, which it sends to its subscribers itself.
groups:
  - name: socioscope-process
    rules:
      - alert: SocioscopeDown
        expr: up{job=~"socioscope.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: Read the end of its log. After exit status 78, mend what the last line names and start it again.

      - alert: SocioscopeMissing
        expr: absent(up{job=~"socioscope.*"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no socioscope target.
          action: Check that it is deployed, and that the name of its scrape job starts with socioscope.

      - alert: SocioscopeAnalyserMissing
        expr: count by (job) (socioscope_worker_up) unless count by (job) (socioscope_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has counting workers and no analyser."
          action: Start the analyser, or see why it is not scheduled. The tallies wait in Kafka for keep_texts.

      - alert: SocioscopeRestarting
        expr: changes(process_start_time_seconds{job=~"socioscope.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in 30 minutes."
          action: Look for "stage failed" in its log, and for a memory limit that it has reached.

      - alert: SocioscopeReloadRefused
        expr: socioscope_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration, and would not start with it."
          action: Run socioscope check, mend the file and send SIGHUP again.

      - alert: SocioscopeDiskFull
        expr: socioscope_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped reading because its disk is full."
          action: Make room or grow the volume. It carries on by itself.

      - alert: SocioscopeDiskFilling
        expr: >-
          socioscope_disk_free_bytes < 256 * 2^20
          or (socioscope_disk_free_bytes and predict_linear(socioscope_disk_free_bytes[6h], 2 * 86400) < 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left, and may soon run out."
          action: Grow the volume, or shorten keep_texts or keep_results and send SIGHUP.

  - name: socioscope-sources
    rules:
      - alert: SocioscopeSourceDown
        expr: socioscope_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The source {{ $labels.source }} is down."
          action: The outage incident on the page gives the cause. It reconnects by itself, unless that says to restart.

      - alert: SocioscopeSourceSilent
        expr: >-
          time() - socioscope_source_last_record_timestamp_seconds
          > ignoring (source) group_left clamp_min(socioscope_window_seconds, 1800)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has given nothing for {{ $value | humanizeDuration }}."
          action: Check whatever writes to the topic or file.

      - alert: SocioscopeSourceEmpty
        expr: sum without (outcome) (socioscope_records_total) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has never given a record."
          action: Check the name of the topic or file, and start whatever should write to it.

      - alert: SocioscopeSourceLagging
        # A backlog that is shrinking needs nobody.
        expr: socioscope_source_lag_seconds > 1800 and deriv(socioscope_source_lag_seconds[15m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} is {{ $value | humanizeDuration }} behind, and not catching up."
          action: If a core is saturated, add counting workers. Otherwise the producer or one of its partitions is behind.

      - alert: SocioscopeRecordsLost
        expr: >-
          rate(socioscope_records_total{outcome=~"rejected|late"}[30m])
          / ignoring (outcome) group_left sum without (outcome) (rate(socioscope_records_total[30m])) > 0.05
          and increase(socioscope_records_total[30m]) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.source }} are {{ $labels.outcome }}."
          action: If rejected, read the reasons on the page and mend the producer or set column. If late, lengthen grace.

      - alert: SocioscopeWorkerDown
        # It also reads 0 for the moment that each tally takes to publish.
        expr: max_over_time(socioscope_worker_up[5m]) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The counting worker {{ $labels.instance }} cannot read or publish."
          action: Check the brokers, and the worker's log. Its offsets stay behind what it has not published.

  - name: socioscope-analysis
    rules:
      - alert: SocioscopeWatermarkStuck
        expr: >-
          changes(socioscope_watermark_timestamp_seconds[1h]) == 0
          and socioscope_watermark_timestamp_seconds offset 1h
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Event time has stood still for an hour on {{ $labels.instance }}, so no window closes."
          action: Find the source with the largest lag. Mend it, or restart without it.

      - alert: SocioscopeAnalysisStuck
        expr: socioscope_windows_waiting > 0 and delta(socioscope_windows_waiting[10m]) >= 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "Analysis is not catching up on {{ $labels.instance }}. Windows waiting: {{ $value }}."
          action: Give it more CPU, or shorten horizon or watch fewer signals. Alerts are late until it catches up.

      - alert: SocioscopeRefitsFailing
        # The latest refit failed too, so a single failure does not ring for a day.
        expr: >-
          count without (signal) (increase(socioscope_refit_failures_total[1d]) > 1.5 and socioscope_refit_converged == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Maps are out of date on {{ $labels.instance }}. Signals whose refits keep failing: {{ $value }}."
          action: The log names each signal and its cause. Surge alerts do not depend on the maps.

      - alert: SocioscopeDeliveryStuck
        expr: socioscope_delivery_oldest_seconds > 900
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An alert for {{ $labels.subscriber }} has waited {{ $value | humanizeDuration }}."
          action: The log gives the destination's answer. Mend it, or change the subscriber and send SIGHUP.
