apiVersion: v1
kind: ServiceAccount
metadata:
  {{- with merge (dict "operator.slipway/settings" (omit .Values.AsMap "global" "image" | toJson)) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
