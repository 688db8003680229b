apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
