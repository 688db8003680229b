{{ if (dig "certManager" "enabled" false .Values.AsMap) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-webhook-root
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
{{ end }}
