apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: slipway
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
