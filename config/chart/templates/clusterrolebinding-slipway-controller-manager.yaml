apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: slipway
  name: slipway-controller-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-controller-manager
subjects:
- kind: ServiceAccount
  name: slipway-controller-manager
  namespace: {{ .Release.Namespace | quote }}
