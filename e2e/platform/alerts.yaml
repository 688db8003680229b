# Cases for `promtool test rules`. Each alert is quiet at first, and fires once its trouble has lasted.
rule_files: [rules.json]
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="slipway-system/slipway-controller-manager"}', values: 0+0x90}
  promql_expr_test:
  - {eval_time: 4m, expr: &ManagerDown 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ManagerDown", alertstate="firing"})'}
  - {eval_time: 7m, expr: *ManagerDown, exp_samples: [{labels: '{}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'leader_election_master_status{job="slipway-system/slipway-controller-manager", name="l"}', values: 0+0x90}
  promql_expr_test:
  - {eval_time: 14m, expr: &NoLeader 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="NoLeader", alertstate="firing"})'}
  - {eval_time: 17m, expr: *NoLeader, exp_samples: [{labels: '{name="l"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_controllers_held{job="slipway-system/slipway-controller-manager"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &ControllersHeld 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ControllersHeld", alertstate="firing"})'}
  - {eval_time: 62m, expr: *ControllersHeld, exp_samples: [{labels: '{}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'controller_runtime_reconcile_errors_total{job="slipway-system/slipway-controller-manager", controller="machine"}', values: 0+60x90}
  promql_expr_test:
  - {eval_time: 29m, expr: &ReconcileErrors 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ReconcileErrors", alertstate="firing"})'}
  - {eval_time: 40m, expr: *ReconcileErrors, exp_samples: [{labels: '{controller="machine"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'controller_runtime_webhook_requests_total{job="slipway-system/slipway-controller-manager", code="500"}', values: 0+1x90}
  promql_expr_test:
  - {eval_time: 9m, expr: &WebhookErrors 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="WebhookErrors", alertstate="firing"})'}
  - {eval_time: 12m, expr: *WebhookErrors, exp_samples: [{labels: '{}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_webhook_certificate_expiration_timestamp_seconds{job="slipway-system/slipway-controller-manager"}', values: 86400+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &CertificateExpiring 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="CertificateExpiring", alertstate="firing"})'}
  - {eval_time: 62m, expr: *CertificateExpiring, exp_samples: [{labels: '{}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_machines{phase="Failed"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 14m, expr: &MachinesFailed 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="MachinesFailed", alertstate="firing"})'}
  - {eval_time: 17m, expr: *MachinesFailed, exp_samples: [{labels: '{phase="Failed"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_machines{phase="Provisioning"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &MachinesNotStarting 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="MachinesNotStarting", alertstate="firing"})'}
  - {eval_time: 62m, expr: *MachinesNotStarting, exp_samples: [{labels: '{phase="Provisioning"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_machines{phase="Deleting"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &MachinesNotLeaving 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="MachinesNotLeaving", alertstate="firing"})'}
  - {eval_time: 62m, expr: *MachinesNotLeaving, exp_samples: [{labels: '{phase="Deleting"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_unready_machines{namespace="a", cluster="b", pool="c", pod="x"}', values: 2+0x90}
  - {series: 'slipway_unready_machines{namespace="a", cluster="b", pool="c", pod="y"}', values: 2+0x90}
  promql_expr_test:
  - {eval_time: 14m, expr: &MachinesNotReady 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="MachinesNotReady", alertstate="firing"})'}
  - {eval_time: 17m, expr: *MachinesNotReady, exp_samples: [{labels: '{namespace="a", cluster="b", pool="c"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_pool_desired_machines{namespace="a", cluster="b", pool="c"}', values: 2+0x90}
  - {series: 'slipway_pool_available_machines{namespace="a", cluster="b", pool="c"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &PoolShort 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="PoolShort", alertstate="firing"})'}
  - {eval_time: 62m, expr: *PoolShort, exp_samples: [{labels: '{namespace="a", cluster="b", pool="c"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_pool_stalled{namespace="a", cluster="b", pool="c"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 4m, expr: &RolloutStalled 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="RolloutStalled", alertstate="firing"})'}
  - {eval_time: 7m, expr: *RolloutStalled, exp_samples: [{labels: '{namespace="a", cluster="b", pool="c"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_cluster_unreachable{namespace="a", cluster="b"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 4m, expr: &ClusterUnreachable 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ClusterUnreachable", alertstate="firing"})'}
  - {eval_time: 7m, expr: *ClusterUnreachable, exp_samples: [{labels: '{namespace="a", cluster="b"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_control_plane_missing_members{namespace="a", cluster="b"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 29m, expr: &ControlPlaneShort 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ControlPlaneShort", alertstate="firing"})'}
  - {eval_time: 32m, expr: *ControlPlaneShort, exp_samples: [{labels: '{namespace="a", cluster="b"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_control_plane_certificate_expiry_timestamp_seconds{namespace="a", cluster="b", certificate="members"}', values: 86400+0x90}
  - {series: 'slipway_control_plane_certificate_expiry_timestamp_seconds{namespace="a", cluster="b", certificate="authorities"}', values: 9000000+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &ClusterCertificateExpiring 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ClusterCertificateExpiring", alertstate="firing"})'}
  - {eval_time: 62m, expr: *ClusterCertificateExpiring, exp_samples: [{labels: '{namespace="a", cluster="b", certificate="members"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_repairs_blocked{namespace="a", cluster="b", pool="c"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 14m, expr: &RepairsBlocked 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="RepairsBlocked", alertstate="firing"})'}
  - {eval_time: 17m, expr: *RepairsBlocked, exp_samples: [{labels: '{namespace="a", cluster="b", pool="c"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_addon_failed{namespace="a", cluster="b", addon="c"}', values: 1+0x90}
  promql_expr_test:
  - {eval_time: 14m, expr: &AddonFailed 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="AddonFailed", alertstate="firing"})'}
  - {eval_time: 17m, expr: *AddonFailed, exp_samples: [{labels: '{namespace="a", cluster="b", addon="c"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_provider_ready{provider="a"}', values: 0+0x90}
  promql_expr_test:
  - {eval_time: 4m, expr: &ProviderNotReady 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ProviderNotReady", alertstate="firing"})'}
  - {eval_time: 7m, expr: *ProviderNotReady, exp_samples: [{labels: '{provider="a"}', value: 1}]}
- interval: 1m
  input_series:
  - {series: 'slipway_provider_leaked_servers{provider="a"}', values: 2+0x90}
  promql_expr_test:
  - {eval_time: 59m, expr: &ServersLeaked 'sum without (alertname, alertstate, operator, severity) (ALERTS{alertname="ServersLeaked", alertstate="firing"})'}
  - {eval_time: 62m, expr: *ServersLeaked, exp_samples: [{labels: '{provider="a"}', value: 1}]}
# A healthy fleet raises none.
- interval: 1m
  input_series:
  - {series: 'up{job="slipway-system/slipway-controller-manager"}', values: 1+0x90}
  - {series: 'leader_election_master_status{job="slipway-system/slipway-controller-manager", name="l", pod="x"}', values: 1+0x90}
  - {series: 'leader_election_master_status{job="slipway-system/slipway-controller-manager", name="l", pod="y"}', values: 0+0x90}
  - {series: 'slipway_machines{phase="Running"}', values: 2+0x90}
  - {series: 'slipway_machines{phase="Failed"}', values: 0+0x90}
  - {series: 'slipway_unready_machines{namespace="a", cluster="b", pool="c"}', values: 0+0x90}
  - {series: 'slipway_pool_desired_machines{namespace="a", cluster="b", pool="c"}', values: 2+0x90}
  - {series: 'slipway_pool_available_machines{namespace="a", cluster="b", pool="c"}', values: 2+0x90}
  - {series: 'slipway_pool_stalled{namespace="a", cluster="b", pool="c"}', values: 0+0x90}
  - {series: 'slipway_repairs_blocked{namespace="a", cluster="b", pool="c"}', values: 0+0x90}
  - {series: 'slipway_cluster_unreachable{namespace="a", cluster="b"}', values: 0+0x90}
  - {series: 'slipway_addon_failed{namespace="a", cluster="b", addon="c"}', values: 0+0x90}
  - {series: 'slipway_provider_ready{provider="a"}', values: 1+0x90}
  - {series: 'slipway_provider_leaked_servers{provider="a"}', values: 0+0x90}
  promql_expr_test:
  - {eval_time: 80m, expr: ALERTS}
