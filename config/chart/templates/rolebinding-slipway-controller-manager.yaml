apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: slipway-controller-manager
subjects:
- kind: ServiceAccount
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
