# For `promtool test rules`, beside a rules.json that holds the spec of alerts.yaml.
rule_files: [rules.json]
tests:
- name: a healthy pair raises nothing, through a failover, a rollback and routine errors
  interval: 1m
  input_series:
  - {series: 'up{job="reins-metrics", pod="a"}', values: 1x30 0x3 1x90}
  - {series: 'reins_leader{job="reins-metrics", pod="a"}', values: 1x30 0x90}
  - {series: 'reins_leader{job="reins-metrics", pod="b"}', values: 0x33 1x90}
  - {series: 'reins_leader{job="another-shard", pod="c"}', values: 1x120}
  - {series: 'reins_reconciles_total{job="reins-metrics", controller="runs", result="ok"}', values: 0+95x120}
  - {series: 'reins_reconciles_total{job="reins-metrics", controller="runs", result="error"}', values: 0+5x120}
  - {series: 'reins_queue_depth{job="reins-metrics", controller="runs"}', values: 500x10 20x110}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="200"}', values: 0+50x120}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="404"}', values: 0+25x120}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="409"}', values: 0+25x120}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="500"}', values: 0+1x120}
  - {series: 'reins_api_call_duration_seconds_sum{job="reins-metrics"}', values: 0+5x120}
  - {series: 'reins_api_call_duration_seconds_count{job="reins-metrics"}', values: 0+100x120}
  - {series: 'reins_lock_waiters{job="reins-metrics"}', values: 3x50 0x70}
  - {series: 'reins_runs_total{job="reins-metrics", phase="RolledBack"}', values: 0+1x120}
  - {series: 'reins_runs_total{job="reins-metrics", phase="Failed"}', values: 0x120}
  - {series: 'reins_notifications_total{job="reins-metrics", result="sent"}', values: 0+1x120}
  - {series: 'reins_notifications_total{job="reins-metrics", result="failed"}', values: 0x120}
  - {series: 'reins_drift_targets{job="reins-metrics", state="watched"}', values: 9x120}
  - {series: 'reins_drift_targets{job="reins-metrics", state="drifted"}', values: 1x10 0x110}
  - {series: 'reins_drift_targets{job="reins-metrics", state="unhealthy"}', values: 1x3 0x117}
  - {series: 'reins_drift_targets{job="reins-metrics", state="unknown"}', values: 1x20 0x100}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

- name: a standby alone is no leader
  interval: 1m
  input_series:
  - {series: 'reins_leader{job="reins-metrics", pod="a"}', values: 0x20}
  - {series: 'reins_leader{job="another-shard", pod="c"}', values: 1x20}
  - {series: 'up{job="reins-metrics", pod="b"}', values: 0x20}
  alert_rule_test:
  - alertname: ReinsReplicaIsDown
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, job: reins-metrics, pod: b}
      exp_annotations: {summary: "The pod b does not answer, so there may be no standby."}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 6m
    exp_samples: [{labels: '{alertname="ReinsHasNoLeader"}', value: 1}]

- name: with no pod at all there is no leader either
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 6m
    exp_samples: [{labels: '{alertname="ReinsHasNoLeader"}', value: 1}]

- name: each fault raises its alert
  interval: 1m
  input_series:
  - {series: 'reins_leader{job="reins-metrics", pod="a"}', values: 1x70}
  - {series: 'reins_leader{job="reins-metrics", pod="b"}', values: 1x70}
  - {series: 'reins_reconciles_total{job="reins-metrics", controller="runs", result="ok"}', values: 0+80x70}
  - {series: 'reins_reconciles_total{job="reins-metrics", controller="runs", result="error"}', values: 0+20x70}
  - {series: 'reins_reconciles_total{job="reins-metrics", controller="actions", result="ok"}', values: 0+900x70}
  - {series: 'reins_queue_depth{job="reins-metrics", controller="runs"}', values: 101x70}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="200"}', values: 0+94x70}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="0"}', values: 0+2x70}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="429"}', values: 0+2x70}
  - {series: 'reins_api_calls_total{job="reins-metrics", code="503"}', values: 0+2x70}
  - {series: 'reins_api_call_duration_seconds_sum{job="reins-metrics"}', values: 0+150x70}
  - {series: 'reins_api_call_duration_seconds_count{job="reins-metrics"}', values: 0+100x70}
  - {series: 'reins_lock_waiters{job="reins-metrics"}', values: 1x70}
  - {series: 'reins_runs_total{job="reins-metrics", phase="Failed"}', values: 0x60 1x10}
  - {series: 'reins_notifications_total{job="reins-metrics", result="failed"}', values: 0x60 1x10}
  - {series: 'reins_drift_targets{job="reins-metrics", state="drifted"}', values: 1x70}
  - {series: 'reins_drift_targets{job="reins-metrics", state="unhealthy"}', values: 1x70}
  - {series: 'reins_drift_targets{job="reins-metrics", state="unknown"}', values: 1x70}
  promql_expr_test:
  - expr: count by (alertname, controller) (ALERTS{alertstate="firing"})
    eval_time: 65m
    exp_samples:
    - {labels: '{alertname="ReinsHasSeveralLeaders"}', value: 1}
    - {labels: '{alertname="ReinsReconcilesFail", controller="runs"}', value: 1}
    - {labels: '{alertname="ReinsQueueIsLong", controller="runs"}', value: 1}
    - {labels: '{alertname="ReinsApiCallsFail"}', value: 1}
    - {labels: '{alertname="ReinsApiIsSlow"}', value: 1}
    - {labels: '{alertname="ReinsRunsWaitForLocks"}', value: 1}
    - {labels: '{alertname="ReinsRunFailed"}', value: 1}
    - {labels: '{alertname="ReinsNotificationsFail"}', value: 1}
    - {labels: '{alertname="ReinsTargetHasDrifted"}', value: 1}
    - {labels: '{alertname="ReinsTargetIsUnhealthy"}', value: 1}
    - {labels: '{alertname="ReinsTargetIsNotChecked"}', value: 1}
