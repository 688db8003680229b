{{ if (dig "monitoring" "enabled" false .Values.AsMap) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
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
  podMetricsEndpoints:
  - honorLabels: true
    port: metrics
  selector:
    matchLabels:
      app.kubernetes.io/name: slipway
{{ end }}
