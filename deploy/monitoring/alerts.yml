# Prometheus alert rules for Eddy services and eddypool. docs/runbook.md says what to do about each.
groups:
  - name: eddy
    rules:
      - alert: EddyErrors
        expr: >-
          sum by (job, instance) (rate(http_requests_total{status=~"5.."}[5m]))
          / sum by (job, instance) (rate(http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of requests fail.}

      - alert: EddySlowRoute
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, route, le)
          (rate(http_request_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The p99 of {{ $labels.route }} is over a second."}

      - alert: EddyLoopBlocked
        expr: increase(event_loop_stalls_total[5m]) > 3
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A loop keeps stalling.}

      - alert: EddyLoopSaturated
        expr: max by (job, instance) (rate(event_loop_busy_seconds_total[5m])) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A loop is over 90% busy.}

      - alert: EddyMemoryNearLimit
        expr: process_resident_memory_bytes / process_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Memory is past 80% of its limit.}

      - alert: EddyMemoryGrowing
        expr: predict_linear(process_resident_memory_bytes[1h], 6 * 3600) > process_memory_limit_bytes
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Memory will reach its limit within six hours.}

      - alert: EddyDescriptorsNearLimit
        expr: process_open_fds / process_max_fds > 0.8 and process_memory_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over 80% of the descriptors are open.}

      - alert: EddyPoolWaiters
        expr: eddy_pool_longest_wait_seconds > 0.5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Callers keep waiting for a connection to {{ $labels.database }}."}

      - alert: EddyDatabaseDown
        expr: eddy_pool_host_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.host }} cannot be reached."}

      - alert: EddyLaneFull
        expr: rate(lane_jobs_refused_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The lane {{ $labels.lane }} is refusing jobs."}
