apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway" "rbac.authorization.k8s.io/aggregate-to-admin" "true" "rbac.authorization.k8s.io/aggregate-to-edit" "true" "rbac.authorization.k8s.io/aggregate-to-view" "true") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-view
rules:
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - controlplanes/scale
  verbs:
  - get
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - get
  - list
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
  - machinesets/scale
  verbs:
  - get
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
  - machinedeployments/scale
  verbs:
  - get
- apiGroups:
  - cluster.k8s.io
  resources:
  - machineclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - hosts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.k8s.io
  resources:
  - providers
  verbs:
  - get
  - list
  - watch
