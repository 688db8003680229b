apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-control-planes
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - patch
