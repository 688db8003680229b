{{ if (dig "certManager" "enabled" false .Values.AsMap) }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-webhook-tls
  namespace: {{ .Release.Namespace | quote }}
spec:
  dnsNames:
  - slipway-webhook.{{ .Release.Namespace }}.svc
  issuerRef:
    name: slipway-webhook-ca
  secretName: slipway-webhook-tls
{{ end }}
