# Alerting rules for one Warren cluster. docs/monitoring.md says how to load them.
groups:
  - name: warren
    rules:
      - alert: WarrenHasNoLeader
        expr: (sum(warren_broker_leading) or vector(0)) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No broker leads, so no sandbox can be made or deleted.
          description: Check that a broker runs and that Redis answers.

      - alert: WarrenHasNoReadyHost
        expr: sum(warren_hosts{condition="ready"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host takes new sandboxes.
          description: "`warren node ls` says why."

      - alert: WarrenHostIsInTrouble
        expr: sum by (condition) (warren_hosts{condition=~"away|unfit"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Hosts that are {{ $labels.condition }}: {{ $value }}."
          description: "`warren node ls` says which, and `warren node rm` forgets one that is gone."

      - alert: WarrenRequestsAreFailing
        # Routes for any method carry the answers of users' own servers.
        expr: >
          sum(rate(warren_http_requests_total{status=~"5..", method!="*"}[5m]))
          / sum(rate(warren_http_requests_total{method!="*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail."

      - alert: WarrenSandboxesAreFailing
        expr: >
          sum by (reason) (increase(warren_sandboxes_ended_total{reason!~"deleted|deadline"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Sandboxes are ending with {{ $labels.reason }}."
          description: "`warren events` has each one's message."

      - alert: WarrenMemoryIsNearlyFull
        expr: sum(warren_used_memory_bytes) / sum(warren_capacity_memory_bytes) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the ready hosts' memory is given out."

      - alert: WarrenJobsAreStuck
        expr: sum(warren_jobs_queued) > 0 and sum(warren_jobs_running) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued and none runs.
          description: No host has room or the right labels, or their tenant is at its quota.

      - alert: WarrenIsShortOfDescriptors
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) warren_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its descriptors."
