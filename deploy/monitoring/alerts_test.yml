# For `promtool test rules`. Each series is healthy for 20 minutes, and then is not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: http_requests_total{job="shop",instance="a",status="200"}
        values: 0+90x120
      - series: http_requests_total{job="shop",instance="a",status="503"}
        values: 0+0x20 0+10x99
    alert_rule_test:
      - {alertname: EddyErrors, eval_time: 20m}
      - alertname: EddyErrors
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical}
            exp_annotations: {summary: "Over 5% of requests fail."}

  - interval: 1m
    input_series:
      - series: http_request_duration_seconds_bucket{job="shop",instance="a",route="/orders",le="1"}
        values: 0+60x20 1200+0x99
      - series: http_request_duration_seconds_bucket{job="shop",instance="a",route="/orders",le="2.5"}
        values: 0+60x120
      - series: http_request_duration_seconds_bucket{job="shop",instance="a",route="/orders",le="+Inf"}
        values: 0+60x120
    alert_rule_test:
      - {alertname: EddySlowRoute, eval_time: 20m}
      - alertname: EddySlowRoute
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning, route: /orders}
            exp_annotations: {summary: "The p99 of /orders is over a second."}

  - interval: 1m
    input_series:
      - series: event_loop_stalls_total{job="shop",instance="a"}
        values: 1+0x20 1+2x99
    alert_rule_test:
      - {alertname: EddyLoopBlocked, eval_time: 20m}
      - alertname: EddyLoopBlocked
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: "A loop keeps stalling."}

  - interval: 1m
    input_series:
      - series: event_loop_busy_seconds_total{job="shop",instance="a",loop="0"}
        values: 0+30x20 600+58x99
    alert_rule_test:
      - {alertname: EddyLoopSaturated, eval_time: 20m}
      - alertname: EddyLoopSaturated
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: "A loop is over 90% busy."}

  - interval: 1m
    input_series:
      - series: process_resident_memory_bytes{job="shop",instance="a"}
        values: 70+0x20 85+0x99
      - series: process_memory_limit_bytes{job="shop",instance="a"}
        values: 100+0x120
    alert_rule_test:
      - {alertname: EddyMemoryNearLimit, eval_time: 20m}
      - alertname: EddyMemoryNearLimit
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical}
            exp_annotations: {summary: "Memory is past 80% of its limit."}

  - interval: 1m
    input_series:
      - series: process_resident_memory_bytes{job="shop",instance="a"}
        values: 100+0x20 100+5x99
      - series: process_memory_limit_bytes{job="shop",instance="a"}
        values: 1000+0x120
    alert_rule_test:
      - {alertname: EddyMemoryGrowing, eval_time: 20m}
      - alertname: EddyMemoryGrowing
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: "Memory will reach its limit within six hours."}

  - interval: 1m
    input_series:
      - series: process_open_fds{job="shop",instance="a"}
        values: 10+0x20 90+0x99
      - series: process_max_fds{job="shop",instance="a"}
        values: 100+0x120
      - series: process_memory_limit_bytes{job="shop",instance="a"}
        values: 100+0x120
    alert_rule_test:
      - {alertname: EddyDescriptorsNearLimit, eval_time: 20m}
      - alertname: EddyDescriptorsNearLimit
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: "Over 80% of the descriptors are open."}

  - interval: 1m
    input_series:
      - series: eddy_pool_longest_wait_seconds{job="shop",instance="a",database="shop"}
        values: 0.01+0x20 2+0x99
    alert_rule_test:
      - {alertname: EddyPoolWaiters, eval_time: 20m}
      - alertname: EddyPoolWaiters
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning, database: shop}
            exp_annotations: {summary: "Callers keep waiting for a connection to shop."}

  - interval: 1m
    input_series:
      - series: eddy_pool_host_up{job="shop",instance="a",host="db:5432"}
        values: 1+0x20 0+0x99
    alert_rule_test:
      - {alertname: EddyDatabaseDown, eval_time: 20m}
      - alertname: EddyDatabaseDown
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical, host: "db:5432"}
            exp_annotations: {summary: "db:5432 cannot be reached."}

  - interval: 1m
    input_series:
      - series: lane_jobs_refused_total{job="shop",instance="a",lane="cpu"}
        values: 0+0x20 0+3x99
    alert_rule_test:
      - {alertname: EddyLaneFull, eval_time: 20m}
      - alertname: EddyLaneFull
        eval_time: 119m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning, lane: cpu}
            exp_annotations: {summary: "The lane cpu is refusing jobs."}
