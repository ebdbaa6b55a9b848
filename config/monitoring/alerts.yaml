# The job is the name of the metrics Service, and the chart puts its own there. alerts.test.yaml tests each rule.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: reins}
spec:
  groups:
  - name: reins
    rules:
    - alert: ReinsHasNoLeader
      expr: absent(reins_leader{job="reins-metrics"} == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: No operator leads, so no run moves. Look at the pods and their logs.
    - alert: ReinsHasSeveralLeaders
      expr: sum(reins_leader{job="reins-metrics"}) > 1
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: Several operators lead. Give them all --leader-elect and the same lease.
    - alert: ReinsReplicaIsDown
      expr: up{job="reins-metrics"} == 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: "The pod {{ $labels.pod }} does not answer, so there may be no standby."
    - alert: ReinsReconcilesFail
      expr: >-
        sum by (controller) (rate(reins_reconciles_total{job="reins-metrics", result="error"}[10m]))
        / sum by (controller) (rate(reins_reconciles_total{job="reins-metrics"}[10m])) > 0.1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Over 10% of the reconciles of {{ $labels.controller }} fail. The operator's log says why."
    - alert: ReinsQueueIsLong
      expr: max by (controller) (reins_queue_depth{job="reins-metrics"}) > 100
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Over 100 objects wait for {{ $labels.controller }}. Give the operator more CPU, or shard it."
    - alert: ReinsApiCallsFail
      expr: >-
        sum(rate(reins_api_calls_total{job="reins-metrics", code=~"0|429|5.."}[10m]))
        / sum(rate(reins_api_calls_total{job="reins-metrics"}[10m])) > 0.05
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Over 5% of the calls to API servers get no reply, an error, or are throttled.
    - alert: ReinsApiIsSlow
      expr: >-
        sum(rate(reins_api_call_duration_seconds_sum{job="reins-metrics"}[10m]))
        / sum(rate(reins_api_call_duration_seconds_count{job="reins-metrics"}[10m])) > 1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A call to an API server takes over a second on average.
    - alert: ReinsRunsWaitForLocks
      expr: sum(reins_lock_waiters{job="reins-metrics"}) > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: Runs have waited for locks for an hour. The holder may be waiting for a person.
    # RolledBack is left out: that target is healthy, and the Pipeline's notifications tell its team.
    - alert: ReinsRunFailed
      expr: sum(increase(reins_runs_total{job="reins-metrics", phase="Failed"}[15m])) > 0
      labels: {severity: info}
      annotations:
        summary: A run failed and was not rolled back. Find it with kubectl get rrun -A.
    - alert: ReinsNotificationsFail
      expr: sum(increase(reins_notifications_total{job="reins-metrics", result="failed"}[15m])) > 0
      labels: {severity: warning}
      annotations:
        summary: A notification could not be delivered. Check its Connector.
    - alert: ReinsTargetHasDrifted
      expr: sum(reins_drift_targets{job="reins-metrics", state="drifted"}) > 0
      for: 15m
      labels: {severity: info}
      annotations:
        summary: Someone has edited or deleted a deployed object. Find it with reins status -A.
    - alert: ReinsTargetIsUnhealthy
      expr: sum(reins_drift_targets{job="reins-metrics", state="unhealthy"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: A deployed workload is unhealthy. Find it with reins status -A.
    - alert: ReinsTargetIsNotChecked
      expr: sum(reins_drift_targets{job="reins-metrics", state="unknown"}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A target cannot be checked for drift. Find it with reins status -A, and the cause with reins diff.
