{{ if (dig "networkPolicy" "enabled" false .Values.AsMap) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
spec:
  {{- with ternary (list (dict "ports" (list (dict "port" "webhook" "protocol" "TCP") (dict "port" "probes" "protocol" "TCP")))) (list (dict "ports" (list (dict "port" "webhook" "protocol" "TCP") (dict "port" "probes" "protocol" "TCP"))) (dict "ports" (list (dict "port" "metrics" "protocol" "TCP")) "from" (.Values.networkPolicy.metricsFrom | default list))) (empty (.Values.networkPolicy.metricsFrom | default list)) }}
  ingress: {{ toJson . }}
  {{- end }}
  podSelector:
    matchLabels:
      app.kubernetes.io/component: controller-manager
      app.kubernetes.io/name: slipway
  policyTypes:
  - Ingress
{{ end }}
