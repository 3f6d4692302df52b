# Prometheus alert rules. The first assumes that the scrape job has "warmgate" in its name.
groups:
  - name: warmgate
    rules:
      - alert: WarmgateDown
        expr: up{job=~".*warmgate.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          description: "Check that it runs, and that the scrape has its token."
      - alert: WarmgateHasNoEndpoint
        expr: sum by (job, instance) (warmgate_endpoint_up + warmgate_endpoint_warming) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No endpoint of {{ $labels.instance }} takes calls."
          description: "The console gives each endpoint's cause."
      - alert: WarmgateEndpointOut
        expr: warmgate_endpoint_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Endpoint {{ $labels.endpoint }} of {{ $labels.instance }} is not up."
          description: "It is down, loading or drained. The console says which, and why."
      - alert: WarmgateCallsFail
        expr: >-
          sum by (job, instance) (rate(warmgate_request_failures_total{reason!="upstream_rejected"}[5m]))
          / sum by (job, instance) (rate(warmgate_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.instance }} fail."
          description: "Run warmgate journal tail DIR --terminal failed."
      - alert: WarmgateCannotServe
        expr: >-
          sum by (job, instance, reason) (rate(warmgate_request_refusals_total{reason=~"engine_unavailable|journal_unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing calls with {{ $labels.reason }}."
          description: "A route has no endpoint that is up, or a strict journal cannot be written. The log says which."
      - alert: WarmgateOverloaded
        expr: >-
          sum by (job, instance) (rate(warmgate_request_refusals_total{reason=~"engine_busy|queue_timeout|slo_unreachable|displaced|memory_pressure"}[5m]))
          / sum by (job, instance) (rate(warmgate_requests_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns away {{ $value | humanizePercentage }} of its calls for lack of room."
          description: "Add engines or a fallback, or lower the load."
      - alert: WarmgatePrewarmsRefused
        expr: >-
          sum by (job, instance) (rate(warmgate_prewarms_total{ended="refused"}[15m]))
          / sum by (job, instance) (rate(warmgate_prewarms_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most pre-warms of {{ $labels.instance }} are refused, so bursts go out cold."
          description: "Run warmgate preflight -c FILE."
      - alert: WarmgateJournalDropsRecords
        expr: increase(warmgate_journal_rows_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The journal of {{ $labels.instance }} is losing records."
          description: "Its disk is full, failing or too slow. The log says which."
      - alert: WarmgateJournalNotDurable
        expr: >-
          increase(warmgate_journal_endings_unsynced_total[10m]) > 0
          or increase(warmgate_owners_unsynced_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} ends responses before their records are on the disk."
          description: "Its disk fails, or takes over 250 ms to sync. A crash now could lose them."
      - alert: WarmgateReloadRejected
        expr: warmgate_last_reload_rejected > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has rejected its last reload, and still runs the config before."
          description: "Its log says why. Some changes need a restart."
      - alert: WarmgateLostItsCluster
        expr: max_over_time(warmgate_cluster_up[1d]) - warmgate_cluster_up > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} no longer shares warmth through Redis."
          description: "Calls go on, but prefixes may be paid for twice. /v1/load has the cause."
      - alert: WarmgateDropsSpans
        expr: rate(warmgate_spans_total{outcome="dropped"}[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} cannot hand all its spans to the collector."
          description: "Mend the collector, or lower tracing.sample."
