{{ if (dig "monitoring" "enabled" false .Values.AsMap) }}
apiVersion: v1
data:
  slipway.json: |
    {
      "panels": [
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 0
          },
          "id": 1,
          "targets": [
            {
              "expr": "max by (phase) (slipway_machines)",
              "legendFormat": "{{ "{{" }}phase}}",
              "refId": "A"
            }
          ],
          "title": "Machines by phase",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 0
          },
          "id": 2,
          "targets": [
            {
              "expr": "max by (namespace, cluster, pool) (slipway_pool_available_machines)",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}pool}}",
              "refId": "A"
            }
          ],
          "title": "Available Machines",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 0
          },
          "id": 3,
          "targets": [
            {
              "expr": "max by (namespace, cluster, pool) (slipway_pool_desired_machines) - max by (namespace, cluster, pool) (slipway_pool_available_machines) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}pool}}",
              "refId": "A"
            }
          ],
          "title": "Missing Machines",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 8
          },
          "id": 4,
          "targets": [
            {
              "expr": "max by (namespace, cluster, pool) (slipway_unready_machines) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}pool}}",
              "refId": "A"
            }
          ],
          "title": "Unready Machines",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 8
          },
          "id": 5,
          "targets": [
            {
              "expr": "max by (namespace, cluster, pool) (slipway_pool_stalled) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}pool}}",
              "refId": "A"
            }
          ],
          "title": "Stalled pools",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 8
          },
          "id": 6,
          "targets": [
            {
              "expr": "max by (namespace, cluster) (slipway_cluster_unreachable) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}cluster}}",
              "refId": "A"
            }
          ],
          "title": "Unreachable clusters",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 16
          },
          "id": 7,
          "targets": [
            {
              "expr": "max by (namespace, cluster, pool) (slipway_repairs_blocked) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}pool}}",
              "refId": "A"
            }
          ],
          "title": "Blocked repairs",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 16
          },
          "id": 8,
          "targets": [
            {
              "expr": "max by (namespace, cluster, addon) (slipway_addon_failed) > 0",
              "legendFormat": "{{ "{{" }}namespace}}/{{ "{{" }}addon}} in {{ "{{" }}cluster}}",
              "refId": "A"
            }
          ],
          "title": "Failed add-ons",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 16
          },
          "id": 9,
          "targets": [
            {
              "expr": "max by (provider) (slipway_provider_ready) == 0",
              "legendFormat": "{{ "{{" }}provider}}",
              "refId": "A"
            }
          ],
          "title": "Unready providers",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 24
          },
          "id": 10,
          "targets": [
            {
              "expr": "max by (provider) (slipway_provider_leaked_servers) > 0",
              "legendFormat": "{{ "{{" }}provider}}",
              "refId": "A"
            }
          ],
          "title": "Leaked servers",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 24
          },
          "id": 11,
          "targets": [
            {
              "expr": "leader_election_master_status{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"}",
              "legendFormat": "{{ "{{" }}pod}}",
              "refId": "A"
            }
          ],
          "title": "Leader",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 24
          },
          "id": 12,
          "targets": [
            {
              "expr": "sum by (controller) (rate(controller_runtime_reconcile_total{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"}[5m]))",
              "legendFormat": "{{ "{{" }}controller}}",
              "refId": "A"
            }
          ],
          "title": "Reconciles a second",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 32
          },
          "id": 13,
          "targets": [
            {
              "expr": "sum by (controller) (rate(controller_runtime_reconcile_errors_total{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"}[5m]))",
              "legendFormat": "{{ "{{" }}controller}}",
              "refId": "A"
            }
          ],
          "title": "Failed reconciles a second",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 32
          },
          "id": 14,
          "targets": [
            {
              "expr": "max by (controller) (workqueue_depth{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"})",
              "legendFormat": "{{ "{{" }}controller}}",
              "refId": "A"
            }
          ],
          "title": "Queue depth",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 32
          },
          "id": 15,
          "targets": [
            {
              "expr": "histogram_quantile(0.99, sum by (le) (rate(controller_runtime_webhook_latency_seconds_bucket{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"}[5m])))",
              "legendFormat": "99th percentile",
              "refId": "A"
            }
          ],
          "title": "Webhook latency in seconds",
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 40
          },
          "id": 16,
          "targets": [
            {
              "expr": "process_resident_memory_bytes{job=\"{{ .Release.Namespace }}/slipway-controller-manager\"}",
              "legendFormat": "{{ "{{" }}pod}}",
              "refId": "A"
            }
          ],
          "title": "Memory in bytes",
          "type": "timeseries"
        }
      ],
      "refresh": "1m",
      "schemaVersion": 39,
      "templating": {
        "list": [
          {
            "name": "datasource",
            "query": "prometheus",
            "type": "datasource"
          }
        ]
      },
      "time": {
        "from": "now-6h",
        "to": "now"
      },
      "title": "slipway",
      "uid": "slipway"
    }
kind: ConfigMap
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway" "grafana_dashboard" "1") (.Values.monitoring.labels | default dict) (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager-dashboard
  namespace: {{ .Release.Namespace | quote }}
{{ end }}
