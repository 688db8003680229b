apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-cluster-autoscaler
rules:
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/scale
  verbs:
  - get
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/scale
  verbs:
  - get
  - patch
  - update
