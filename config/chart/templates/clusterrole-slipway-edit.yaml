apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- with merge (dict) (.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  {{- with merge (dict "app.kubernetes.io/name" "slipway" "rbac.authorization.k8s.io/aggregate-to-admin" "true" "rbac.authorization.k8s.io/aggregate-to-edit" "true") (.Values.commonLabels | default dict) }}
  labels: {{ toJson . }}
  {{- end }}
  name: slipway-edit
rules:
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusters
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machines
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinesets/scale
  verbs:
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinedeployments/scale
  verbs:
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machineclasses
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - machinehealthchecks
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - cluster.k8s.io
  resources:
  - clusteraddons
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
