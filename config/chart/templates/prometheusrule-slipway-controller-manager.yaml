{{ if (dig "monitoring" "enabled" false .Values.AsMap) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.monitoring.labels | default dict) (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
spec:
  groups:
  - name: slipway
    rules:
    - alert: ManagerDown
      annotations:
        summary: No manager runs, so nothing can be written
      expr: absent(up{job="{{ .Release.Namespace }}/slipway-controller-manager"} == 1)
      for: 5m
      labels:
        operator: slipway
        severity: warning
    - alert: NoLeader
      annotations:
        summary: No replica runs the controllers
      expr: >-
        max by (name)
        (leader_election_master_status{job="{{ .Release.Namespace }}/slipway-controller-manager"}) == 0
      for: 15m
      labels:
        operator: slipway
        severity: warning
    - alert: ControllersHeld
      annotations:
        summary: A pause, a migration or a stuck takeover has paused the controllers
      expr: >-
        max(slipway_controllers_held{job="{{ .Release.Namespace }}/slipway-controller-manager"})
        == 1
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: ReconcileErrors
      annotations:
        summary: A controller keeps failing
      expr: >-
        sum by (controller)
        (rate(controller_runtime_reconcile_errors_total{job="{{ .Release.Namespace }}/slipway-controller-manager"}[10m])) > 0.5
      for: 30m
      labels:
        operator: slipway
        severity: warning
    - alert: WebhookErrors
      annotations:
        summary: The webhooks reject the API server's calls
      expr: >-
        sum(rate(controller_runtime_webhook_requests_total{job="{{ .Release.Namespace }}/slipway-controller-manager",code!="200"}[5m])) > 0
      for: 10m
      labels:
        operator: slipway
        severity: warning
    - alert: CertificateExpiring
      annotations:
        summary: The webhook certificate has not been renewed
      expr: >-
        min(slipway_webhook_certificate_expiration_timestamp_seconds{job="{{ .Release.Namespace }}/slipway-controller-manager"}) - time() < 14 * 86400
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: MachinesFailed
      annotations:
        summary: Machines have failed, and nothing has replaced them
      expr: max by (phase) (slipway_machines{phase=~"Failed"}) > 0
      for: 15m
      labels:
        operator: slipway
        severity: warning
    - alert: MachinesNotStarting
      annotations:
        summary: Machines have no Node
      expr: max by (phase) (slipway_machines{phase=~"Pending|Provisioning|Provisioned"}) > 0
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: MachinesNotLeaving
      annotations:
        summary: The deletion of Machines is held up
      expr: max by (phase) (slipway_machines{phase=~"Deleting"}) > 0
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: MachinesNotReady
      annotations:
        summary: Machines of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pool }} are not ready
      expr: max by (namespace, cluster, pool) (slipway_unready_machines) > 0
      for: 15m
      labels:
        operator: slipway
        severity: warning
    - alert: PoolShort
      annotations:
        summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pool }} has fewer available Machines than it should"
      expr: >-
        max by (namespace, cluster, pool) (slipway_pool_desired_machines) - max by
        (namespace, cluster, pool) (slipway_pool_available_machines) > 0
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: RolloutStalled
      annotations:
        summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pool }} has failed, or its rollout is overdue"
      expr: max by (namespace, cluster, pool) (slipway_pool_stalled) > 0
      for: 5m
      labels:
        operator: slipway
        severity: warning
    - alert: ClusterUnreachable
      annotations:
        summary: The API server of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.cluster }} does not answer
      expr: max by (namespace, cluster) (slipway_cluster_unreachable) > 0
      for: 5m
      labels:
        operator: slipway
        severity: warning
    - alert: ControlPlaneShort
      annotations:
        summary: >-
          The control plane of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.cluster }} has fewer
          healthy members than it should
      expr: max by (namespace, cluster) (slipway_control_plane_missing_members) > 0
      for: 30m
      labels:
        operator: slipway
        severity: warning
    - alert: ClusterCertificateExpiring
      annotations:
        summary: >-
          A certificate of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.cluster }} expires within
          30 days
      expr: >-
        min by (namespace, cluster, certificate)
        (slipway_control_plane_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
      for: 1h
      labels:
        operator: slipway
        severity: warning
    - alert: RepairsBlocked
      annotations:
        summary: >-
          Unhealthy Machines of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pool }} are not being
          replaced
      expr: max by (namespace, cluster, pool) (slipway_repairs_blocked) > 0
      for: 15m
      labels:
        operator: slipway
        severity: warning
    - alert: AddonFailed
      annotations:
        summary: >-
          The add-on {{ "{{" }} $labels.addon }} has failed in {{ "{{" }} $labels.namespace }}/{{ "{{" }}
          $labels.cluster }}
      expr: max by (namespace, cluster, addon) (slipway_addon_failed) > 0
      for: 15m
      labels:
        operator: slipway
        severity: warning
    - alert: ProviderNotReady
      annotations:
        summary: The provider {{ "{{" }} $labels.provider }} is not ready
      expr: max by (provider) (slipway_provider_ready) == 0
      for: 5m
      labels:
        operator: slipway
        severity: warning
    - alert: ServersLeaked
      annotations:
        summary: The provider {{ "{{" }} $labels.provider }} has servers that no Machine has
      expr: max by (provider) (slipway_provider_leaked_servers) > 0
      for: 1h
      labels:
        operator: slipway
        severity: warning
{{ end }}
