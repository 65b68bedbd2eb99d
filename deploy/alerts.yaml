# Prometheus alerting rules. Name this file under `rule_files`.
groups:
  - name: sepnet
    rules:
      - alert: SepnetDecisionsLost
        expr: increase(sepnet_decisions_total{outcome="lost"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Decisions of {{ $labels.model }} are served but not logged. Check the disk.
      - alert: SepnetPolicyAtItsLimit
        expr: min_over_time(sepnet_policy_slide[10m]) == 1
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} of {{ $labels.model }} is at the last ray that its bounds allow. Add replicas, or ease it.
      - alert: SepnetOverspent
        expr: sepnet_policy_overspend > 0.05
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The policy {{ $labels.policy }} of {{ $labels.model }} is past its bound on {{ $labels.metric }}. See /live.
      - alert: SepnetOverloaded
        expr: rate(sepnet_errors_total{code="overloaded"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests are being refused for lack of time. Add replicas.
      - alert: SepnetKeysUnreadable
        expr: sepnet_keys_unreadable > 0
        labels: {severity: critical}
        annotations:
          summary: The file of keys cannot be read, so a key that was removed may still work.
      - alert: SepnetDrift
        expr: sepnet_drifted == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} {{ $labels.column }} of {{ $labels.model }} has drifted. See /drift.
      - alert: SepnetBundleRefused
        expr: sepnet_bundle_refused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A new version of {{ $labels.model }} was refused. See /models.
      - alert: SepnetPolicyNotMet
        expr: sepnet_unmet_policies > 0
        labels: {severity: critical}
        annotations:
          summary: Requests for a policy of {{ $labels.model }} fail. See /models, or run sepnet rollback.
      - alert: SepnetStoreUnavailable
        expr: sepnet_store_unavailable > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The models' store cannot be reached, so no new replica can start.
