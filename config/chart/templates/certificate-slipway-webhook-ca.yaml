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
  name: slipway-webhook-ca
  namespace: {{ .Release.Namespace | quote }}
spec:
  commonName: slipway-webhook-ca
  duration: 87600h
  isCA: true
  issuerRef:
    name: slipway-webhook-root
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  secretName: slipway-webhook-ca
{{ end }}
